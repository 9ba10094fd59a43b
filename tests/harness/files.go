package harness

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"cairn/storage"
)

// DirectoryWith returns a new directory that holds the files.
func DirectoryWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, tree := TempDir(t), fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func CopyData(t *testing.T, from, to string) {
	t.Helper()
	target := filepath.Join(to, storage.Folder)
	err := cmp.Or(os.RemoveAll(target), os.CopyFS(target, os.DirFS(filepath.Join(from, storage.Folder))))
	if err != nil {
		t.Fatal(err)
	}
}

func FileText(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func WriteFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

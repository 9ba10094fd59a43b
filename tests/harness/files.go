package harness

import (
	"archive/zip"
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

// CopyData replaces the data in one server's directory with a copy of another's.
func CopyData(t *testing.T, from, to string) {
	t.Helper()
	target := filepath.Join(to, storage.Folder)
	err := cmp.Or(os.RemoveAll(target), os.CopyFS(target, os.DirFS(filepath.Join(from, storage.Folder))))
	if err != nil {
		t.Fatal(err)
	}
}

// FileText returns the content of the file whose path is given in parts.
func FileText(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// WriteFile creates or replaces a file.
func WriteFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// Format1Folder holds archives of files that format 1 wrote, as seen from a suite's folder.
const Format1Folder = "../testdata/format1"

// UnpackFormat1 extracts an archive of Format1Folder into a new directory.
func UnpackFormat1(t *testing.T, name string) (dir string) {
	t.Helper()
	archive, err := zip.OpenReader(filepath.Join(Format1Folder, name))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = archive.Close() }()
	dir = TempDir(t)
	if err := os.CopyFS(dir, archive); err != nil {
		t.Fatal(err)
	}
	return dir
}

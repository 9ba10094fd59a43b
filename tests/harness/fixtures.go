package harness

import (
	"archive/zip"
	"os"
	"path/filepath"
	"testing"
)

// Format1Folder holds archives of files that format 1 wrote, as seen from a suite's folder.
const Format1Folder = "../testdata/format1"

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

package operating

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"cairn/storage"
	"cairn/tests/harness"
)

// eachFile describes everything under dir, and dir itself.
func eachFile(t *testing.T, dir string, describe func(fs.FileInfo) string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			files[path] = describe(info)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestExportWritesNothingInTheDirectory(t *testing.T) {
	t.Parallel()
	dir, out := harness.TempDir(t), harness.TempDir(t)
	export := []string{"export", filepath.Join(out, "dump.rdb"), "--dir", dir}
	state := func(info fs.FileInfo) string { return fmt.Sprint(info.Size(), info.ModTime()) }
	for i, stop := range []func(*harness.Process){func(p *harness.Process) { harness.StopCleanly(t, p) }, (*harness.Process).Kill} {
		p := harness.StartBinary(t, dir)
		harness.Connect(t, p.Address).Must("SET", fmt.Sprint(i), "v")
		harness.ExpectExit(t, 1, "is another cairn using it?", export...)
		stop(p)
		before := eachFile(t, dir, state)
		harness.ExpectExit(t, 0, fmt.Sprintf("exported %d keys", i+1), export...)
		if after := eachFile(t, dir, state); !maps.Equal(before, after) {
			t.Errorf("the directory went from\n%v\nto\n%v", before, after)
		}
	}
	if left := eachFile(t, out, state); len(left) != 2 {
		t.Errorf("beside the export are %v", left)
	}
}

func TestToolsRunAsRootLeaveTheDataToItsOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	t.Parallel()
	const service = 54321
	home, elsewhere := harness.TempDir(t), harness.TempDir(t)
	if err := os.Chown(home, service, service); err != nil {
		t.Fatal(err)
	}
	expectOwner := func(dir string, uid int) {
		t.Helper()
		owner := func(info fs.FileInfo) string { return fmt.Sprint(info.Sys().(*syscall.Stat_t).Uid) }
		for path, got := range eachFile(t, dir, owner) {
			if got != fmt.Sprint(uid) {
				t.Errorf("%s belongs to %s, want %d", path, got, uid)
			}
		}
	}
	aof, dir := filepath.Join(t.TempDir(), "a.aof"), filepath.Join(home, "new", "dir")
	harness.WriteFile(t, aof, string(harness.AppendCommand(nil, "SET", "k", "v")))
	harness.ExpectExit(t, 0, "imported 1 keys", "import", aof, "--dir", dir)
	expectOwner(home, service)
	if err := os.Remove(filepath.Join(dir, storage.Folder, "LOCK")); err != nil {
		t.Fatal(err)
	}
	harness.ExpectExit(t, 0, "ok: 1 keys", "check", "--dir", dir)
	expectOwner(home, service)
	harness.ExpectExit(t, 0, "nothing is lost", "repair", "--dir", dir, "--to", filepath.Join(elsewhere, "repaired"))
	expectOwner(filepath.Join(elsewhere, "repaired"), service)

	roots := t.TempDir()
	harness.WriteFile(t, filepath.Join(roots, "private"), "")
	if err := os.Symlink(roots, filepath.Join(home, storage.Folder)); err != nil {
		t.Fatal(err)
	}
	harness.ExpectExit(t, 1, "no cairn data", "check", "--dir", home)
	expectOwner(roots, 0)
}

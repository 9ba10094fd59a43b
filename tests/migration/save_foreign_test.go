package migration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

const foreignFile = "^-ERR .* was neither saved nor imported by this server"

// emptyRedisSnapshot has no checksum, as under rdbchecksum no.
const emptyRedisSnapshot = "REDIS0009\xff\x00\x00\x00\x00\x00\x00\x00\x00"

func allowProtectedConfigs(o *server.Options) { o.Config.EnableProtectedConfigs = "yes" }

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	if harness.FileText(t, path) != want {
		t.Fatalf("%s has changed", path)
	}
}

func TestNoSaveReplacesAFileThatWasPutThere(t *testing.T) {
	t.Parallel()
	e := harness.StartEmbedded(t, allowProtectedConfigs)
	dir, copied := e.Options.Config.Dir, snapshotAfter(t, "SET theirs 1")
	path := filepath.Join(dir, "dump.rdb")
	e.Stop()
	harness.WriteFile(t, path, copied)
	e.Start()
	c := e.Connect()
	c.Must("SET", "ours", "1")
	harness.RequireMatch(t, foreignFile, c.Do("SAVE").String())
	harness.RequireMatch(t, foreignFile, c.Do("BGSAVE").String())
	c.Expect("-ERR Errors trying to SHUTDOWN. Check logs.", "SHUTDOWN", "SAVE")
	e.Restart()
	c = e.Connect()
	c.Must("CONFIG", "SET", "save", "0 0")
	harness.AwaitInfo(t, c, "rdb_last_bgsave_status", "err")
	c.Must("CONFIG", "SET", "save", "")
	expectFile(t, path, copied)

	for _, name := range []string{"appendonly.aof", "notes.txt", "packed.rdb.zst"} {
		harness.WriteFile(t, filepath.Join(dir, name), "precious")
		plain, packed := strings.CutSuffix(name, ".zst")
		c.Must("CONFIG", "SET", "dbfilename", plain, "rdbcompression", map[bool]string{true: "zstd", false: "yes"}[packed])
		harness.RequireMatch(t, foreignFile, c.Do("SAVE").String())
		expectFile(t, filepath.Join(dir, name), "precious")
	}

	// Even an earlier snapshot of this server is there to be restored.
	c.Must("CONFIG", "SET", "dbfilename", "dump.rdb", "rdbcompression", "yes")
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	c.Must("SAVE")
	earlier := harness.FileText(t, path)
	for _, value := range []string{"2", "3"} {
		c.Must("SET", "ours", value)
		c.Must("SAVE")
	}
	harness.WriteFile(t, path, earlier)
	harness.RequireMatch(t, foreignFile, c.Do("SAVE").String())
}

func TestSavesReplaceWhatWasSavedOrImported(t *testing.T) {
	t.Parallel()
	dir := harness.DirectoryWith(t, map[string]string{"dump.rdb": emptyRedisSnapshot})
	e := harness.StartEmbedded(t, allowProtectedConfigs, func(o *server.Options) { o.Config.Dir = dir })
	for range 2 {
		e.Restart()
		c := e.Connect()
		for _, name := range []string{"dump.rdb", "other.rdb", "dump.rdb"} {
			c.Must("APPEND", "k", workload.Noise(len(name), 100_000))
			c.Must("CONFIG", "SET", "dbfilename", name)
			c.Must("SAVE")
		}
	}
	e.Stop()
	moved := harness.TempDir(t)
	if err := os.CopyFS(moved, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	harness.StartIn(t, moved).Must("SAVE")
	if kept, _ := filepath.Glob(filepath.Join(moved, "*kept*")); len(kept) > 0 {
		t.Errorf("%q were kept", kept)
	}
}

func TestASnapshotThatTheImportPassedOverIsKept(t *testing.T) {
	t.Parallel()
	dir := harness.DirectoryWith(t, map[string]string{
		"dump.rdb": emptyRedisSnapshot, "appendonlydir/1.aof": workload.Logged("SET k v"),
		"appendonlydir/appendonly.aof.manifest": "file 1.aof seq 1 type i\n",
	})
	c := harness.StartEmbedded(t, allowProtectedConfigs, func(o *server.Options) { o.Config.Dir, o.Config.Snapshots.AppendOnly = dir, true }).Connect()
	c.Expect(`"v"`, "GET", "k")
	harness.RequireMatch(t, foreignFile, c.Do("SAVE").String())
	expectFile(t, filepath.Join(dir, "dump.rdb"), emptyRedisSnapshot)
	c.Must("CONFIG", "SET", "dbfilename", "appendonlydir")
	harness.RequireMatch(t, "^-ERR ", c.Do("SAVE").String())
	expectFile(t, filepath.Join(dir, "appendonlydir", "1.aof"), workload.Logged("SET k v"))
}

// The first release kept no list of its snapshots.
func TestADirectoryOfTheFirstReleaseGoesOnSaving(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		content string
		age     time.Duration
		saves   bool
	}{
		"saved before a crash": {snapshotAfter(t, "SET k v"), -time.Hour, true},
		"imported":             {emptyRedisSnapshot, time.Hour, true},
		"copied in since":      {emptyRedisSnapshot, -time.Hour, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := harness.UnpackFormat1(t, "standalone.zip")
			path := filepath.Join(dir, "dump.rdb")
			modified := harness.OrFail(os.Stat(filepath.Join(dir, storage.Folder)))(t).ModTime().Add(-test.age)
			harness.WriteFile(t, path, test.content)
			if err := os.Chtimes(path, modified, modified); err != nil {
				t.Fatal(err)
			}
			e := harness.StartEmbedded(t, func(o *server.Options) { o.Config.Dir = dir })
			e.Restart()
			c := e.Connect()
			if !test.saves {
				harness.RequireMatch(t, foreignFile, c.Do("SAVE").String())
				expectFile(t, path, test.content)
				return
			}
			c.Must("SAVE")
			c.Must("SAVE")
			kept, _ := filepath.Glob(path + ".kept*")
			if len(kept) != 1 || harness.FileText(t, path) == test.content {
				t.Fatalf("the snapshot was not replaced, or %q were kept", kept)
			}
			expectFile(t, kept[0], test.content)
		})
	}
}

package damage

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// dataContents returns each file under a directory's data, and "" for each folder.
func dataContents(t *testing.T, dir string) map[string]string {
	t.Helper()
	contents := map[string]string{}
	harness.OrFail(0, filepath.WalkDir(filepath.Join(dir, storage.Folder), func(path string, entry fs.DirEntry, err error) error {
		if contents[path] = ""; err == nil && !entry.IsDir() {
			contents[path] = harness.FileText(t, path)
		}
		return err
	}))(t)
	return contents
}

func newestDataFile(t *testing.T, dir, pattern string) string {
	t.Helper()
	paths := dataFiles(t, dir, pattern)
	return paths[len(paths)-1]
}

func removeDataFiles(t *testing.T, dir, pattern string) {
	t.Helper()
	for _, path := range dataFiles(t, dir, pattern) {
		harness.OrFail(0, os.Remove(path))(t)
	}
}

func copyOfData(t *testing.T, from string) string {
	t.Helper()
	dir := harness.TempDir(t)
	harness.CopyData(t, from, dir)
	return dir
}

func TestRecoveryReadsTheDiskAfterAFailedSync(t *testing.T) {
	t.Parallel()
	cache, options := harness.NewPageCache(), harness.DoomedOptions(harness.TempDir(t))
	options.FS = cache
	failing := harness.OrFail(server.Start(options))(t)
	client := harness.Connect(t, options.Config.UnixSocket)
	client.Must("SET", "before", "1")
	cache.FailNextSync()
	client.Send("SET", "unwritten", "2")
	if failing.Wait() == nil {
		t.Fatal("the server stopped cleanly")
	}

	startDamaged(t, options).Must("SET", "after", "3")
	cache.Remount()
	killed := copyOfData(t, options.Config.Dir)
	client = harness.StartEmbedded(t, func(o *server.Options) { o.Config.Dir = killed }).Connect()
	if got := client.Must("MGET", "before", "after").Texts(); got[0] != "1" || got[1] != "3" {
		t.Errorf("got %q", got)
	}
}

const checkpointedKeys, loggedKeys = 300, 100

// sampleForStarts has several checkpoints, of which the log reaches back only to the last, and then more keys.
func sampleForStarts(t *testing.T, end func(*harness.Process)) string {
	dir := harness.TempDir(t)
	for n := 0; n < checkpointedKeys+loggedKeys; {
		p := harness.StartBinary(t, dir, "--repl-backlog-size", "1", "--save", "")
		client := harness.Connect(t, p.Address)
		for range 200 {
			client.Must("SET", workload.BulkyKey(n), workload.Noise(n, 100))
			if n++; n%50 == 0 && n <= checkpointedKeys {
				client.Must("SAVE")
			}
		}
		if n < checkpointedKeys {
			harness.StopCleanly(t, p)
		} else {
			end(p)
		}
	}
	removeDataFiles(t, dir, "BALLAST*")
	return dir
}

func requireRefusedStart(t *testing.T, dir, blamed string) {
	t.Helper()
	before := dataContents(t, dir)
	running, err := server.Start(harness.DoomedOptions(dir))
	if err == nil {
		running.Shutdown()
		t.Fatalf("it starts, and stops with %v", running.Wait())
	}
	if !strings.Contains(err.Error(), blamed) {
		t.Errorf("got %v, which does not name %s", err, blamed)
	}
	if !maps.Equal(before, dataContents(t, dir)) {
		t.Error("the refused start changed files")
	}
	harness.ExpectExit(t, 1, "check failed", "check", "--dir", dir)
}

func TestAStartTellsOfAcknowledgedLogThatIsGone(t *testing.T) {
	t.Parallel()
	sample := sampleForStarts(t, (*harness.Process).Kill)
	for name, damage := range map[string]func(path string, used int){
		"a cut":           func(path string, used int) { harness.OrFail(0, os.Truncate(path, int64(used*3/4)))(t) },
		"the last frame":  func(path string, used int) { flipBit(t, path, 8*used-8) },
		"the newest file": func(path string, _ int) { harness.OrFail(0, os.Remove(path))(t) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := copyOfData(t, sample)
			path := newestDataFile(t, dir, "log/*.log")
			damage(path, len(bytes.TrimRight([]byte(harness.FileText(t, path)), "\x00")))
			requireRefusedStart(t, dir, filepath.Base(path))

			before, file := dataContents(t, dir), filepath.Join(dir, "export.rdb")
			harness.ExpectExit(t, 0, "The writes there are lost", "export", "--dir", dir, file)
			if exported := harness.FileText(t, file); !maps.Equal(before, dataContents(t, dir)) || !strings.Contains(exported, workload.Noise(checkpointedKeys-1, 100)) {
				t.Error("the export changed files, or lacks what the tables have")
			}
		})
	}
}

func TestWholeTablesOutliveTheirManifestAndTheirLog(t *testing.T) {
	t.Parallel()
	sample := sampleForStarts(t, func(p *harness.Process) { harness.StopCleanly(t, p) })
	cutManifest := func(dir string) string {
		path := newestDataFile(t, dir, "tables/MANIFEST-*")
		harness.OrFail(0, os.Truncate(path, int64(len(harness.FileText(t, path))/2)))(t)
		return filepath.Base(path)
	}
	exported := "exported " + strconv.Itoa(checkpointedKeys+loggedKeys) + " keys"
	for name, damage := range map[string]func(dir string){
		"a cut manifest": func(dir string) { cutManifest(dir) },
		"covered log":    func(dir string) { flipBit(t, newestDataFile(t, dir, "log/*.log"), 802) },
		"no log":         func(dir string) { removeDataFiles(t, dir, "log/*.log") },
	} {
		t.Run(name, func(t *testing.T) {
			dir := copyOfData(t, sample)
			damage(dir)
			harness.ExpectExit(t, 0, exported, "export", "--dir", copyOfData(t, dir), "export.rdb")
			cairn := harness.StartEmbedded(t, func(o *server.Options) { o.Config.Dir = dir })
			if keys := cairn.Connect().Must("DBSIZE").Int(); keys != checkpointedKeys+loggedKeys {
				t.Errorf("it has %d keys", keys)
			}
		})
	}
	t.Run("no format file", func(t *testing.T) {
		dir := copyOfData(t, sample)
		removeDataFiles(t, dir, "FORMAT")
		harness.ExpectExit(t, 0, exported, "export", "--dir", dir, "export.rdb")
	})
	t.Run("a cut manifest without a copy", func(t *testing.T) {
		dir := copyOfData(t, sample)
		removeDataFiles(t, dir, "tables/copy.*")
		removeDataFiles(t, dir, "log/*.log")
		requireRefusedStart(t, dir, cutManifest(dir))
		harness.ExpectExit(t, 0, exported, "export", "--dir", dir, "export.rdb")
	})
}

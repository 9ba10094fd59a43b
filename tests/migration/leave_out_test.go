package migration

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cairn/dump/obstacle"
	"cairn/server"
	"cairn/server/importer"
	"cairn/storage"
	"cairn/tests/contents"
	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

// modulesFile was saved by Redis 8.8 with its JSON, time series, Bloom and search modules.
var modulesFile, _ = filepath.Abs("../testdata/modules.rdb")

func leavingOut(o *server.Options) { o.Config.Snapshots.LeaveOutUnsupported = true }

// leftOutOf returns the database and the name of each key in a directory's list, sorted.
func leftOutOf(t *testing.T, dir string) string {
	var keys []string
	for line := range strings.Lines(harness.FileText(t, dir, obstacle.ListFile)) {
		if fields := strings.Split(line, "\t"); fields[0] == "key" {
			keys = append(keys, fields[1]+":"+strings.Trim(fields[2][:min(len(fields[2]), 12)], `"`))
		}
	}
	slices.Sort(keys)
	return strings.Join(keys, " ")
}

func TestImportLeavesOutWhenAsked(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new")
	harness.ExpectExit(t, 1, "or set leave-out-unsupported yes", "import", modulesFile, "--dir", dir)
	harness.ExpectExit(t, 0, "what was left out is listed in", "import", modulesFile, "--dir", dir, "--leave-out-unsupported", "yes")
	harness.CheckDir(t, dir)
	const want = "0:counts 0:cuckoo 0:doc 0:hourly 0:latency 0:long 0:plain 0:points 0:raw 0:seen 0:sparse 0:top 0:vectorial"
	if got := leftOutOf(t, dir); got != want {
		t.Errorf("the list has %s", got)
	}
	harness.RequireMatch(t, "(?m)^key\t0\t\"sparse\"\tthe type array$", harness.FileText(t, dir, obstacle.ListFile))
}

// No package has Redis's modules, so their commands come from an AOF.
func TestModulesCommandsAreLeftOut(t *testing.T) {
	t.Parallel()
	base := harness.FileText(t, modulesFile)
	dir := harness.DirectoryWith(t, map[string]string{"appendonly.aof": base + workload.Logged(
		"SET docs 1", "SET copy 1", "SET target 1", "JSON.SET doc $.n 1", "JSON.SET doc $.n 2", "JSON.MSET j1 $ 1 j2 $ 2", "FT.DROPINDEX docs",
		"BF.ADD seen item", "COPY doc copy REPLACE", "MULTI", "RENAME seen target", "BF.MADD target a b", "SET raw text XX", "EXEC",
		"BF.RESERVE fresh 0.01 100", "BF.ADD fresh item",
	)})
	c := harness.StartEmbedded(t, leavingOut, func(o *server.Options) { o.Config.Dir = dir }).Connect()
	c.Expect(`["1", nil, nil, "text"]`, "MGET", "docs", "copy", "target", "raw")
	c.Expect("1", "BF.EXISTS", "fresh", "item")
	c.Expect("3", "DBSIZE")
	harness.RequireMatch(t, "^0:copy 0:counts 0:cuckoo 0:doc 0:hourly 0:j1 0:j2 0:latency .* 0:target 0:top", leftOutOf(t, dir))

	for logged, want := range map[string]string{
		"CL.THROTTLE k 1 1 1": "may have changed a key that cairn holds",
		"RENAMED-SET other 1": "unknown command",
		"EVAL return 0":       "a script may depend on the keys that were left out",
	} {
		dir := harness.DirectoryWith(t, map[string]string{"a.aof": base + workload.Logged("SET k 1", logged)})
		options := importer.Options{Store: storage.Options{Dir: dir, Log: slog.New(slog.DiscardHandler)}, LeaveOut: true}
		if _, err := importer.Import(t.Context(), filepath.Join(dir, "a.aof"), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", logged, err, want)
		}
		if _, err := os.Stat(filepath.Join(dir, obstacle.ListFile)); err == nil {
			t.Errorf("%s: an import that failed has left a list", logged)
		}
	}
}

// requireSameExceptLacked deletes from Redis what cairn cannot hold, once cairn no longer follows it.
func requireSameExceptLacked(t *testing.T, redis *peers.RedisPrimary, c *harness.Client) {
	redis.AwaitFollower()
	redis.RequireFullSyncs(1)
	c.Must("REPLICAOF", "NO", "ONE")
	for _, db := range []string{"0", "1"} {
		c.Must("SELECT", db)
		redis.Must("SELECT", db)
		for _, key := range redis.Must("KEYS", "*").Texts() {
			if kind := redis.Must("TYPE", key).Text; kind == "array" || kind == "vectorset" || len(key) > storage.MaxNameBytes {
				redis.Must("DEL", key)
			}
		}
		if difference := contents.Difference(contents.Read(c), contents.Read(redis.Client)); difference != "" {
			t.Errorf("database %s: %s", db, difference)
		}
	}
}

func TestFollowerLeavesOutWhenAsked(t *testing.T) {
	t.Parallel()
	redis, e := peers.StartRedisPrimary(t, "redis-server"), harness.StartEmbedded(t, leavingOut)
	long := strings.Repeat("l", storage.MaxNameBytes+1)
	harness.RunAll(t, redis.Client, "ARSET array 0 text 12 1.5 "+strings.Repeat("x", 50), "ARINSERT array next", "VADD vectors VALUES 2 1 2 e", "RPUSH "+long+" a",
		"MSET s1 1 s2 2 s3 3 s4 4 s5 5 s6 6 s7 7", "SELECT 1", "MSET s1 1 s2 2", "SELECT 0")
	e.Stop()
	e.Options.Config = e.Options.Config.WithPrimary(redis.Address)
	e.Start()
	redis.Lead(e.Connect())
	redis.AwaitFollower()
	harness.RunAll(t, redis.Client, "ARSET array 1 v", "EXPIRE array 1000", "PERSIST array", "VADD vectors VALUES 2 2 1 f", "ARRING ring 3 a",
		"COPY array s1 REPLACE", "COPY array s1 DB 1 REPLACE", "SET after-copy 1", "RPUSH "+long+" b", "RENAME s6 "+long+"2", "COPY s7 "+long+"3")
	redis.Must("RESTORE", "s2", "0", redis.Must("DUMP", "vectors").Text, "REPLACE")
	redis.AwaitFollower()

	// Data that may lack keys is sifted whatever the setting says.
	e.Stop()
	e.Options.Config.Snapshots.LeaveOutUnsupported = false
	e.Start()
	harness.RunAll(t, redis.Client, "MULTI", "INCR s7", "RENAME ring s3", "ARDEL array 1", "RENAMENX s3 ring2", "MOVE ring2 1", "SET s1 text XX", "APPEND s1 more", "EXEC",
		"MSETEX 2 s2 a s4 b XX", "SET s5 XX", "SET s5 new IFEQ XX", "DEL array s7 "+long, "RPUSH array now-a-list", "RENAME s4 vectors")
	requireSameExceptLacked(t, redis, e.Connect())
	const want = "0:array 0:lllllllllll 0:lllllllllll 0:lllllllllll 0:ring 0:ring2 0:s1 0:s2 0:s3 0:vectors 1:ring2 1:s1"
	if got := leftOutOf(t, e.Options.Config.Dir); got != want {
		t.Errorf("the list has %s", got)
	}
}

// valkeysLibrary uses a name that only Valkey's Lua has.
func valkeysLibrary(name string) string {
	return "#!lua name=" + name + "\nserver.register_function('" + name + "', function() return 0 end)"
}

func TestLibrariesThatDoNotLoad(t *testing.T) {
	t.Parallel()
	valkey, e := peers.StartRedisPrimary(t, "valkey-server"), harness.StartEmbedded(t)
	c := e.Connect()
	valkey.Must("FUNCTION", "LOAD", valkeysLibrary("saved"))
	valkey.Must("FUNCTION", "LOAD", workload.Library("sound", "return 1"))
	both := valkey.Must("FUNCTION", "DUMP").Text
	valkey.Must("FUNCTION", "LOAD", workload.Library("replaced", "return 2"))
	valkey.Lead(c)
	peers.AwaitFollowerInfo(t, c, "master_link_stopped", `does not load: "saved"`)

	c.Must("CONFIG", "SET", "leave-out-unsupported", "yes")
	valkey.Lead(c)
	valkey.AwaitFollower()
	valkey.Must("FUNCTION", "LOAD", "REPLACE", valkeysLibrary("replaced"))
	harness.RunAll(t, valkey.Client, "FUNCTION DELETE saved", "FUNCTION DELETE sound")
	valkey.Must("FUNCTION", "RESTORE", both)
	valkey.AwaitFollower()
	c.Must("REPLICAOF", "NO", "ONE")
	c.Expect("1", "FCALL", "sound", "0")
	harness.RequireError(t, c.Do("FCALL", "replaced", "0"), "ERR Function not found")
	harness.RequireMatch(t, "^library\t-\t\"saved\"\t.*\nlibrary\t-\t\"replaced\"\t.*\n$", harness.FileText(t, e.Options.Config.Dir, obstacle.ListFile))
}

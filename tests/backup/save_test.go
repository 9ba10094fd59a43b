package backup

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

func awaitSave(t *testing.T, c *harness.Client) {
	t.Helper()
	harness.Eventually(t, "the save has ended", func() bool { return c.Info("rdb_bgsave_in_progress") == "0" })
}

// loadSaved returns a client of a new server that has imported a copy of a snapshot.
func loadSaved(t *testing.T, dir, name string) *harness.Client {
	t.Helper()
	return harness.StartIn(t, harness.DirectoryWith(t, map[string]string{name: harness.FileText(t, dir, name)}))
}

func TestSaveCommands(t *testing.T) {
	t.Parallel()
	e := harness.StartEmbedded(t)
	c, dir := e.Connect(), e.Options.Config.Dir
	c.Must("SET", "k", "1")
	c.Expect("+Background saving started", "BGSAVE", "SCHEDULE")
	c.Must("SET", "k", "2")
	awaitSave(t, c)
	loadSaved(t, dir, "dump.rdb").Expect(`"1"`, "GET", "k")
	harness.RequireMatch(t, "^1 1 ok$", c.Info("rdb_changes_since_last_save")+" "+c.Info("rdb_saves")+" "+c.Info("rdb_last_bgsave_status"))
	c.Expect(c.Info("rdb_last_save_time"), "LASTSAVE")
	if info, err := os.Stat(filepath.Join(dir, "dump.rdb")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the snapshot is %v, %v", info, err)
	}

	c.Must("CONFIG", "SET", "rdbcompression", "zstd")
	c.Must("MULTI")
	c.Must("BGSAVE")
	c.Must("SET", "k", "3")
	c.Expect("[+Background saving scheduled, +OK]", "EXEC")
	awaitSave(t, c)
	loadSaved(t, dir, "dump.rdb.zst").Expect(`"3"`, "GET", "k")

	c.Must("CONFIG", "SET", "rdbcompression", "no", "save", "1000 1 0 2")
	c.Must("MSET", "k", strings.Repeat("4", 100), "other", "1")
	harness.Eventually(t, "a rule has saved", func() bool { return c.Info("rdb_saves") == "3" })
	harness.RequireMatch(t, "4{100}", harness.FileText(t, dir, "dump.rdb"))

	c.Must("SET", "k", "5")
	c.Expect("+Background append only file rewriting started", "BGREWRITEAOF")
	harness.Eventually(t, "the log is covered", func() bool { return c.Info("checkpoint_position") == c.Info("log_end") })
}

func TestFailedSaveStopsNoWritesButAShutdown(t *testing.T) {
	t.Parallel()
	e := harness.StartEmbedded(t)
	c, path := e.Connect(), filepath.Join(e.Options.Config.Dir, "dump.rdb")
	if err := os.Mkdir(path, 0o700); err != nil {
		t.Fatal(err)
	}
	harness.RequireMatch(t, "^-ERR .* is not a regular file", c.Do("SAVE").String())
	c.Expect("-ERR Errors trying to SHUTDOWN. Check logs.", "SHUTDOWN", "SAVE")
	harness.RequireMatch(t, "^err 2$", c.Info("rdb_last_bgsave_status")+" "+c.Info("rdb_saves_consecutive_failures"))
	c.Must("SET", "k", "v")
	if reply, err := c.Conn.Do("SHUTDOWN", "SAVE", "FORCE"); err == nil {
		t.Errorf("a forced shutdown answered %s", reply)
	}
}

// keepWriting runs a command over and over on several connections, until stop or the
// server's end. Stop returns how many were answered.
func keepWriting(t *testing.T, address string, command func() []string) (stop func() int64) {
	var writers sync.WaitGroup
	var stopped atomic.Bool
	var answered atomic.Int64
	for range 4 {
		conn := harness.Connect(t, address).Conn
		writers.Go(func() {
			for !stopped.Load() {
				if reply, err := conn.Do(command()...); err != nil || reply.IsError() {
					return
				}
				answered.Add(1)
			}
		})
	}
	harness.Eventually(t, "the writers are at work", func() bool { return answered.Load() > 100 })
	return func() int64 {
		stopped.Store(true)
		writers.Wait()
		return answered.Load()
	}
}

func TestSnapshotUnderLoadIsOneMoment(t *testing.T) {
	t.Parallel()
	const (
		transfer = "redis.call('DECRBY', KEYS[1], 7) return redis.call('HINCRBY', KEYS[2], KEYS[1], 7)"
		sum      = `local sum = 0
			for _, key in ipairs(redis.call('KEYS', 'account*')) do sum = sum + redis.call('GET', key) end
			for _, n in ipairs(redis.call('HVALS', 'bank')) do sum = sum + n end
			return {sum, redis.call('EXISTS', 'bank')}`
	)
	e := harness.StartEmbedded(t, func(o *server.Options) { o.Config.MaxMemory, o.Config.RelaxedSync = harness.TinyMemory, true })
	c, dir := e.Connect(), e.Options.Config.Dir
	stop := keepWriting(t, e.Address(), func() []string {
		return []string{"EVAL", transfer, "2", "account" + strconv.Itoa(rand.IntN(5000)), "bank"}
	})
	for range 3 {
		c.Must("BGSAVE")
		awaitSave(t, c)
		loadSaved(t, dir, "dump.rdb").Expect("[0, 1]", "EVAL", sum, "0")
	}
	stop()
	redis, err := harness.Launch(harness.Tool(t, "redis-server"), dir, "--save", "")
	if err != nil {
		t.Fatal(err)
	}
	defer redis.Kill()
	c = harness.Connect(t, redis.Address)
	harness.Eventually(t, "Redis has loaded the file", func() bool { return c.Info("loading") == "0" })
	c.Expect("[0, 1]", "EVAL", sum, "0")
}

func TestShutdownSaveHoldsEveryWrite(t *testing.T) {
	t.Parallel()
	e := harness.StartEmbedded(t)
	stop := keepWriting(t, e.Address(), func() []string { return []string{"INCR", "n"} })
	c := e.Connect()
	c.Must("BGSAVE")
	if reply, err := c.Conn.Do("SHUTDOWN", "SAVE"); err == nil {
		t.Fatalf("the shutdown answered %s", reply)
	}
	answered := stop()
	if saved := loadSaved(t, e.Options.Config.Dir, "dump.rdb").Must("INCRBY", "n", "0").Int(); saved < answered {
		t.Errorf("the snapshot has %d of %d writes", saved, answered)
	}
}

func TestShutdownCancelsASave(t *testing.T) {
	t.Parallel()
	e := harness.StartEmbedded(t)
	c, dir := e.Connect(), e.Options.Config.Dir
	c.Must("CONFIG", "SET", "rdbcompression", "no")
	c.Must("SAVE")
	before := harness.FileText(t, dir, "dump.rdb")
	for i := range 4 { // These take no room but in a snapshot.
		c.Must("SETRANGE", strconv.Itoa(i), "500000000", "x")
	}
	c.Must("BGSAVE")
	c.Expect("-ERR Background save already in progress", "BGSAVE", "SCHEDULE")
	c.Expect("-ERR Background save already in progress", "SAVE")
	e.Stop()
	if left, _ := filepath.Glob(filepath.Join(dir, ".dump*")); len(left) > 0 || harness.FileText(t, dir, "dump.rdb") != before {
		t.Errorf("the snapshot has changed, or %q is left", left)
	}
	crashed := filepath.Join(dir, ".dump.rdb8674665223082153551")
	if err := os.WriteFile(crashed, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	e.Start()
	if _, err := os.Stat(crashed); err == nil {
		t.Error("a start leaves an unfinished snapshot")
	}
}

func TestWaitAOFSyncsTheLog(t *testing.T) {
	t.Parallel()
	c := harness.StartEmbedded(t, func(o *server.Options) { o.Config.RelaxedSync = true }).Connect()
	for _, commands := range [][]string{
		{"INCR n", "WAITAOF 1 0 0"}, {"INCR n", "WAITAOF 1 1 1"}, {"MULTI", "INCR n", "WAITAOF 1 1 0", "EXEC"},
	} {
		var last harness.Reply
		for _, command := range commands {
			last = c.Must(strings.Fields(command)...)
		}
		harness.RequireMatch(t, `\[1, 0\]`, last.String())
		if synced, end := c.Info("log_synced"), c.Info("log_end"); synced != end {
			t.Errorf("after %q the log is synced to %s of %s", commands, synced, end)
		}
	}
}

func TestSaveCommandsRefuseAsRedisDoes(t *testing.T) {
	t.Parallel()
	cairn, redis := harness.ConnectBoth(t)
	for _, line := range []string{
		"BGSAVE x", "BGSAVE SCHEDULE x", "WAITAOF x 0 0", "WAITAOF 2 0 0", "WAITAOF 0 -1 0", "WAITAOF 0 x 0", "WAITAOF 0 0 -1", "WAITAOF 0 0 x",
		"REPLCONF", "REPLCONF a", "REPLCONF a b", "REPLCONF rdb-only 2", "REPLCONF rdb-filter-only x", "REPLCONF listening-port x", "REPLCONF capa x",
		"CONFIG SET dbfilename x", "MULTI", "SAVE", "SYNC", "EXEC",
	} {
		cairn.Expect(redis.Do(strings.Fields(line)...).String(), strings.Fields(line)...)
	}
}

func TestRedisCLIFetchesSnapshots(t *testing.T) {
	t.Parallel()
	e := harness.StartEmbedded(t)
	c := e.Connect()
	c.Must("FUNCTION", "LOAD", workload.Library("kept", "return 1"))
	c.Must("EVAL", "for i = 1, 20000 do redis.call('SADD', 'set', redis.sha1hex(i)) end", "0")
	for option, members := range map[string]string{"--rdb": "20000", "--functions-rdb": "0"} {
		dir := t.TempDir()
		if output, err := exec.Command(harness.Tool(t, "redis-cli"), "-s", e.Address(), option, filepath.Join(dir, "dump.rdb")).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", option, err, output)
		}
		copied := loadSaved(t, dir, "dump.rdb")
		copied.Expect(members, "SCARD", "set")
		copied.Expect("1", "FCALL", "kept", "0")
	}
}

package migration

import (
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"cairn/conf"
	"cairn/server"
	"cairn/server/importer"
	"cairn/storage"
	"cairn/tests/contents"
	"cairn/tests/differential"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// TestAOFsOfRealServers has a server log random commands, and compares what it and cairn load from that.
func TestAOFsOfRealServers(t *testing.T) {
	for i, run := range []struct{ program, preamble string }{
		{"redis-server", "yes"}, {"redis-server", "no"}, {"valkey-server", "yes"}, {"valkey-server", "no"},
	} {
		t.Run(run.program+" with preamble "+run.preamble, func(t *testing.T) {
			t.Parallel()
			dir, rng := harness.TempDir(t), rand.New(rand.NewPCG(*workload.Seed, uint64(i)))
			start := func() (*harness.Process, *harness.Client) {
				process, err := harness.Launch(harness.Tool(t, run.program), dir, "--save", "", "--appendonly", "yes", "--appendfsync", "no",
					"--aof-use-rdb-preamble", run.preamble, "--aof-timestamp-enabled", "yes", "--auto-aof-rewrite-percentage", "0")
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(process.Kill)
				client := harness.Connect(t, process.Address)
				harness.Eventually(t, "the AOF is loaded", func() bool { return client.Info("loading") == "0" })
				return process, client
			}
			process, writer := start()
			g := workload.NewGenerator(t, rng, *workload.OnlyGrammars, workload.ModuleGroup, "acl", "blocking", "connection", "pubsub", "transaction")
			sendRandomWrites(writer, g, true)
			writer.Must("BGREWRITEAOF")
			harness.Eventually(t, "the AOF is rewritten", func() bool { return writer.Info("aof_rewrite_in_progress") == "0" })
			// A rewrite as commands loses the tokens of deleted entries, whose repeats Redis then loads as new.
			sendRandomWrites(writer, g, run.preamble == "yes")
			// Redis loads no HPERSIST of a field whose deadline has passed since, so fields get a late deadline instead.
			writer.Must("EVAL", strings.Replace(keepWhatExpiresSoon, "'HPERSIST', key,", "'HPEXPIREAT', key, '4102444800000',", 1), "0")
			if err := process.Stop(); err != nil {
				t.Fatal(err)
			}

			p := &differential.Pair{T: t, Protocol: "2", DB: "0", Random: rng, Replayed: true}
			p.Server = harness.StartEmbedded(t, func(o *server.Options) {
				o.Config.MaxMemory = harness.TinyMemory
				if err := os.CopyFS(filepath.Join(o.Config.Dir, "appendonlydir"), os.DirFS(filepath.Join(dir, "appendonlydir"))); err != nil {
					t.Fatal(err)
				}
			})
			p.Connect()
			_, p.Redis = start()
			if run.program == "valkey-server" {
				compareAndDeleteStreams(p)
			}
			p.CompareData()
			p.Compare("FUNCTION", "LIST", "WITHCODE")
		})
	}
}

// replaysAlike leaves out a distance, whose last digit depends on the math library, a field's
// deadline beyond Redis's range, and an option twice in MSETEX, which Valkey logs wrongly.
func replaysAlike(args []string) bool {
	name, text := workload.CommandName(args), strings.ToUpper(strings.Join(args, " "))
	tooLate := func(arg string) bool {
		return workload.IsNumber(arg, func(n int64) bool { return n >= 1<<46/1000 && n/1e9 != 4102 })
	}
	switch {
	case name == "sort": // The order of ties under BY is not fixed.
		return !strings.Contains(text, " BY ")
	case name == "msetex":
		return strings.Count(text, " EX")+strings.Count(text, " PX") < 2
	case name[0] == 'h':
		return name != "hello" && !slices.ContainsFunc(args, tooLate)
	}
	return !strings.Contains(text, "STOREDIST")
}

// sendRandomWrites ignores the replies. It lets no late flush undo the work.
func sendRandomWrites(client *harness.Client, g *workload.Generator, withTokens bool) {
	count := *workload.CommandCount / 6
	for i := range count {
		args := g.Next()
		hasToken := slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(strings.ToUpper(arg), "IDMP") })
		if !replaysAlike(args) || hasToken && !withTokens || strings.HasPrefix(workload.CommandName(args), "flush") && i > count/4 {
			continue
		}
		if i%50 == 0 {
			client.Must("MULTI")
			client.Must("INCR", "transactions")
			client.Do(args...)
			args = []string{"EXEC"}
		}
		client.Do(args...)
	}
}

// valkeyDiffers matches the fields of XINFO that Valkey lacks, and those that show
// that it lets a group have read more entries than were ever added.
var valkeyDiffers = regexp.MustCompile(`^((idmp|pids|iids|nacked)-.*|entries-read|lag)$`)

func stripFields(reply *harness.Reply, names *regexp.Regexp) {
	for i := 0; i < len(reply.Items); {
		if names.MatchString(reply.Items[i].Text) {
			reply.Items = slices.Delete(reply.Items, i, i+2)
		} else {
			stripFields(&reply.Items[i], names)
			i++
		}
	}
}

func compareStreamWithout(p *differential.Pair, names *regexp.Regexp, key string) {
	args := contents.Reads("stream", key)[0]
	got, want := p.Both(args...)
	stripFields(&got, names)
	stripFields(&want, names)
	compare, _ := differential.ComparisonOf(args)
	compare(p, args, got, want)
}

func compareAndDeleteStreams(p *differential.Pair) {
	for db := range 16 {
		p.Compare("SELECT", strconv.Itoa(db))
		for _, key := range p.Compare("KEYS", "*").Texts() {
			if p.Compare("TYPE", key).Text == "stream" {
				compareStreamWithout(p, valkeyDiffers, key)
				p.Compare("DEL", key)
			}
		}
	}
}

// snapshotAfter returns the file that a server, whose clock is long behind, saves after the commands.
func snapshotAfter(t *testing.T, commands ...string) string {
	t.Helper()
	e := harness.StartEmbedded(t, func(o *server.Options) { o.Now = func() time.Time { return time.UnixMilli(1000) } })
	client := e.Connect()
	for _, command := range append(commands, "SAVE") {
		client.Must(strings.Fields(command)...)
	}
	paths, _ := filepath.Glob(filepath.Join(e.Options.Config.Dir, "dump.rdb*"))
	return harness.FileText(t, paths[0])
}

const twoParts = "file b.rdb seq 1 type b\nfile gone seq 1 type h\nfile 1.aof seq 1 type i\nfile 2.aof seq 2 type i\n"

func TestNothingExpiresWhileAnAOFLoads(t *testing.T) {
	t.Parallel()
	base := snapshotAfter(t, "SET old 1 PXAT 2000", "HSETEX h PXAT 2000 FIELDS 2 a 1 b 2")
	first := "#TS:1\r\n" + workload.Logged("SELECT 0", "INCR old", "PERSIST old", "HPERSIST h FIELDS 1 a",
		"SET gone 1 PXAT 3000", "APPEND gone x", "COPY gone kept", "PERSIST kept", "SET timed 1 EX 1000", "SCRIPT LOAD return",
		"BLPOP nothing 0", "XADD x IDMP p i MAXLEN = 5 LIMIT 1 9000000000000-1 f v", "XADD x IDMP p i * f v",
		"XADD x 9000000000000-2 f v", "XIDMPRECORD x p j 9000000000000-1", "XIDMPRECORD x p j 9000000000000-2", "XADD x IDMP p forgotten * f v",
		"HSETEX far PXAT 9000000000000000 FIELDS 2 a 1 b 2", "HPEXPIREAT far 9000000000000000 FIELDS 1 b")
	second := workload.Logged("MULTI", "SELECT 3", "RPUSH list a b", "EXEC", "MULTI", "DEL list") + "*2\r\n$3\r\nDEL\r\n$4\r\nli"
	for name, files := range map[string]map[string]string{
		"in parts": {
			"appendonlydir/appendonly.aof.manifest": twoParts, "appendonlydir/b.rdb": base, "appendonlydir/1.aof": first, "appendonlydir/2.aof": second,
		},
		"with a preamble": {"appendonly.aof": base + first + second},
	} {
		t.Run(name, func(t *testing.T) {
			dir := harness.DirectoryWith(t, files)
			c := harness.StartIn(t, dir)
			c.Expect(`["2", "1x"]`, "MGET", "old", "kept")
			c.Expect("0", "EXISTS", "gone")
			c.Expect(`["a", "1"]`, "HGETALL", "h")
			harness.RequireMatch(t, `^(9\d\d|1000)$`, c.Must("TTL", "timed").String())
			c.Expect(`"9000000000000-1"`, "XADD", "x", "IDMP", "p", "i", "*", "f", "v")
			c.Expect(`"9000000000000-2"`, "XADD", "x", "IDMP", "p", "j", "*", "f", "v")
			c.Expect("2", "XLEN", "x")
			c.Expect("[70368744177663, 70368744177663]", "HPEXPIRETIME", "far", "FIELDS", "2", "a", "b")
			c.Must("SELECT", "3")
			c.Expect("2", "LLEN", "list")
			for name, content := range files {
				if harness.FileText(t, dir, name) != content {
					t.Errorf("%s has changed", name)
				}
			}
		})
	}
}

func TestAOFWithScripts(t *testing.T) {
	t.Parallel()
	const loaded, sent = "redis.call('INCR',KEYS[1])", "redis.call('RPUSH',KEYS[1],math.random(1000000))"
	sha := func(source string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(source))) }
	var others string // More than a server keeps of what EVAL brings.
	for i := range 600 {
		others += workload.Logged(fmt.Sprintf("EVAL return(%d) 0", i))
	}
	c := harness.StartIn(t, harness.DirectoryWith(t, map[string]string{"appendonly.aof": others + workload.Logged(
		"EVALSHA "+sha("return(0)")+" 0", "SCRIPT LOAD "+loaded, "EVALSHA "+sha(loaded)+" 1 n", "MULTI", "EVALSHA "+sha(loaded)+" 1 n", "EXEC",
		"EVAL "+sent+" 1 random", "EVALSHA "+sha(sent)+" 1 random",
		"SADD set b c a", "EVAL redis.call('RPUSH','members',unpack(redis.call('SMEMBERS','set'))) 0",
		"SET old 1 PXAT 1", "EVAL redis.call('PING');redis.call('SET','seen',redis.call('GET','old'));redis.call('SORT','set','BY','x*','STORE','s') 0",
		"EVAL redis.call('SELECT',1);redis.call('SET','kept',1);redis.call('LPUSH','kept',1) 0", "SET last 1",
	)}))
	c.Expect(`["2", "1", "1"]`, "MGET", "n", "seen", "last")
	c.Expect(`["170829", "170829"]`, "LRANGE", "random", "0", "-1") // What Redis draws after math.randomseed(0).
	c.Expect(`["a", "b", "c"]`, "LRANGE", "members", "0", "-1")
	c.Must("SELECT", "1")
	c.Expect(`"1"`, "GET", "kept")
}

func TestFirstStartChoosesItsFile(t *testing.T) {
	t.Parallel()
	rdb, zstd := snapshotAfter(t, "SET from rdb"), snapshotAfter(t, "SET from zstd", "CONFIG SET rdbcompression zstd")
	commands := workload.Logged("SET from aof")
	type files = map[string]string
	for _, c := range []struct {
		files        files
		appendOnly   bool
		newest       string
		want, warned string
	}{
		{files{"dump.rdb": rdb}, true, "", "rdb", ""},
		{files{"dump.rdb.zst": zstd}, false, "", "zstd", ""},
		{files{"appendonly.aof": commands}, false, "", "aof", ""},
		{files{"dump.rdb": rdb, "appendonly.aof": commands}, true, "dump.rdb", "aof", "dump.rdb"},
		{files{"dump.rdb": rdb, "appendonly.aof": commands}, false, "dump.rdb", "rdb", "appendonly.aof"},
		{files{"appendonlydir/other.manifest": "file a seq 1 type i", "appendonlydir/a": commands, "appendonly.aof": "x"}, false, "", "aof", "appendonly.aof"},
		{files{"other.rdb": rdb}, false, "", "nowhere", "other.rdb"},
	} {
		dir := harness.DirectoryWith(t, c.files)
		makeNewest(t, dir, c.newest)
		var log strings.Builder
		e := harness.StartEmbedded(t, func(o *server.Options) {
			o.Config.Dir, o.Config.Snapshots.AppendOnly = dir, c.appendOnly
			o.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
		})
		if got := e.Connect().Must("EVAL", "return redis.call('GET', 'from') or 'nowhere'", "0").Text; got != c.want {
			t.Errorf("%q: the data is from %q, want %q", slices.Collect(maps.Keys(c.files)), got, c.want)
		}
		e.Connect().Must("SET", "from", "cairn")
		e.Restart()
		e.Connect().Expect(`"cairn"`, "GET", "from")
		e.Stop()
		if got := log.String(); (got == "") != (c.warned == "") || got != "" && !strings.Contains(got, "file="+filepath.Join(dir, c.warned)) {
			t.Errorf("%q: the log says %q", slices.Collect(maps.Keys(c.files)), got)
		}
	}
}

func TestLaterStartsWarnOfFilesThatCameTooLate(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	e := harness.StartEmbedded(t, func(o *server.Options) {
		o.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	})
	path := filepath.Join(e.Options.Config.Dir, "appendonly.aof") // A snapshot is warned of at any age, since saves would fail.
	harness.WriteFile(t, path, workload.Logged("SET from aof"))
	for _, step := range []struct {
		when  string
		age   time.Duration
		warns bool
	}{{"the store is empty", time.Hour, true}, {"the file is old", time.Hour, false}, {"the file is new", -time.Hour, true}} {
		e.Stop()
		log.Reset()
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-step.age)); err != nil {
			t.Fatal(err)
		}
		e.Start()
		if strings.Contains(log.String(), "file="+path) != step.warns {
			t.Errorf("when %s, the log says %q", step.when, log.String())
		}
		e.Connect().Must("SET", "from", "cairn")
	}
}

func makeNewest(t *testing.T, dir, name string) {
	if err := os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(time.Hour)); err != nil {
		t.Fatal(err)
	}
}

func TestBadFilesStopEveryStart(t *testing.T) {
	t.Parallel()
	const manifest = "appendonlydir/appendonly.aof.manifest"
	rdb, set := snapshotAfter(t, "SET k value"), workload.Logged("SET k v")
	type files = map[string]string
	single := func(rest string) files { return files{"appendonly.aof": set + rest} }
	for want, files := range map[string]files{
		`appendonly.aof: at offset 27: ["ARSET" "a"]: ERR unknown command`: single(workload.Logged("ARSET a 1 v")),
		`at offset 27: ["LPUSH" "k"]: WRONGTYPE`:                           single(workload.Logged("LPUSH k v")),
		`["CONFIG" "SET"]: it is not a command that changes data`:          single(workload.Logged("CONFIG SET hz 1")),
		`["SHUTDOWN"]: it is not a command that changes data`:              single(workload.Logged("SHUTDOWN")),
		`["SAVE"]: it is not a command that changes data`:                  single(workload.Logged("SAVE")),
		`the script calls "json.set"`:                                      single(workload.Logged("EVAL redis.pcall('json.set') 0")),
		"calls info, which is not about data":                              single(workload.Logged("EVAL redis.call('info') 0")),
		"NOSCRIPT":                                                         single(workload.Logged("EVALSHA " + strings.Repeat("0", 40) + " 0")),
		"wrong number of arguments":                                        single(workload.Logged("XADD x")),
		"DB index is out of range":                                         single(workload.Logged("SELECT 16")),
		`at offset 27: found "\x00`:                                        single("\x00\x00\x00"),
		"aof-load-truncated yes":                                           single(workload.Logged("MULTI")),
		"the checksum is wrong":                                            {"dump.rdb": strings.Replace(rdb, "value", "VALUE", 1)},
		"the file is empty":                                                {"dump.rdb": ""},
		"does not begin as an RDB":                                         {"dump.rdb": "some text"},
		"move one of them away":                                            {"dump.rdb": rdb, "dump.rdb.zst": rdb},
		"is newer than":                                                    {"dump.rdb": rdb, "appendonly.aof": set},
		"holds 0 manifests":                                                {"appendonlydir/1.aof": set},
		"is a path":                                                        {manifest: "file ../a seq 1 type i", "a": set},
		"2.aof: no such file":                                              {manifest: twoParts, "appendonlydir/b.rdb": rdb, "appendonlydir/1.aof": set},
		"is not the AOF's last":                                            {manifest: twoParts, "appendonlydir/b.rdb": rdb, "appendonlydir/1.aof": set[:9], "appendonlydir/2.aof": set},
	} {
		config := conf.Default()
		config.Dir, config.Port, config.MaxMemory, config.Snapshots.AOFLoadTruncated = harness.DirectoryWith(t, files), 0, 64<<20, false
		config.UnixSocket = filepath.Join(harness.TempDir(t), "socket")
		if files["appendonly.aof"] != "" {
			makeNewest(t, config.Dir, "appendonly.aof")
		}
		for range 2 {
			_, err := server.Start(server.Options{Config: config, Log: slog.New(slog.DiscardHandler)})
			if err == nil || !strings.Contains(err.Error(), want) || storage.HasData(storage.Options{Dir: config.Dir}) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
}

func TestFirstStartWaitsForRedisToLeaveThePort(t *testing.T) {
	t.Parallel()
	taken, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	config := conf.Default()
	config.Dir, config.MaxMemory = harness.DirectoryWith(t, map[string]string{"dump.rdb": snapshotAfter(t, "SET k stale")}), 64<<20
	config.Bind, config.Port = []string{"127.0.0.1"}, taken.Addr().(*net.TCPAddr).Port
	if _, err := server.Start(server.Options{Config: config, Log: slog.New(slog.DiscardHandler)}); !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("got %v, want a port in use", err)
	}
	harness.WriteFile(t, filepath.Join(config.Dir, "dump.rdb"), snapshotAfter(t, "SET k last"))
	harness.StartIn(t, config.Dir).Expect(`"last"`, "GET", "k")
}

func TestInterruptedImportLeavesNothing(t *testing.T) {
	t.Parallel()
	const count = 30_000
	dir := harness.DirectoryWith(t, map[string]string{"appendonly.aof": strings.Repeat(workload.Logged("INCR n"), count)})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	store := storage.Options{Dir: dir, Log: slog.New(slog.DiscardHandler)}
	found, err := importer.Import(ctx, filepath.Join(dir, "appendonly.aof"), importer.Options{Store: store, Progress: func(done, total int64) {
		if done > total/2 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || found.Commands == 0 || storage.HasData(store) {
		t.Fatalf("after %d commands: %v", found.Commands, err)
	}
	harness.StartIn(t, dir).Expect(strconv.Quote(strconv.Itoa(count)), "GET", "n")
}

func TestImportCommandTakesAnAOF(t *testing.T) {
	t.Parallel()
	from := harness.DirectoryWith(t, map[string]string{"a.manifest": "file a seq 1 type i\n", "a": workload.Logged("SET k v") + "*"})
	for _, name := range []string{"", "a.manifest", "a"} {
		args := []string{"import", filepath.Join(from, name), "--dir", t.TempDir()}
		output, _ := exec.Command(harness.Cairn(t), append(args, "--aof-load-truncated", "no")...).CombinedOutput()
		harness.RequireMatch(t, "at offset 27: the file ends within", string(output))
		output, _ = exec.Command(harness.Cairn(t), args...).CombinedOutput()
		harness.RequireMatch(t, "(?s)is left out.*imported 1 keys", string(output))
	}
}

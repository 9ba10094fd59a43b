package migration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/tests/differential"
	"cairn/tests/harness"
)

const sampleLibrary = "#!lua name=sample\nredis.register_function('answer', function() return 42 end)"

// fillEveryEncoding makes a value of each type in each encoding that Redis and Valkey share.
func fillEveryEncoding(c *harness.Client) {
	rng := rand.New(rand.NewPCG(1, 2))
	noise := func(n int) string {
		b := make([]byte, n)
		for i := range b {
			b[i] = byte(rng.Uint32())
		}
		return string(b)
	}
	texts := []string{"", "0", "127", "128", "-1", "-4096", "4096", "-32768", "32768", "-8388608", "8388608",
		"-2147483648", "2147483648", "-9223372036854775808", "9223372036854775808", "007", "a\x00\xff"}
	long := []string{noise(64), noise(5000), strings.Repeat("compressible ", 20_000), noise(70_000) + strings.Repeat("\x00", 70_000), noise(100_000)}
	for i, text := range slices.Concat(texts, long) {
		c.Must("SET", fmt.Sprint("string", i), text)
	}
	for name, members := range map[string][]string{"small": texts, "long": slices.Concat(texts, long), "many": numbered("m", 3000)} {
		hash, zset := []string{"HSET", "hash:" + name}, []string{"ZADD", "zset:" + name, "-inf", "lowest", "inf", "highest"}
		for i, member := range members {
			hash, zset = append(hash, member, members[len(members)-1-i]), append(zset, fmt.Sprint(float64(i-5)/4), member)
		}
		c.Must(hash...)
		c.Must(zset...)
		c.Must(append([]string{"RPUSH", "list:" + name}, members...)...)
		c.Must(append([]string{"SADD", "set:" + name}, members...)...)
		c.Must("COPY", "hash:"+name, "timed:"+name)
		c.Must("HPEXPIREAT", "timed:"+name, "4102444800123", "FIELDS", "2", members[1], members[4])
		c.Must("HPEXPIREAT", "timed:"+name, "4102444800001", "FIELDS", "1", members[2])
		for i, member := range members[:min(len(members), 350)] {
			c.Must("XADD", "stream:"+name, fmt.Sprintf("%d-%d", 1+i/3, 1+i%3*70_000), "f", member, []string{"g", "g", member}[i%3], "v")
		}
	}
	// A listpack's element changes its form at a size of 16383.
	for size := 16376; size <= 16380; size++ {
		c.Must("XADD", "stream:sizes", strconv.Itoa(size), "f", noise(size))
	}
	for _, line := range []string{
		"SADD int16 -3 7", "SADD int32 -3 70000", "SADD int64 -3 7000000000", "PFADD hll a b c", "SETBIT sparse 3000000 1",
		"PEXPIREAT list:many 4102444800000", "PEXPIREAT timed:many 4102444900000",
		"XGROUP CREATE stream:empty g $ MKSTREAM", "XADD stream:emptied MAXLEN 0 5-5 f v", "XGROUP CREATE stream:small g 0",
		"XGROUP CREATE stream:many g 0", "XGROUP CREATE stream:many late $", "XGROUP CREATECONSUMER stream:many g idle",
		"XREADGROUP GROUP g one COUNT 200 STREAMS stream:many >", "XREADGROUP GROUP g two COUNT 5 STREAMS stream:many >",
		"XCLAIM stream:many g two 0 3-1 RETRYCOUNT 9", "XACK stream:many g 4-1", "XDEL stream:many 1-1 50-1",
		"SELECT 15", "SET elsewhere v PXAT 4102444800000", "SELECT 0",
	} {
		c.Must(strings.Fields(line)...)
	}
	c.Must("FUNCTION", "LOAD", sampleLibrary)
}

func numbered(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, prefix+strconv.Itoa(i))
	}
	return names
}

// runProgram requires a program to succeed.
func runProgram(t *testing.T, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", filepath.Base(program), args, err, output)
	}
}

// importAndCompare returns a directory with a file's data, which must be what redis holds.
func importAndCompare(t *testing.T, file string, redis *harness.Client) (dir string) {
	dir = t.TempDir()
	runProgram(t, harness.Cairn(t), "import", file, "--dir", dir, "--maxmemory", "32mb")
	harness.CheckDir(t, dir)
	cairn := harness.StartBinary(t, dir)
	requireSameData(t, harness.Connect(t, cairn.Address), redis)
	if err := cairn.Stop(); err != nil {
		t.Fatal(err)
	}
	return dir
}

func requireSameData(t *testing.T, got, want *harness.Client) {
	p := &differential.Pair{T: t, Cairn: got, Redis: want, Protocol: "2", DB: "0"}
	p.CompareData()
	p.Compare("FCALL", "answer", "0")
}

func TestDataGoesFromRedisToCairnAndBack(t *testing.T) {
	harness.SkipUnderRace(t, "one client computes at length")
	t.Parallel()
	redis := harness.Connect(t, harness.StartRedis(t).Address)
	fillEveryEncoding(redis)
	for _, line := range []string{
		"XNACK stream:many g FAIL IDS 3 9-1 2-1 7-1", "XCFGSET stream:small IDMP-DURATION 5000 IDMP-MAXSIZE 7",
		"XADD stream:small IDMP p1 a * f v", "XADD stream:small IDMP p1 b * f v", "XADD stream:small IDMP p1 a * f v",
		"XADD stream:small IDMPAUTO p2 * f v",
	} {
		redis.Must(strings.Fields(line)...)
	}
	dir, back := importAndCompare(t, harness.SavedFile(redis), redis), t.TempDir()

	file := filepath.Join(back, "dump.rdb")
	runProgram(t, harness.Cairn(t), "export", "--dir", dir, file)
	runProgram(t, harness.Tool(t, "redis-check-rdb"), file)
	process, err := harness.Launch(harness.Tool(t, "redis-server"), back, "--sanitize-dump-payload", "yes")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	second := harness.Connect(t, process.Address)
	harness.Eventually(t, "Redis has loaded", func() bool { return second.Info("loading") == "0" })
	requireSameData(t, second, redis)

	runProgram(t, harness.Cairn(t), "export", "--dir", dir, file+".zst")
	cairn := harness.Connect(t, harness.StartBinary(t, importAndCompare(t, file+".zst", redis)).Address)
	for _, got := range []*harness.Client{cairn, second} {
		got.Expect(redis.Must("XADD", "stream:small", "IDMPAUTO", "p2", "*", "f", "v").String(), "XADD", "stream:small", "IDMPAUTO", "p2", "*", "f", "v")
		claimed := got.Must("XREADGROUP", "GROUP", "g", "three", "COUNT", "3", "CLAIM", "0", "STREAMS", "stream:many", ">").Items[0].Items[1].Items
		if order := claimed[0].Items[0].Text + " " + claimed[1].Items[0].Text; order != "9-1 2-1" {
			t.Errorf("the entries that were given back come as %s", order)
		}
	}
}

func TestDataComesFromValkey(t *testing.T) {
	harness.SkipUnderRace(t, "one client computes at length")
	t.Parallel()
	process, err := harness.Launch(harness.Tool(t, "valkey-server"), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	// Valkey describes a stream in its own way, so a Redis with the same data is the judge.
	valkey, redis := harness.Connect(t, process.Address), harness.Connect(t, harness.StartRedis(t).Address)
	fillEveryEncoding(valkey)
	fillEveryEncoding(redis)
	cairn := harness.Connect(t, harness.StartBinary(t, importAndCompare(t, harness.SavedFile(valkey), redis)).Address)
	for _, key := range valkey.Must("KEYS", "*").Texts() {
		deadline := strconv.FormatInt(max(0, valkey.Must("PEXPIRETIME", key).Int()), 10)
		cairn.Must("RESTORE", key, deadline, valkey.Must("DUMP", key).Text, "REPLACE", "ABSTTL")
	}
	requireSameData(t, cairn, redis)
}

func TestDumpAndRestoreKeepBloomFilters(t *testing.T) {
	t.Parallel()
	c := harness.StartEmbedded(t).Connect()
	c.Must("BF.RESERVE", "sparse", "0.001", "3000000")
	for _, key := range []string{"sparse", "grown"} {
		items := numbered("item", 500)
		c.Must(append([]string{"BF.MADD", key}, items...)...)
		c.Must("RESTORE", "copy", "0", c.Must("DUMP", key).Text, "REPLACE")
		c.Expect(c.Must("BF.INFO", key).String(), "BF.INFO", "copy")
		asked := append(items, numbered("other", 500)...)
		c.Expect(c.Must(append([]string{"BF.MEXISTS", key}, asked...)...).String(), append([]string{"BF.MEXISTS", "copy"}, asked...)...)
	}
}

func TestImportAndExportRefuseWithoutLoss(t *testing.T) {
	t.Parallel()
	const sound = "../../dump/testdata/redis-8.8.rdb"
	content, err := os.ReadFile(sound)
	if err != nil {
		t.Fatal(err)
	}
	dir, files := t.TempDir(), t.TempDir()
	cut := filepath.Join(files, "cut.rdb")
	if err := os.WriteFile(cut, content[:len(content)-20], 0o600); err != nil {
		t.Fatal(err)
	}
	refused := func(want string, args ...string) {
		t.Helper()
		if output, err := exec.Command(harness.Cairn(t), append(args, "--dir", dir)...).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%q: %v, %s", args, err, output)
		}
	}
	refused("cut short", "import", cut)
	refused("holds no cairn data", "export", cut)
	refused("at least 32mb", "import", sound, "--maxmemory", "1mb")
	refused("the file has database 1", "import", sound, "--databases", "1")
	runProgram(t, harness.Cairn(t), "import", sound, "--dir", dir)
	refused("already holds cairn data", "import", sound)
	refused("not a regular file", "export", files)
	harness.Connect(t, harness.StartBinary(t, dir).Address).Expect(`"hello"`, "GET", "text")
	refused("export", "export", cut)
	if left, _ := os.ReadFile(cut); len(left) != len(content)-20 {
		t.Error("a failed export changed its file")
	}
}

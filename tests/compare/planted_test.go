package compare

import (
	"fmt"
	"strings"
	"testing"

	"cairn/tests/harness"
)

// plant is a key that both sides get by the commands in base, and that those in change make differ. KEY stands for its name.
type plant struct{ key, base, change, want string }

const (
	streamBase = "XADD KEY 1-1 f v; XADD KEY 2-1 f v; XADD KEY 3-1 f v; XGROUP CREATE KEY g 0; XREADGROUP GROUP g ada COUNT 2 STREAMS KEY >"
	far        = "4102444800000" // The start of 2100.
)

// numbered repeats a pattern with the numbers from 1 to count in place of #.
func numbered(pattern string, count int) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(strings.ReplaceAll(pattern, "#", fmt.Sprint(i+1)))
	}
	return all.String()
}

var (
	long       = strings.Repeat("x", 100_000)
	longStream = numbered("XADD KEY #-1 f v;", 100) + "XGROUP CREATE KEY g 0; XREADGROUP GROUP g ada STREAMS KEY >"

	plants = []plant{
		{"lost", "SET KEY v", "DEL KEY", "this string is only in A"},
		{"extra", "", "HSET KEY f v", "this hash is only in B"},
		{"type", "SET KEY v", "DEL KEY; RPUSH KEY v", "type: A has string, B has list"},
		{"größe", "SET KEY 大", `SET KEY "小\xff"`, `value: A has "大", B has "小\xff"`},
		{"empty", `SET KEY ""`, "SET KEY v", `value: A has "", B has "v"`},
		{"far-byte", "SETRANGE KEY 700000 né", "SETRANGE KEY 700001 è", `value from byte 700001 on: A has "é", B has "è"`},
		{"longer", "SETRANGE KEY 65535 x", "APPEND KEY y", `value from byte 65536 on: A has nothing, B has "y"`},
		{"hll", "PFADD KEY a b", "PFADD KEY c", "HyperLogLog: "},
		{"deadline", "SET KEY v PXAT " + far, "PEXPIREAT KEY 4102444800001", "deadline: A has 2100-01-01T00:00:00.000Z, B has 2100-01-01T00:00:00.001Z"},
		{"persisted", "SET KEY v PXAT " + far, "PERSIST KEY", "deadline: A has 2100-01-01T00:00:00.000Z, B has none"},
		{"list", "RPUSH KEY" + numbered(" e#", 3000), "LSET KEY 2998 x", `element 2998: A has "e2999", B has "x"`},
		{"list-longer", "RPUSH KEY" + numbered(" e#", 16), "RPUSH KEY x", `element 16: A has nothing, B has "x"`},
		{"list-long-element", "RPUSH KEY " + long + "a", "LSET KEY 0 " + long + "b", `element 0: A has "xxx`},
		{"set-lost", "SADD KEY" + numbered(" m#", 3000), "SREM KEY m77; SADD KEY other", `member "m77" is only in A`},
		{"set-extra", "SADD KEY 1 2 3", "SADD KEY 4", `member "4" is only in B`},
		{"set-long-members", "SADD KEY" + numbered(" "+long+"#", 20), "SREM KEY " + long + "7", `member "xxx`},
		{"score", "ZADD KEY" + numbered(" #.1 m#", 3000), "ZADD KEY 2000.25 m2000", `score of "m2000": A has 2000.1, B has 2000.25`},
		{"zset-member", "ZADD KEY 1 a 2 b inf c", "ZREM KEY b", `rank 1: A has "b" with score 2, B has "c" with score inf`},
		{"field", "HSET KEY" + numbered(" f# v#", 3000), "HSET KEY f1234 x", `field "f1234": A has "v1234", B has "x"`},
		{"field-lost", `HSET KEY a 1 b ""`, "HDEL KEY b", `field "b": A has "", B has nothing`},
		{"field-extra", "HSET KEY a 1", "HSET KEY b 2", `field "b": A has nothing, B has "2"`},
		{"field-deadline", "HSET KEY a 1 b 2; HPEXPIREAT KEY " + far + " FIELDS 2 a b", "HPERSIST KEY FIELDS 1 b", `deadline of field "b": A has 2100-01-01T00:00:00.000Z, B has none`},
		{"entry-lost", longStream, "XDEL KEY 99-1", "entry 99-1 is only in A"},
		{"entry-extra", streamBase, "XADD KEY 4-1 f v", "entry 4-1 is only in B"},
		{"entry", `XADD KEY 1-1 "a b" c`, `DEL KEY; XADD KEY 1-1 a "b c"`, "entry 1-1: A has "},
		{"last-id", streamBase, "XSETID KEY 9-9", `last-generated-id: A has "3-1", B has "9-9"`},
		{"added", streamBase, "XSETID KEY 3-1 ENTRIESADDED 7", "entries-added: A has 3, B has 7"},
		{"deleted-id", streamBase, "XSETID KEY 3-1 MAXDELETEDID 0-5", `max-deleted-entry-id: A has "0-0", B has "0-5"`},
		{"group", "XGROUP CREATE KEY g 0 MKSTREAM", "XGROUP DESTROY KEY g", `group "g" is only in A`},
		{"group-id", streamBase, "XGROUP SETID KEY g 3-1", `last-delivered-id of group "g": A has "2-1", B has "3-1"`},
		{"group-reads", streamBase, "XGROUP SETID KEY g 2-1 ENTRIESREAD 1", `entries-read of group "g": A has 2, B has 1`},
		{"consumer", streamBase, "XGROUP CREATECONSUMER KEY g bob", `idle consumer "bob" of group "g" is only in B`},
		{"pending", longStream, "XACK KEY g 70-1", `pending entry 70-1 of group "g" is only in A`},
		{"claimed", streamBase, "XCLAIM KEY g bob 0 2-1 JUSTID", `consumer of pending entry 2-1 of group "g": A has "ada", B has "bob"`},
		{"not-hidden", streamBase, "XCLAIM KEY g ada 0 1-1; XACK KEY g 2-1", `pending entry 2-1 of group "g" is only in A`},
		{"deliveries", streamBase, "XCLAIM KEY g ada 0 2-1", `deliveries of pending entry 2-1 of group "g": A has 1, B has 2`},
	}

	bloomPlants = []plant{
		{"bloom-count", "BF.ADD KEY a", "BF.ADD KEY b", "Bloom filter's options or count of items: "},
		{"bloom-bits", "BF.RESERVE KEY 0.01 1000000; BF.ADD KEY a", "DEL KEY; BF.RESERVE KEY 0.01 1000000; BF.ADD KEY b", "Bloom filter's bits: "},
	}
)

func library(name, result string) string {
	return fmt.Sprintf(`FUNCTION LOAD REPLACE "#!lua name=%s\nredis.register_function('%[1]s', function() return %s end)"`, name, result)
}

// findPlants requires that two stores with the same data are equal, and that exactly the planted differences are found afterwards.
func findPlants(t *testing.T, a, b *store, plants []plant) {
	for _, s := range []*store{a, b} {
		for _, p := range plants {
			s.run(strings.ReplaceAll(p.base, "KEY", p.key))
		}
		s.run(library("changed", "1") + ";" + library("lost", "1") + ";" + library("kept", "1"))
	}
	expectFindings(t, 0, nil, a.address, b.address)

	b.run(library("changed", "2") + "; FUNCTION DELETE lost")
	want := []string{`differs: library "changed": code from byte 72 on: A has "1 end)", B has "2 end)"`, `differs: library "lost": this library is only in A`}
	for _, p := range plants {
		b.run(strings.ReplaceAll(p.change, "KEY", p.key))
		want = append(want, fmt.Sprintf("differs: db 0 key %q: %s", p.key, p.want))
	}
	expectFindings(t, 1, want, a.address, b.address)
}

func TestFindsOneDifferenceOfEachKind(t *testing.T) {
	t.Parallel()
	t.Run("Redis and cairn", func(t *testing.T) {
		t.Parallel()
		findPlants(t, startRedis(t, "redis-server"), startCairn(t), plants)
	})
	t.Run("Redis and Valkey", func(t *testing.T) {
		t.Parallel()
		findPlants(t, startRedis(t, "redis-server"), startRedis(t, "valkey-server"), plants)
	})
	t.Run("Bloom filters", func(t *testing.T) {
		t.Parallel()
		findPlants(t, startCairn(t), startCairn(t), bloomPlants)
	})
	t.Run("clusters", func(t *testing.T) {
		t.Parallel()
		a, b := startRedisCluster(t, 3, 3), startCairnCluster(t, 2)
		findPlants(t, a, b, plants)

		a.primaries[1].Must("FUNCTION", "DELETE", "kept")
		harness.ExpectExit(t, 1, `library "kept": within A, it is not the same on`, "compare", "--settle=0", a.address, b.address)
		harness.ExpectExit(t, 2, "nodes of the same cluster", "compare", a.address, "127.0.0.1:"+portOf(a.primaries[0]))
	})
}

func TestTheManualsUserCanCompareEverything(t *testing.T) {
	t.Parallel()
	_, rest, _ := strings.Cut(harness.FileText(t, "../../docs/comparing.md"), "ACL SETUSER reader")
	rules, _, _ := strings.Cut(rest, "\n")
	a, b := startRedis(t, "redis-server"), startCairn(t)
	for _, s := range []*store{a, b} {
		s.run("ACL SETUSER reader" + rules + ";" + library("kept", "1"))
		for _, p := range plants {
			s.run(strings.ReplaceAll(p.base, "KEY", p.key))
		}
	}
	expectFindings(t, 0, nil, a.address, b.address, "--user=reader", "--password=secret")
}

func TestComparesEveryDatabase(t *testing.T) {
	t.Parallel()
	a := startRedis(t, "redis-server", "--databases", "32", "--user", "reader", "on", ">secret", "~*", "+@read", "+@connection", "-@dangerous", "+function|list")
	b := startCairn(t)
	a.run("SELECT 3; SET k v; SELECT 20; SET beyond v")
	b.run("SELECT 3; SET k w; SELECT 7; SET k v")
	want := []string{`differs: db 3 key "k": value`, `differs: db 7 key "k": this string is only in B`, `differs: db 20 key "beyond": this string is only in A`}
	expectFindings(t, 1, want, a.address, b.address)
	// This user may neither write nor ask for INFO.
	expectFindings(t, 1, want, "redis://reader:secret@"+a.address, b.address)
	harness.ExpectExit(t, 1, "--show 0 lists them all\nkeys: 2 in A, 2 in B; differing: 3,", "compare", "--settle=0", "--show=1", a.address, b.address)
}

func TestOverlooksWhatMayDiffer(t *testing.T) {
	t.Parallel()
	a := startRedis(t, "redis-server", "--hll-sparse-max-bytes", "0", "--enable-debug-command", "yes")
	b := startCairn(t)
	for _, s := range []*store{a, b} {
		s.run("PFADD hll a b c; HSET hash a 1 b 2; ZADD zset -0 a 1e300 b 0.1 c;" + strings.ReplaceAll(streamBase, "KEY", "stream"))
	}
	a.run("SADD set c b a; PFCOUNT hll; XCLAIM stream g ada 0 1-1 IDLE 99999 JUSTID; DEBUG SET-ACTIVE-EXPIRE 0")
	b.run("SADD set a b c")
	a.run("SET expired v PX 1; HSETEX hash PX 1 FIELDS 1 c 3; HSETEX expired-hash PX 1 FIELDS 1 a 1")
	expectFindings(t, 0, nil, a.address, b.address)

	a.run("SET near v PXAT " + far + "; XGROUP CREATECONSUMER stream g idle; XREADGROUP GROUP g ada STREAMS stream 0")
	b.run("SET near v PXAT 4102444800900")
	expectFindings(t, 0, nil, a.address, b.address, "--deadline-slack=1s", "--ignore-unreplicated")
}

func TestComparesWithAServerThatTellsOnlyTheTimeLeft(t *testing.T) {
	t.Parallel()
	a := startRedis(t, "redis-server", "--rename-command", "PEXPIRETIME", "", "--rename-command", "HPEXPIRETIME", "", "--rename-command", "FUNCTION", "")
	b := startCairn(t)
	a.run("SET same v PXAT " + far + "; SET later v PXAT 4102444800500; HSET hash f v")
	b.run("SET same v PXAT " + far + "; SET later v PXAT 4102444900500; HSET hash f v")
	expectFindings(t, 1, []string{`differs: db 0 key "later": deadline`}, a.address, b.address, "--deadline-slack=30s")
}

func TestWhatCannotBeReadIsNeverEqual(t *testing.T) {
	t.Parallel()
	a, b := startRedis(t, "redis-server", "--user", "reader", "on", ">secret", "~open*", "+@read", "+@connection"), startRedis(t, "redis-server")
	for _, s := range []*store{a, b} {
		s.run("VADD open-vectors VALUES 2 1 2 e; SET closed v; SET open v")
	}
	expectFindings(t, 2, []string{
		`not compared: db 0 key "open-vectors": its type, vectorset, cannot be read`,
		`not compared: db 0 key "closed": ` + a.address + " refused TYPE: NOPERM",
		"not compared: functions: " + a.address + ": FUNCTION LIST: NOPERM",
	}, a.address, b.address, "--a-user=reader", "--a-password=secret")
}

func TestFailuresExitWithTwo(t *testing.T) {
	t.Parallel()
	a := startRedis(t, "redis-server", "--user", "blind", "on", ">secret", "~*", "+@all", "-scan").address
	b := startCairn(t).address
	for want, args := range map[string][]string{
		"two servers":          {a},
		"unknown flag":         {a, b, "--fast"},
		"cannot be negative":   {a, b, "--settle=-1s"},
		"B: a URL must begin":  {a, "http://" + a},
		"the same server":      {a, strings.Replace(a, "127.0.0.1", "localhost", 1)},
		"no such file":         {a, t.TempDir() + "/socket"},
		"WRONGPASS":            {"redis://blind:wrong@" + a, b},
		"SCAN was refused: NO": {"redis://blind:secret@" + a, b},
	} {
		harness.ExpectExit(t, 2, want, append([]string{"compare"}, args...)...)
	}
}

package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/tests/harness"
)

const plainKeys, plainBytes = 2000, 1000

func plainKey(n int) string { return fmt.Sprintf("k%06d", n) }

// storePlainKeys leaves a stopped server's directory, whose keys lie in one table and whose log is gone.
func storePlainKeys(t *testing.T) (dir string) {
	t.Helper()
	dir = harness.TempDir(t)
	process := startBinary(t, dir, "--maxmemory", "64mb")
	setPlainKeys(harness.Connect(t, process.Address), 0, nil)
	stopCleanly(t, process)
	return dir
}

func setPlainKeys(client *harness.Client, version int, except []string) {
	var writes [][]string
	for _, n := range rand.Perm(plainKeys) {
		if !slices.Contains(except, plainKey(n)) {
			writes = append(writes, []string{"SET", plainKey(n), noise(n+version*plainKeys, plainBytes)})
		}
	}
	doAll(client, writes)
}

// failingPlainKeys requires that each key is right, or fails with an error that names the file.
func failingPlainKeys(t *testing.T, client *harness.Client, version int, path string) (names []string) {
	t.Helper()
	var reads [][]string
	for n := range plainKeys {
		reads = append(reads, []string{"GET", plainKey(n)})
	}
	for n, reply := range doAll(client, reads) {
		if reply.IsError() && strings.Contains(reply.Text, filepath.Base(path)) {
			names = append(names, plainKey(n))
		} else if reply.Text != noise(n+version*plainKeys, plainBytes) {
			t.Fatalf("%s reads as %.100q", plainKey(n), reply)
		}
	}
	return names
}

func TestDamageIsShownAndTheRestStaysUsable(t *testing.T) {
	t.Parallel()
	dir, port := storePlainKeys(t), freePort(t)
	process := startBinary(t, dir)
	harness.Connect(t, process.Address).Must("SAVE")
	stopCleanly(t, process)
	whole, path := fileText(t, dir, "dump.rdb"), zeroMiddleOfLargestTable(t, dir)

	process = startBinary(t, dir, "--metrics-port", port)
	client := harness.Connect(t, process.Address)
	client.Must("SAVE")
	lost := failingPlainKeys(t, client, 0, path)
	if len(lost) < 3 || len(lost) > 12 {
		t.Fatalf("a zeroed page has cost %d keys", len(lost))
	}
	requireListed(t, client, lost)
	expectInfo(t, client, "damage_status", "lost")
	expectInfo(t, client, "damaged_files", path)
	requireMatch(t, "^503.*\nstored data is damaged", httpGet(port, "/healthz"))
	requireMatch(t, "(?s)cairn_damage_found_total 1\n.*cairn_data_lost 1\n", httpGet(port, "/metrics"))
	log := fileText(t, process.LogPath)
	if strings.Count(log, `"a file is damaged" file=`+path) != 1 || !strings.Contains(log, "leaves out") {
		t.Fatalf("the log does not tell once of the damage, and of what the snapshot lacks:\n%s", log)
	}
	if fileText(t, dir, "dump.rdb.before-damage") != whole {
		t.Fatal("the last whole snapshot is gone")
	}
	if keys := client.Must("KEYS", "*").Items; len(keys) != plainKeys-len(lost) {
		t.Fatalf("KEYS gives %d keys", len(keys))
	}
	client.Expect("1", "DEL", lost[0])
	client.Must("SET", lost[1], "new")
	requireMatch(t, "is lost", client.Do("SET", lost[2], "new", "NX").Text)

	process.Kill()
	expectExit(t, 0, "are missing", "export", "--dir", dir, filepath.Join(dir, "export.rdb"))
	process = startBinary(t, dir, "--metrics-port", port)
	client = harness.Connect(t, process.Address)
	client.Expect("1", "EXISTS", lost[0], lost[1])
	requireMatch(t, "is lost", client.Do("GET", lost[2]).Text)
	client.Expect("0", "CAIRN.DAMAGE", "SCRUB")
	client.Must("CAIRN.DAMAGE", "FORGET")
	client.Expect("1", append([]string{"EXISTS"}, lost...)...)
	client.Expect(strconv.Itoa(plainKeys-len(lost)+1), "DBSIZE")
	requireMatch(t, "^200", httpGet(port, "/healthz"))
	process.Kill()
	checkDir(t, dir)
}

func TestCompactionGoesOnAroundDamage(t *testing.T) {
	t.Parallel()
	dir := storePlainKeys(t)
	path := zeroMiddleOfLargestTable(t, dir)
	process := startBinary(t, dir, "--maxmemory", "64mb")
	client := harness.Connect(t, process.Address)
	lost := failingPlainKeys(t, client, 0, path)
	const versions = 6
	for version := 1; version <= versions; version++ {
		setPlainKeys(client, version, lost)
		takeCheckpoint(t, client)
	}
	harness.Eventually(t, "the old versions are gone", func() bool { return infoNumber(client, "table_bytes") < 2*plainKeys*plainBytes })
	if still := failingPlainKeys(t, client, versions, path); !slices.Equal(still, lost) {
		t.Fatalf("%q were lost, and now %q are", lost, still)
	}
	client.Must("FLUSHALL")
	awaitInfo(t, client, "damage_status", "ok")
	harness.Eventually(t, "all space is back", func() bool { return infoNumber(client, "table_bytes") < plainKeys*plainBytes/10 })
	stopCleanly(t, process)
	checkDir(t, dir)
}

func TestTheScrubFindsDamageUnasked(t *testing.T) {
	t.Parallel()
	dir := storePlainKeys(t)
	process := startBinary(t, dir, "--scrub-interval", "1")
	client := harness.Connect(t, process.Address)
	harness.Eventually(t, "a scrub has ended", func() bool { return infoNumber(client, "scrub_last_time") > 0 })
	expectInfo(t, client, "damage_found", "0")
	path := dataFiles(t, dir, "tables/*.sst")[0]
	harness.FlippedBit.DealAt(t, path, orFail(os.Stat(path))(t).Size()/2)
	awaitInfo(t, client, "damage_found", "1")
	awaitInfo(t, client, "damage_status", "ok")
	stopCleanly(t, process)
	checkDir(t, dir)
}

// The primary does not know what it has lost, so only the replica can free those keys' pages and counts.
func TestDamagedKeysAreGivenUpOnEveryCopy(t *testing.T) {
	t.Parallel()
	primary, replica := startPeer(t), startPeer(t)
	replica.Must("CONFIG", "SET", "replica-ack", "async")
	follow(replica.Client, primary.address)
	var writes [][]string
	for n := range plainKeys {
		if writes = append(writes, []string{"SET", plainKey(n), noise(n, plainBytes), "EX", "100000"}); n%3 == 0 {
			writes = append(writes, []string{"SETRANGE", plainKey(n), "20000", "x"})
		}
	}
	doAll(primary.Client, writes)
	awaitEqual(t, primary.Client, replica.Client, 1)
	primary.Stop()
	for _, path := range dataFiles(t, primary.Options.Config.Dir, "tables/*.sst") {
		if at := strings.LastIndex(fileText(t, path), noise(plainKeys/2, plainBytes)[:100]); at >= 0 {
			harness.ZeroedPage.DealAt(t, path, int64(at))
		}
	}
	primary.Start()
	primary.Client = primary.Connect()
	primary.Expect("1", "CAIRN.DAMAGE", "SCRUB")
	primary.Must("MSET", plainKey(plainKeys/2-1), "new", plainKey(plainKeys/2), "new")
	requireMatch(t, "a replica heals", replica.Do("CAIRN.DAMAGE", "FORGET").Text)
	primary.Must("CAIRN.DAMAGE", "FORGET")
	awaitEqual(t, primary.Client, replica.Client, 1)
	if size := primary.Must("DBSIZE").Int(); size >= plainKeys || size != replica.Must("DBSIZE").Int() || primary.Info("sync_full") != "0" {
		t.Fatalf("the primary has %d keys and the replica %s, after %s full syncs", size, replica.Must("DBSIZE"), primary.Info("sync_full"))
	}
}

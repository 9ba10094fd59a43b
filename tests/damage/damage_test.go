package damage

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
	"cairn/tests/peers"
	"cairn/tests/workload"
)

const plainKeys, plainBytes = 2000, 1000

func plainKey(n int) string { return fmt.Sprintf("k%06d", n) }

// storePlainKeys leaves a stopped server's directory, whose keys lie in one table and whose log is gone.
func storePlainKeys(t *testing.T) (dir string) {
	t.Helper()
	dir = harness.TempDir(t)
	process := harness.StartBinary(t, dir, "--maxmemory", "64mb")
	setPlainKeys(harness.Connect(t, process.Address), 0, nil)
	harness.StopCleanly(t, process)
	return dir
}

func setPlainKeys(client *harness.Client, version int, except []string) {
	var writes [][]string
	for _, n := range rand.Perm(plainKeys) {
		if !slices.Contains(except, plainKey(n)) {
			writes = append(writes, []string{"SET", plainKey(n), workload.Noise(n+version*plainKeys, plainBytes)})
		}
	}
	harness.DoAll(client, writes)
}

// failingPlainKeys requires that each key is right, or fails with an error that names the file.
func failingPlainKeys(t *testing.T, client *harness.Client, version int, path string) (names []string) {
	t.Helper()
	var reads [][]string
	for n := range plainKeys {
		reads = append(reads, []string{"GET", plainKey(n)})
	}
	for n, reply := range harness.DoAll(client, reads) {
		if reply.IsError() && strings.Contains(reply.Text, filepath.Base(path)) {
			names = append(names, plainKey(n))
		} else if reply.Text != workload.Noise(n+version*plainKeys, plainBytes) {
			t.Fatalf("%s reads as %.100q", plainKey(n), reply)
		}
	}
	return names
}

func TestDamageIsShownAndTheRestStaysUsable(t *testing.T) {
	t.Parallel()
	dir, port := storePlainKeys(t), harness.UnusedPort(t)
	process := harness.StartBinary(t, dir)
	harness.Connect(t, process.Address).Must("SAVE")
	harness.StopCleanly(t, process)
	whole, path := harness.FileText(t, dir, "dump.rdb"), zeroMiddleOfLargestTable(t, dir)

	process = harness.StartBinary(t, dir, "--metrics-port", port)
	client := harness.Connect(t, process.Address)
	client.Must("SAVE")
	lost := failingPlainKeys(t, client, 0, path)
	if len(lost) < 3 || len(lost) > 12 {
		t.Fatalf("a zeroed page has cost %d keys", len(lost))
	}
	requireListed(t, client, lost)
	harness.ExpectInfo(t, client, "damage_status", "lost")
	harness.ExpectInfo(t, client, "damaged_files", path)
	harness.RequireMatch(t, "^503.*\nstored data is damaged", harness.HTTPGet(port, "/healthz"))
	harness.RequireMatch(t, "(?s)cairn_damage_found_total 1\n.*cairn_data_lost 1\n", harness.HTTPGet(port, "/metrics"))
	log := harness.FileText(t, process.LogPath)
	if strings.Count(log, `"a file is damaged" file=`+path) != 1 || !strings.Contains(log, "leaves out") {
		t.Fatalf("the log does not tell once of the damage, and of what the snapshot lacks:\n%s", log)
	}
	if harness.FileText(t, dir, "dump.rdb.before-damage") != whole {
		t.Fatal("the last whole snapshot is gone")
	}
	if keys := client.Must("KEYS", "*").Items; len(keys) != plainKeys-len(lost) {
		t.Fatalf("KEYS gives %d keys", len(keys))
	}
	client.Expect("1", "DEL", lost[0])
	client.Must("SET", lost[1], "new")
	harness.RequireMatch(t, "is lost", client.Do("SET", lost[2], "new", "NX").Text)

	process.Kill()
	harness.ExpectExit(t, 0, "are missing", "export", "--dir", dir, filepath.Join(dir, "export.rdb"))
	process = harness.StartBinary(t, dir, "--metrics-port", port)
	client = harness.Connect(t, process.Address)
	client.Expect("1", "EXISTS", lost[0], lost[1])
	harness.RequireMatch(t, "is lost", client.Do("GET", lost[2]).Text)
	client.Expect("0", "CAIRN.DAMAGE", "SCRUB")
	client.Must("CAIRN.DAMAGE", "FORGET")
	client.Expect("1", append([]string{"EXISTS"}, lost...)...)
	client.Expect(strconv.Itoa(plainKeys-len(lost)+1), "DBSIZE")
	harness.RequireMatch(t, "^200", harness.HTTPGet(port, "/healthz"))
	process.Kill()
	harness.CheckDir(t, dir)
}

func TestCompactionGoesOnAroundDamage(t *testing.T) {
	t.Parallel()
	dir := storePlainKeys(t)
	path := zeroMiddleOfLargestTable(t, dir)
	process := harness.StartBinary(t, dir, "--maxmemory", "64mb")
	client := harness.Connect(t, process.Address)
	lost := failingPlainKeys(t, client, 0, path)
	const versions = 6
	for version := 1; version <= versions; version++ {
		setPlainKeys(client, version, lost)
		takeCheckpoint(t, client)
	}
	harness.Eventually(t, "the old versions are gone", func() bool { return harness.InfoNumber(client, "table_bytes") < 2*plainKeys*plainBytes })
	if still := failingPlainKeys(t, client, versions, path); !slices.Equal(still, lost) {
		t.Fatalf("%q were lost, and now %q are", lost, still)
	}
	client.Must("FLUSHALL")
	harness.AwaitInfo(t, client, "damage_status", "ok")
	harness.Eventually(t, "all space is back", func() bool { return harness.InfoNumber(client, "table_bytes") < plainKeys*plainBytes/10 })
	harness.StopCleanly(t, process)
	harness.CheckDir(t, dir)
}

func TestTheScrubFindsDamageUnasked(t *testing.T) {
	t.Parallel()
	dir := storePlainKeys(t)
	process := harness.StartBinary(t, dir, "--scrub-interval", "1")
	client := harness.Connect(t, process.Address)
	harness.Eventually(t, "a scrub has ended", func() bool { return harness.InfoNumber(client, "scrub_last_time") > 0 })
	harness.ExpectInfo(t, client, "damage_found", "0")
	path := dataFiles(t, dir, "tables/*.sst")[0]
	harness.FlippedBit.DealAt(t, path, harness.OrFail(os.Stat(path))(t).Size()/2)
	harness.AwaitInfo(t, client, "damage_found", "1")
	harness.AwaitInfo(t, client, "damage_status", "ok")
	harness.StopCleanly(t, process)
	harness.CheckDir(t, dir)
}

// The primary does not know what it has lost, so only the replica can free those keys' pages and counts.
func TestDamagedKeysAreGivenUpOnEveryCopy(t *testing.T) {
	t.Parallel()
	primary, replica := peers.StartPeer(t), peers.StartPeer(t)
	replica.Must("CONFIG", "SET", "replica-ack", "async")
	peers.Follow(replica.Client, primary.TCPAddress)
	var writes [][]string
	for n := range plainKeys {
		if writes = append(writes, []string{"SET", plainKey(n), workload.Noise(n, plainBytes), "EX", "100000"}); n%3 == 0 {
			writes = append(writes, []string{"SETRANGE", plainKey(n), "20000", "x"})
		}
	}
	harness.DoAll(primary.Client, writes)
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
	primary.Stop()
	for _, path := range dataFiles(t, primary.Options.Config.Dir, "tables/*.sst") {
		if at := strings.LastIndex(harness.FileText(t, path), workload.Noise(plainKeys/2, plainBytes)[:100]); at >= 0 {
			harness.ZeroedPage.DealAt(t, path, int64(at))
		}
	}
	primary.Start()
	primary.Client = primary.Connect()
	primary.Expect("1", "CAIRN.DAMAGE", "SCRUB")
	primary.Must("MSET", plainKey(plainKeys/2-1), "new", plainKey(plainKeys/2), "new")
	harness.RequireMatch(t, "a replica heals", replica.Do("CAIRN.DAMAGE", "FORGET").Text)
	primary.Must("CAIRN.DAMAGE", "FORGET")
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
	if size := primary.Must("DBSIZE").Int(); size >= plainKeys || size != replica.Must("DBSIZE").Int() || primary.Info("sync_full") != "0" {
		t.Fatalf("the primary has %d keys and the replica %s, after %s full syncs", size, replica.Must("DBSIZE"), primary.Info("sync_full"))
	}
}

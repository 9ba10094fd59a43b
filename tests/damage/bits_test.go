package damage

import (
	"bytes"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

var flips = flag.Int("flips", harness.FewerUnderRace(16, 4), "bits to flip in each kind of file")

func flipBit(t *testing.T, path string, bit int) {
	t.Helper()
	content := harness.OrFail(os.ReadFile(path))(t)
	content[bit/8] ^= 1 << (bit % 8)
	harness.WriteFile(t, path, string(content))
}

// flipTwoBits does the least damage that cannot be mended.
func flipTwoBits(t *testing.T, path string, bit int) {
	t.Helper()
	flipBit(t, path, bit)
	flipBit(t, path, bit+1)
}

// sampleWithTablesAndLog returns a directory as a crash leaves it, and reads with their right replies.
func sampleWithTablesAndLog(t *testing.T) (dir string, reads [][]string, replies []string) {
	t.Helper()
	cairn := harness.StartEmbedded(t, func(o *server.Options) { o.Config.ReplBacklogSize = 1 })
	for round := range 3 {
		if round > 0 {
			cairn.Restart()
		}
		client := cairn.Connect()
		for n := round * 50; n < round*50+100; n++ { // An older table holds wrong values for half of them.
			client.Send("SET", workload.BulkyKey(n), workload.Noise(n+round, 20+n%7*n%5*300))
			client.Send("HSET", "hash", workload.BulkyKey(n), workload.Noise(n+round, 100))
			client.Receive()
			client.Receive()
		}
		client.Must("SET", "long", workload.Noise(round, 40_000))
		client.Must("DEL", workload.BulkyKey(round))
		client.Must("SET", "last", "the last group may pass for a torn one")
	}
	reads = [][]string{{"HGETALL", "hash"}, {"GET", "long"}, {"KEYS", "key:*"}}
	for n := range 210 {
		reads = append(reads, []string{"GET", workload.BulkyKey(n)})
	}
	client := cairn.Connect()
	for _, read := range reads {
		replies = append(replies, client.Must(read...).String())
	}
	dir = harness.TempDir(t)
	harness.CopyData(t, cairn.Options.Config.Dir, dir)
	for _, ballast := range harness.OrFail(filepath.Glob(filepath.Join(dir, storage.Folder, "BALLAST*")))(t) {
		harness.OrFail(0, os.Remove(ballast))(t)
	}
	return dir, reads, replies
}

// chooseBit favours a table's end, which has its filter, index, properties and footer.
func chooseBit(random *rand.Rand, name string, content []byte) int {
	size := len(content)
	switch filepath.Ext(name) {
	case ".log":
		return random.IntN(8 * (bytes.Index(content, []byte("the last group")) - 100))
	case ".sst", ".blob":
		return 8*size - 1 - random.IntN(8*min(size, []int{64, 2000, size}[random.IntN(3)]))
	}
	return random.IntN(8 * size)
}

func TestFlippedBitNamesItsFile(t *testing.T) {
	t.Parallel()
	sample, reads, replies := sampleWithTablesAndLog(t)
	for _, pattern := range []string{"tables/*.sst", "tables/*.blob", "tables/MANIFEST-*", "log/*.log"} {
		paths := harness.OrFail(filepath.Glob(filepath.Join(sample, storage.Folder, pattern)))(t)
		if len(paths) == 0 && pattern == "tables/*.blob" {
			continue
		} else if !strings.Contains(pattern, "*.sst") && !strings.Contains(pattern, "*.blob") {
			paths = paths[len(paths)-1:] // A start reads only the newest.
		}
		random, dir, noticed := rand.New(rand.NewPCG(*workload.Seed, 9)), harness.TempDir(t), 0
		for range *flips {
			path := paths[random.IntN(len(paths))]
			bit := chooseBit(random, path, harness.OrFail(os.ReadFile(path))(t))
			harness.CopyData(t, sample, dir)
			flipBit(t, dir+strings.TrimPrefix(path, sample), bit)
			failures, found := readAll(t, dir, reads, replies)
			for _, failure := range failures {
				if !strings.Contains(failure, filepath.Base(path)) {
					t.Errorf("bit %d of %s: %.300s", bit, filepath.Base(path), failure)
					break
				}
			}
			noticed += min(1, len(failures)+found)
		}
		if t.Logf("%s: %d of %d were noticed", pattern, noticed, *flips); noticed < *flips/4 {
			t.Errorf("%s: the reads miss most of the files", pattern)
		}
	}
}

// readAll returns the errors of a start or of the reads, any wrong replies, and how many damaged files the server found.
func readAll(t *testing.T, dir string, reads [][]string, replies []string) (failures []string, found int) {
	t.Helper()
	options := harness.DoomedOptions(dir)
	options.Config.MaxMemory, options.Log = 64<<20, slog.New(slog.DiscardHandler)
	running, err := server.Start(options)
	if err != nil {
		return []string{err.Error()}, 0
	}
	defer func() {
		running.Shutdown()
		_ = running.Wait() // The damage may stop its last checkpoint.
	}()
	client := harness.Connect(t, options.Config.UnixSocket)
	defer func() { _ = client.Conn.Close() }()
	for i, read := range reads {
		if got := client.Do(read...); got.IsError() {
			failures = append(failures, got.Text)
		} else if got.String() != replies[i] {
			failures = append(failures, fmt.Sprintf("a wrong reply to %s", read))
		}
	}
	return failures, harness.InfoNumber(client, "damage_found")
}

func TestSweeperPassesOverCorruptKeys(t *testing.T) {
	t.Parallel()
	const keys = 600
	var later atomic.Int64
	now := func() time.Time { return time.Now().Add(time.Duration(later.Load())) }
	cairn := harness.StartEmbedded(t)
	client := cairn.Connect()
	for n := range keys {
		client.Must("SET", fmt.Sprintf("%04d", n), workload.Noise(n, 200), "EX", "1000")
	}
	harness.AttemptAll(client, "SELECT 1", "SET other v EX 1000")
	cairn.Stop()

	options := harness.DoomedOptions(harness.TempDir(t))
	harness.CopyData(t, cairn.Options.Config.Dir, options.Config.Dir)
	for _, path := range harness.OrFail(filepath.Glob(filepath.Join(options.Config.Dir, storage.Folder, "tables/*.sst")))(t) {
		if at := bytes.Index(harness.OrFail(os.ReadFile(path))(t), []byte(workload.Noise(keys/4, 200)[50:150])); at >= 0 {
			flipTwoBits(t, path, 8*at)
		}
	}
	options.Now = now
	client = startDamaged(t, options)
	harness.RequireMatch(t, `corrupt.*\.sst`, client.Do("GET", fmt.Sprintf("%04d", keys/4)).Text)
	later.Store(int64(time.Hour))
	harness.Eventually(t, "all but one block has expired", func() bool {
		return client.Must("DBSIZE").Int() < keys/4 && client.Info("db1") == ""
	})
}

func TestWritesGoOnBesideACorruptTable(t *testing.T) {
	t.Parallel()
	sample, _, _ := sampleWithTablesAndLog(t)
	for _, path := range harness.OrFail(filepath.Glob(filepath.Join(sample, storage.Folder, "tables/*.sst")))(t) {
		if at := bytes.Index(harness.OrFail(os.ReadFile(path))(t), []byte(workload.Noise(24, 320)[50:150])); at >= 0 {
			flipTwoBits(t, path, 8*at)
		}
	}
	client := startDamaged(t, harness.DoomedOptions(sample))
	harness.RequireMatch(t, `corrupt.*\.sst`, client.Do("GET", workload.BulkyKey(24)).Text)
	for n := 0; harness.InfoNumber(client, "checkpoints") < 60; n++ {
		client.Must("MSET", "a", workload.Noise(n, 70_000), "z", workload.Noise(n, 70_000))
	}
}

// startDamaged starts a server whose data is not checked at the end.
func startDamaged(t *testing.T, options server.Options) *harness.Client {
	t.Helper()
	options.Log = slog.New(slog.DiscardHandler)
	running := harness.OrFail(server.Start(options))(t)
	t.Cleanup(func() {
		running.Shutdown()
		_ = running.Wait() // The damage may stop its last checkpoint.
	})
	return harness.Connect(t, options.Config.UnixSocket)
}

package migration

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

func TestWritesSinceACutoverOutlastARestartWithTheSameSettings(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"flag", "file"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			redis, dir := peers.StartRedisPrimary(t, "redis-server"), harness.TempDir(t)
			redis.Must("SET", "k", "old")
			setting := strings.Replace(redis.Address, ":", " ", 1)
			args := []string{"--replicaof", setting}
			if source == "file" {
				args = []string{filepath.Join(dir, "cairn.conf")}
				harness.WriteFile(t, args[0], "replicaof "+setting+"\n")
			}
			process := harness.StartBinary(t, dir, args...)
			c := harness.Connect(t, process.Address)
			restart := func() {
				process.Kill()
				process = harness.StartBinary(t, dir, args...)
				c = harness.Connect(t, process.Address)
			}
			redis.AwaitFollower()
			c.Must("REPLICAOF", "NO", "ONE")
			for n := range 2 {
				c.Must("SET", "k", strconv.Itoa(n))
				restart()
				harness.ExpectInfo(t, c, "role", "master")
				c.Expect(strconv.Quote(strconv.Itoa(n)), "GET", "k")
			}
			redis.Lead(c)
			harness.Eventually(t, "the command has the data replaced", func() bool { return c.Must("GET", "k").Text == "old" })
			restart()
			harness.AwaitInfo(t, c, "master_link_status", "up")
		})
	}
}

func TestAFollowerThatHasRunAsAPrimaryKeepsItsWrites(t *testing.T) {
	t.Parallel()
	redis, e, _ := peers.StartFollowing(t)
	e.Restart() // Its settings name no primary.
	e.Connect().Must("SET", "own", "1")
	e.Options.Config = e.Options.Config.WithPrimary(redis.Address)
	e.Restart()
	c := e.Connect()
	peers.AwaitRefusal(t, c)
	c.Expect(`"1"`, "GET", "own")
}

func TestAFollowerKeepsItsDataFromARedisThatLostIt(t *testing.T) {
	t.Parallel()
	for rights, args := range map[string][]string{"with INFO": peers.MoverMay("+info"), "without INFO": peers.MoverMay()} {
		for _, state := range []string{"empty", "from an older snapshot"} {
			t.Run(state+", "+rights, func(t *testing.T) {
				t.Parallel()
				redis := peers.StartMovableRedis(t, args...)
				cairn := redis.Follower
				if state != "empty" {
					redis.Must("SAVE")
				}
				redis.Must("SET", "k", "new")
				redis.AwaitFollower()
				redis.ComeBack()
				peers.AwaitRefusal(t, cairn.Client)
				redis.Must("SET", "other", strings.Repeat("may put its stream ahead", 100))
				cairn.RestartAndConnect()
				peers.AwaitRefusal(t, cairn.Client)
				cairn.Expect(`["new", nil]`, "MGET", "k", "other")

				peers.Follow(cairn.Client, redis.Way.Address)
				redis.AwaitFollower()
				cairn.Expect("1", "EXISTS", "other")
			})
		}
	}
}

func TestAFollowerGoesOnWithARedisThatHasLostNothing(t *testing.T) {
	t.Parallel()
	redis := peers.StartMovableRedis(t, append(peers.MoverMay("+info"), "--repl-backlog-size", "16kb")...)
	outrunBacklog := func(value string) {
		redis.Must("SET", "k", value)
		for range 20 {
			redis.Must("SET", "filler", strings.Repeat("x", 50_000))
		}
		redis.Follower.RestartAndConnect()
		redis.AwaitFollower()
		redis.Follower.Expect(strconv.Quote(value), "GET", "k")
		redis.Follower.Stop()
	}
	redis.Follower.Stop()
	outrunBacklog("in the same history")
	redis.RequireFullSyncs(2)

	redis.Must("SAVE")
	redis.Way.SetTarget("")
	redis.Follower.RestartAndConnect()
	redis.ComeBack()
	redis.AwaitFollower()
	redis.Follower.Expect(`"in the same history"`, "GET", "k")
}

func TestAnEmptyFollowerHasNothingToKeep(t *testing.T) {
	t.Parallel()
	redis := peers.StartMovableRedis(t, peers.MoverMay("+info")...)
	redis.Must("FLUSHALL")
	redis.AwaitFollower()
	redis.ComeBack()
	redis.Must("SET", "k", "new")
	redis.AwaitFollower()
	redis.Follower.Expect(`"new"`, "GET", "k")
}

func TestACutoverAppliesAllThatRedisHasSent(t *testing.T) {
	t.Parallel()
	const writes, bytes = 300, 10_000
	redis := peers.StartRedisPrimary(t, "redis-server")
	cairn, volume := harness.StartOnVolume(t, harness.PlentyOfSpace)
	c := cairn.Connect()
	redis.Lead(c)
	redis.AwaitFollower()
	offset, received := harness.InfoNumber(redis.Client, "master_repl_offset"), harness.InfoNumber(c, "redis_received_bytes")
	slowDisk := make(chan struct{})
	volume.Inject(func(op errorfs.Op) error {
		if harness.IsSyncOf(op, ".log") {
			<-slowDisk
		}
		return nil
	})
	for n := range writes {
		redis.Must("SET", strconv.Itoa(n), workload.Noise(n, bytes))
	}
	sent := harness.InfoNumber(redis.Client, "master_repl_offset") - offset
	harness.Eventually(t, "all has come", func() bool {
		_, count, _ := strings.Cut(c.Must("INFO", "replication").Text, "redis_received_bytes:")
		n, _ := strconv.Atoi(strings.Fields(count)[0])
		return n >= received+sent
	})
	c.Send("REPLICAOF", "NO", "ONE")
	harness.AwaitInfo(t, redis.Client, "connected_slaves", "0")
	close(slowDisk)
	harness.RequireMatch(t, "OK", c.Receive().String())
	c.Expect(strconv.Itoa(writes), "DBSIZE")
}

package tests

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/server"
	"cairn/tests/harness"
)

func TestWritesSinceACutoverOutlastARestartWithTheSameSettings(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"flag", "file"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			redis, dir := startRedisPrimary(t, "redis-server"), harness.TempDir(t)
			redis.Must("SET", "k", "old")
			setting := strings.Replace(redis.Address, ":", " ", 1)
			args := []string{"--replicaof", setting}
			if source == "file" {
				args = []string{filepath.Join(dir, "cairn.conf")}
				writeFile(t, args[0], "replicaof "+setting+"\n")
			}
			process := startBinary(t, dir, args...)
			c := harness.Connect(t, process.Address)
			restart := func() {
				process.Kill()
				process = startBinary(t, dir, args...)
				c = harness.Connect(t, process.Address)
			}
			redis.awaitFollower()
			c.Must("REPLICAOF", "NO", "ONE")
			for n := range 2 {
				c.Must("SET", "k", strconv.Itoa(n))
				restart()
				expectInfo(t, c, "role", "master")
				c.Expect(strconv.Quote(strconv.Itoa(n)), "GET", "k")
			}
			redis.lead(c)
			harness.Eventually(t, "the command has the data replaced", func() bool { return c.Must("GET", "k").Text == "old" })
			restart()
			awaitInfo(t, c, "master_link_status", "up")
		})
	}
}

func TestAFollowerThatHasRunAsAPrimaryKeepsItsWrites(t *testing.T) {
	t.Parallel()
	redis, e, _ := startFollowing(t)
	e.Restart() // Its settings name no primary.
	e.Connect().Must("SET", "own", "1")
	e.Options.Config = e.Options.Config.WithPrimary(redis.Address)
	e.Restart()
	c := e.Connect()
	awaitRefusal(t, c)
	c.Expect(`"1"`, "GET", "own")
}

// movableRedis is a Redis that can come back at its address, and a cairn that has caught up with it.
type movableRedis struct {
	*redisPrimary
	way      *harness.Proxy
	follower *peer
	args     []string
}

func startMovableRedis(t *testing.T, args ...string) *movableRedis {
	r := &movableRedis{redisPrimary: startRedisPrimary(t, "redis-server", args...), args: args}
	r.way = harness.StartProxy(t, r.Address)
	r.Must("SET", "k", "old")
	r.follower = startPeer(t, func(o *server.Options) {
		o.Config.Replication.User, o.Config.Replication.Password = "mover", "secret"
		o.Config = o.Config.WithPrimary(r.way.Address)
	})
	r.awaitFollower()
	return r
}

// comeBack kills Redis, and starts one from its snapshot, if it has saved any.
func (r *movableRedis) comeBack() {
	r.t.Helper()
	r.Kill()
	awaitInfo(r.t, r.follower.Client, "master_link_status", "down")
	args := append([]string{"--save", "", "--repl-diskless-sync-delay", "0"}, r.args...)
	process, err := harness.Launch("redis-server", filepath.Dir(r.LogPath), args...)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(process.Kill)
	r.Process, r.Client = process, harness.Connect(r.t, process.Address)
	awaitInfo(r.t, r.Client, "loading", "0")
	r.way.SetTarget(process.Address)
}

func moverMay(commands ...string) []string {
	return append([]string{"--user", "mover", "on", ">secret", "+psync", "+replconf", "+ping"}, commands...)
}

func TestAFollowerKeepsItsDataFromARedisThatLostIt(t *testing.T) {
	t.Parallel()
	for rights, args := range map[string][]string{"with INFO": moverMay("+info"), "without INFO": moverMay()} {
		for _, state := range []string{"empty", "from an older snapshot"} {
			t.Run(state+", "+rights, func(t *testing.T) {
				t.Parallel()
				redis := startMovableRedis(t, args...)
				cairn := redis.follower
				if state != "empty" {
					redis.Must("SAVE")
				}
				redis.Must("SET", "k", "new")
				redis.awaitFollower()
				redis.comeBack()
				awaitRefusal(t, cairn.Client)
				redis.Must("SET", "other", strings.Repeat("may put its stream ahead", 100))
				cairn.restart()
				awaitRefusal(t, cairn.Client)
				cairn.Expect(`["new", nil]`, "MGET", "k", "other")

				follow(cairn.Client, redis.way.Address)
				redis.awaitFollower()
				cairn.Expect("1", "EXISTS", "other")
			})
		}
	}
}

func TestAFollowerGoesOnWithARedisThatHasLostNothing(t *testing.T) {
	t.Parallel()
	redis := startMovableRedis(t, append(moverMay("+info"), "--repl-backlog-size", "16kb")...)
	outrunBacklog := func(value string) {
		redis.Must("SET", "k", value)
		for range 20 {
			redis.Must("SET", "filler", strings.Repeat("x", 50_000))
		}
		redis.follower.restart()
		redis.awaitFollower()
		redis.follower.Expect(strconv.Quote(value), "GET", "k")
		redis.follower.Stop()
	}
	redis.follower.Stop()
	outrunBacklog("in the same history")
	redis.requireFullSyncs(2)

	redis.Must("SAVE")
	redis.way.SetTarget("")
	redis.follower.restart()
	redis.comeBack()
	redis.awaitFollower()
	redis.follower.Expect(`"in the same history"`, "GET", "k")
}

func TestAnEmptyFollowerHasNothingToKeep(t *testing.T) {
	t.Parallel()
	redis := startMovableRedis(t, moverMay("+info")...)
	redis.Must("FLUSHALL")
	redis.awaitFollower()
	redis.comeBack()
	redis.Must("SET", "k", "new")
	redis.awaitFollower()
	redis.follower.Expect(`"new"`, "GET", "k")
}

func TestACutoverAppliesAllThatRedisHasSent(t *testing.T) {
	t.Parallel()
	const writes, bytes = 300, 10_000
	redis := startRedisPrimary(t, "redis-server")
	cairn, volume := startOnVolume(t, plentyOfSpace)
	c := cairn.Connect()
	redis.lead(c)
	redis.awaitFollower()
	offset, received := infoNumber(redis.Client, "master_repl_offset"), infoNumber(c, "redis_received_bytes")
	slowDisk := make(chan struct{})
	volume.Inject(func(op errorfs.Op) error {
		if isSyncOf(op, ".log") {
			<-slowDisk
		}
		return nil
	})
	for n := range writes {
		redis.Must("SET", strconv.Itoa(n), noise(n, bytes))
	}
	sent := infoNumber(redis.Client, "master_repl_offset") - offset
	harness.Eventually(t, "all has come", func() bool {
		_, count, _ := strings.Cut(c.Must("INFO", "replication").Text, "redis_received_bytes:")
		n, _ := strconv.Atoi(strings.Fields(count)[0])
		return n >= received+sent
	})
	c.Send("REPLICAOF", "NO", "ONE")
	awaitInfo(t, redis.Client, "connected_slaves", "0")
	close(slowDisk)
	requireMatch(t, "OK", c.Receive().String())
	c.Expect(strconv.Itoa(writes), "DBSIZE")
}

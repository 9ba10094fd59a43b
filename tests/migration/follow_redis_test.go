package migration

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cairn/dump"
	"cairn/replication/psync"
	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

func TestMovingFromRedis(t *testing.T) {
	t.Parallel()
	redis, c := peers.StartRedisPrimary(t, "redis-server"), harness.StartEmbedded(t).Connect()
	c.Must("SET", "before", "1")
	c.Must("ACL", "SETUSER", "default", "resetkeys", "~[a-z]*") // The primary's SORT may read any key all the same.
	redis.Must("RPUSH", "list", "b", "a")
	redis.Must("FUNCTION", "LOAD", workload.Library("saved", "return 1"))
	redis.Lead(c)
	redis.AwaitFollower()
	redis.Must("FUNCTION", "LOAD", workload.Library("sent", "return 2"))
	redis.Must("MSET", "Wa", "1", "Wb", "2")
	redis.Must("SORT", "list", "BY", "W*", "STORE", "sorted")
	redis.AwaitFollower()
	c.Expect("0", "EXISTS", "before")
	c.Expect(`["a", "b"]`, "LRANGE", "sorted", "0", "-1")
	harness.RequireError(t, c.Do("SET", "k", "v"), "READONLY")
	for field, want := range map[string]string{"role": "slave", "master_link_status": "up", "redis_replid": redis.Info("master_replid")} {
		if got := c.Info(field); got != want {
			t.Errorf("%s is %q, not %q", field, got, want)
		}
	}
	harness.Eventually(t, "the offsets are equal", func() bool { return c.Info("slave_repl_offset") == redis.Info("master_repl_offset") })
	redis.Expect("[0, 1]", "WAITAOF", "0", "1", "0")

	c.Must("REPLICAOF", "NO", "ONE")
	c.Expect("1", "FCALL", "saved", "0")
	c.Expect("2", "FCALL", "sent", "0")
	c.Must("SET", "after", "1")

	// Its data is now its own, so it must not go on where it left off.
	harness.Eventually(t, "the link is closed", func() bool { return redis.Info("connected_slaves") == "0" })
	redis.Lead(c)
	redis.AwaitFollower()
	redis.RequireFullSyncs(2)
	c.Expect("0", "EXISTS", "after")
}

func TestFollowerThatStartedAsPrimaryStartsOver(t *testing.T) {
	t.Parallel()
	redis, e, _ := peers.StartFollowing(t)
	e.Restart() // Its settings name no primary.
	c := e.Connect()
	c.Must("SET", "own", "1")
	redis.Lead(c)
	harness.Eventually(t, "the data is replaced", func() bool { return c.Do("EXISTS", "own").String() == "0" })
	redis.RequireFullSyncs(2)
}

func TestFollowerLogsIn(t *testing.T) {
	t.Parallel()
	for user, password := range map[string]string{"": "secret", "mover": "other"} {
		redis, c := peers.StartRedisPrimary(t, "redis-server"), harness.StartEmbedded(t).Connect()
		redis.Must("CONFIG", "SET", "requirepass", "secret")
		redis.Must("ACL", "SETUSER", "mover", "on", ">other", "+psync", "+replconf", "+ping")
		redis.Must("SET", "k", "v")
		c.Must("CONFIG", "SET", "masteruser", user, "masterauth", "wrong")
		redis.Lead(c)
		harness.Eventually(t, "a login fails", func() bool { return len(redis.Must("ACL", "LOG").Items) > 0 })
		c.Must("CONFIG", "SET", "masterauth", password)
		redis.AwaitFollower()
		c.Expect(`"v"`, "GET", "k")
	}
}

func TestFollowerLeavesExpiryToRedis(t *testing.T) {
	t.Parallel()
	redis := peers.StartRedisPrimary(t, "redis-server")
	c := harness.StartEmbedded(t, func(o *server.Options) { o.Now = func() time.Time { return time.Now().Add(time.Hour) } }).Connect()
	write := func(prefix string) {
		redis.Must("SET", prefix+"string", "1", "EX", "1000")
		redis.Must("PFADD", prefix+"hll", "a")
		redis.Must("EXPIRE", prefix+"hll", "1000")
		redis.Must("HSETEX", prefix+"hash", "EX", "1000", "FIELDS", "1", "f", "1")
		redis.Must("RESTORE", prefix+"restored", "1000000", redis.Must("DUMP", prefix+"string").Text)
	}
	write("saved")
	redis.Lead(c)
	redis.AwaitFollower()
	write("sent")
	redis.AwaitFollower()
	for _, prefix := range []string{"saved", "sent"} {
		c.Expect("0", "EXISTS", prefix+"string", prefix+"restored")
		c.Expect("0", "HEXISTS", prefix+"hash", "f")
		c.Expect("0", "PFCOUNT", prefix+"hll") // These two could write.
		c.Expect("0", "EVAL", "return redis.call('EXISTS', KEYS[1])", "1", prefix+"string")
	}
	time.Sleep(100 * time.Millisecond) // A sweeper would come by.
	c.Expect("8", "DBSIZE")
	for _, prefix := range []string{"saved", "sent"} {
		redis.Must("INCR", prefix+"string")
		for _, name := range []string{"string", "hll", "restored"} {
			redis.Must("PERSIST", prefix+name)
		}
		redis.Must("HPERSIST", prefix+"hash", "FIELDS", "1", "f")
		redis.AwaitFollower()
		c.Expect(`["2", "1"]`, "MGET", prefix+"string", prefix+"restored")
		c.Expect(`"1"`, "HGET", prefix+"hash", "f")
		c.Expect("1", "PFCOUNT", prefix+"hll")
	}
	redis.Must("PEXPIRE", "sentstring", "1")
	harness.Eventually(t, "Redis's deletion arrives", func() bool { return c.Must("DBSIZE").Int() == 7 })
	redis.Must("EXPIRE", "savedstring", "1000")
	redis.AwaitFollower()
	c.Must("REPLICAOF", "NO", "ONE")
	harness.Eventually(t, "the sweeper is back", func() bool { return c.Must("DBSIZE").Int() == 6 })
}

func TestFollowingValkeysOwnForms(t *testing.T) {
	t.Parallel()
	valkey, c := peers.StartRedisPrimary(t, "valkey-server"), harness.StartEmbedded(t).Connect()
	valkey.Must("HSETEX", "h", "PXAT", "4102444800000", "FIELDS", "1", "f", "v") // Only its newest format can hold that.
	valkey.Lead(c)
	valkey.AwaitFollower()
	c.Expect("[4102444800000]", "HPEXPIRETIME", "h", "FIELDS", "1", "f")
	harness.RunAll(t, valkey.Client, "MSET a 1 b 1", "DELIFEQ a 1", "SET b 2 IFEQ 1 GET", "HSETEX h XX FNX EX 1000 FIELDS 1 g v", "HSETEX i NX FIELDS 1 f v")
	valkey.AwaitFollower()
	c.Expect(`[nil, "2"]`, "MGET", "a", "b")
	c.Expect(`["f", "g"]`, "HKEYS", "h")
	c.Expect(`["f"]`, "HKEYS", "i")
}

func TestFollowerTellsItsClients(t *testing.T) {
	t.Parallel()
	redis, e, c := peers.StartFollowing(t)
	c.Must("CONFIG", "SET", "notify-keyspace-events", "KA")
	subscriber, tracker, watcher, reader := e.Connect(), e.Connect(), e.Connect(), e.Connect()
	subscriber.Must("SUBSCRIBE", "news")
	subscriber.Must("SUBSCRIBE", "__keyspace@0__:k")
	harness.RunAll(t, tracker, "HELLO 3", "CLIENT TRACKING ON", "GET k")
	harness.RunAll(t, watcher, "WATCH k", "MULTI", "GET k")
	reader.Send("XREAD", "BLOCK", "0", "STREAMS", "x", "0")
	peers.AwaitFollowerInfo(t, c, "blocked_clients", "1")
	harness.RunAll(t, redis.Client, "SET k v", "PUBLISH news hello", "DEL k", "XADD x 1-1 f v")
	harness.ExpectNext(t, subscriber, `["message", "__keyspace@0__:k", "set"]`, `["message", "news", "hello"]`, `["message", "__keyspace@0__:k", "del"]`)
	harness.ExpectNext(t, tracker, harness.Invalidation("k"))
	harness.ExpectNext(t, reader, `[["x", [["1-1", ["f", "v"]]]]]`)
	if reply := watcher.Do("EXEC"); !reply.Null {
		t.Errorf("EXEC gave %s", reply)
	}
}

func TestFollowerFeedsReplicasOfItsOwn(t *testing.T) {
	t.Parallel()
	redis, middle := peers.StartRedisPrimary(t, "redis-server"), harness.StartBinary(t, harness.TempDir(t))
	redis.Must("SET", "n", "1")
	redis.Lead(harness.Connect(t, middle.Address))
	last := harness.StartEmbedded(t).Connect()
	host, port, _ := strings.Cut(middle.Address, ":")
	last.Must("REPLICAOF", host, port)
	arrives := func(want string) {
		harness.Eventually(t, want+" arrives", func() bool { return last.Do("GET", "n").Text == want })
	}
	arrives("1")
	redis.Must("INCR", "n")
	arrives("2")
	harness.RunAll(t, redis.Client, "DEBUG CHANGE-REPL-ID", "CLIENT KILL TYPE replica", "INCR n")
	arrives("3")
	redis.RequireFullSyncs(2)
}

// TestFollowingThroughAPromotion follows a replica, whose stream selects no database after a snapshot.
func TestFollowingThroughAPromotion(t *testing.T) {
	t.Parallel()
	old, heir, e := peers.StartRedisPrimary(t, "redis-server"), peers.StartRedisPrimary(t, "redis-server"), harness.StartEmbedded(t)
	old.Lead(heir.Client)
	old.AwaitFollower()
	harness.RunAll(t, old.Client, "SELECT 3", "INCR n")
	old.AwaitFollower()
	c := e.Connect()
	holds := func(want string) {
		c.Must("SELECT", "3")
		harness.Eventually(t, "n is "+want, func() bool { return c.Do("GET", "n").Text == want })
	}
	heir.Lead(c)
	holds("1")
	old.Must("INCR", "n")
	holds("2")
	heir.Must("REPLICAOF", "NO", "ONE")
	peers.AwaitFollowerInfo(t, c, "redis_replid", heir.Info("master_replid"))
	harness.RunAll(t, heir.Client, "SELECT 3", "INCR n")
	holds("3")
	harness.RunAll(t, heir.Client, "CLIENT KILL TYPE replica", "INCR n") // Only the new id holds this far, and no SELECT comes.
	holds("4")
	heir.RequireFullSyncs(1)
}

func TestFollowerStopsAtWhatItCannotApply(t *testing.T) {
	t.Parallel()
	redis, _, c := peers.StartFollowing(t)
	harness.RunAll(t, redis.Client, "SET before 1", "MULTI", "SET with 1", "ARSET array 0 v", "EXEC", "SET after 1")
	peers.AwaitFollowerInfo(t, c, "master_link_stopped", `["ARSET" "array"]`)
	peers.AwaitFollowerInfo(t, c, "master_link_status", "down")
	c.Expect(`["1", nil, nil]`, "MGET", "before", "with", "after")

	redis.Lead(c) // Now it is in the snapshot.
	peers.AwaitFollowerInfo(t, c, "master_link_stopped", `key "array"`)
	c.Expect(`["1", nil, nil]`, "MGET", "before", "with", "after")

	redis.Must("DEL", "array")
	redis.Lead(c)
	redis.AwaitFollower()
	c.Expect(`["1", "1", "1"]`, "MGET", "before", "with", "after")
	redis.RequireFullSyncs(3)
	if stopped := c.Info("master_link_stopped"); stopped != "" {
		t.Errorf("INFO still says %s", stopped)
	}
}

func TestBrokenSnapshotLeavesTheOldData(t *testing.T) {
	t.Parallel()
	redis := peers.StartRedisPrimary(t, "redis-server", "--rdb-key-save-delay", "2000", "--rdbcompression", "no")
	redis.Must("DEBUG", "POPULATE", "5000", "key", "1000")
	c := harness.StartEmbedded(t).Connect()
	c.Must("SET", "old", "1")
	redis.Lead(c)
	harness.Eventually(t, "a part has come", func() bool {
		received, _ := strconv.Atoi(c.Info("redis_received_bytes"))
		return received > 100_000
	})
	c.Expect("1", "DBSIZE")
	harness.RunAll(t, redis.Client, "CONFIG SET rdb-key-save-delay 0", "CLIENT KILL TYPE replica")
	redis.AwaitFollower()
	redis.RequireFullSyncs(2)
	c.Expect("5000", "DBSIZE")
}

// slowLoader loads a snapshot only once it is let, and counts commands.
type slowLoader struct {
	dir      string
	let      chan struct{}
	commands atomic.Int64
}

func (s *slowLoader) Load(snapshot *psync.Snapshot) error {
	<-s.let
	return storage.Build(storage.Options{Dir: s.dir}, func(store *storage.Store) error {
		_, err := dump.Load(snapshot.In, store)
		return cmp.Or(err, snapshot.End())
	})
}

func (s *slowLoader) Apply(_ string, commands []psync.Command) error {
	for _, command := range commands {
		if len(command.Args) > 0 && string(command.Args[0]) == "APPEND" {
			s.commands.Add(1)
		}
	}
	return nil
}

func (*slowLoader) Sync() error { return nil }

func TestRedisKeepsTheLinkOfASlowLoad(t *testing.T) {
	t.Parallel()
	const timeout, writes = 4, 400
	for _, diskless := range []string{"yes", "no"} {
		t.Run("diskless "+diskless, func(t *testing.T) {
			t.Parallel()
			redis := peers.StartRedisPrimary(t, "redis-server", "--repl-diskless-sync", diskless, "--repl-timeout", strconv.Itoa(timeout),
				"--client-output-buffer-limit", "replica 2mb 0 0", "--rdbcompression", "no")
			redis.Must("DEBUG", "POPULATE", "200", "key", "100000")
			conn, err := net.Dial("tcp", redis.Address)
			if err != nil {
				t.Fatal(err)
			}
			target, progress, ended := &slowLoader{dir: t.TempDir(), let: make(chan struct{})}, new(psync.Progress), make(chan error)
			ctx, cancel := context.WithCancel(t.Context())
			options := psync.Options{
				WriteTimeout: time.Minute, SpoolDir: t.TempDir(), SpoolBytes: func() int64 { return 1 << 30 }, Progress: progress, Report: func(psync.Phase) {},
			}
			go func() { ended <- psync.Follow(ctx, conn, conn, target, options) }()
			harness.Eventually(t, "the snapshot is sent", func() bool { return strings.Contains(redis.Info("slave0"), "state=online") })
			began, value := time.Now(), strings.Repeat("v", 100_000)
			for range writes {
				received := progress.Received.Load()
				redis.Must("APPEND", "log", value)
				harness.Eventually(t, "the command is spooled", func() bool { return progress.Received.Load() > received+int64(len(value)) })
			}
			time.Sleep(time.Until(began.Add((timeout + 2) * time.Second)))
			close(target.let)
			redis.AwaitFollower()
			cancel()
			if err := <-ended; target.commands.Load() != writes {
				t.Errorf("%d commands were applied: %v", target.commands.Load(), err)
			}
		})
	}
}

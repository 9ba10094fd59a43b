package migration

import (
	"bufio"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cairn/conf"
	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

// capture is a tool that has sent SYNC, and has read past the snapshot.
type capture struct {
	t      *testing.T
	socket net.Conn
	in     *bufio.Reader
}

func startCapture(t *testing.T, address string) *capture {
	t.Helper()
	socket := harness.OrFail(net.Dial("tcp", address))(t)
	t.Cleanup(func() { _ = socket.Close() })
	harness.OrFail(io.WriteString(socket, "SYNC\r\n"))(t)
	c, header := &capture{t, socket, bufio.NewReader(socket)}, ""
	for header == "" {
		header = strings.TrimSpace(harness.OrFail(c.in.ReadString('\n'))(t))
	}
	harness.OrFail(c.in.Discard(harness.OrFail(strconv.Atoi(header[1:]))(t)))(t)
	return c
}

// next returns the next commands, joined by " | ".
func (c *capture) next(count int, patience time.Duration) string {
	var commands []string
	_ = c.socket.SetReadDeadline(time.Now().Add(patience))
	for len(commands) < count {
		command, err := harness.ReadReply(c.in)
		if err != nil {
			break
		}
		if text := strings.Join(command.Texts(), " "); text != "PING" {
			commands = append(commands, text)
		}
	}
	return strings.Join(commands, " | ")
}

func (c *capture) expect(want string) {
	c.t.Helper()
	if got := c.next(strings.Count(want, "|")+1, time.Minute); got != want {
		c.t.Fatalf("the stream has %.300q, want %.300q", got, want)
	}
}

func TestTheStreamLeavesNothingToChanceOrClocks(t *testing.T) {
	t.Parallel()
	var clock atomic.Int64
	clock.Store(5000)
	cairn := peers.StartPeer(t, func(o *server.Options) {
		o.Now = func() time.Time { return time.UnixMilli(clock.Load()) }
		o.Config.Renames = []conf.Rename{{From: "INCR", To: "secret"}}
	})
	stream := startCapture(t, cairn.TCPAddress)
	for _, step := range [][2]string{
		{"GET k | DEL k | SET k v EX 10 NX GET", "SELECT 0 | SET k v PXAT 15000"},
		{"SET k v NX | EXPIRE k 20 | GETEX k PERSIST | EXPIRE k -1", "PEXPIREAT k 25000 | PERSIST k | DEL k"},
		{"INCRBYFLOAT n 0.5", "SET n 0.5 KEEPTTL"},
		{"SET n 1 KEEPTTL | CONFIG SET lazyfree-lazy-expire yes | INCREX n PXAT 1", "SET n 1 KEEPTTL | UNLINK n"},
		{"CONFIG SET lazyfree-lazy-expire no | SET n 1 KEEPTTL", "SET n 1 KEEPTTL"},
		{"SADD s only | SPOP s", "SADD s only | SREM s only"},
		{"RPUSH l a b | BLPOP none l 0 | LMPOP 1 l RIGHT COUNT 5", "RPUSH l a b | LPOP l | RPOP l 1"},
		{"MULTI | SET a 1 | LPUSH a fails | SELECT 2 | secret b | SELECT 0 | EXEC", "MULTI | SET a 1 | SELECT 2 | incr b | EXEC"},
		{"EVAL redis.call('SET','t',redis.call('DBSIZE')) 0", "SELECT 0 | SET t 2"},
		{"HSET h f 1 g 2 | HEXPIRE h 1 FIELDS 2 f none", "HSET h f 1 g 2 | HPEXPIREAT h 6000 FIELDS 1 f"},
		{"XGROUP CREATE x g 0 MKSTREAM | XADD x * f v", "XGROUP CREATE x g 0-0 MKSTREAM ENTRIESREAD -1 | XADD x 5000-0 f v"},
		{"XREADGROUP GROUP g c STREAMS x >",
			"MULTI | XCLAIM x g c 0 5000-0 TIME 5000 RETRYCOUNT 1 FORCE JUSTID | XGROUP SETID x g 5000-0 ENTRIESREAD 1 | EXEC"},
		{"PUBLISH news hello | PSETEX brief 2000 v", "PUBLISH news hello | SET brief v PXAT 7000"},
	} {
		for command := range strings.SplitSeq(step[0], " | ") {
			cairn.Do(strings.Fields(command)...)
		}
		stream.expect(step[1])
	}
	clock.Store(6001)
	stream.expect("HDEL h f")
	clock.Store(7001)
	stream.expect("DEL brief")

	_ = stream.socket.Close()
	harness.AwaitInfo(t, cairn.Client, "redis_feed_replid", "") // It cannot resume, so nothing is kept for it.
}

func TestTheStreamCarriesOnlyWhatInSyncReplicasHold(t *testing.T) {
	t.Parallel()
	primary, replica, link := peers.StartPair(t, func(o *server.Options) { o.Config.Replication.AckTimeout = time.Hour })
	harness.RequireError(t, replica.Do("PSYNC", "?", "-1"), "NOMASTERLINK cairn feeds Redis's replicas only as a primary")
	stream := startCapture(t, primary.TCPAddress)
	link.Cut(harness.ToServer)
	primary.Send("SET", "k", "v")
	harness.Eventually(t, "the write is made", func() bool { return harness.InfoNumber(replica.Client, "slave_repl_offset") > 0 })
	if got := stream.next(1, 200*time.Millisecond); got != "" {
		t.Fatalf("the stream has %q, of which no client has heard", got)
	}
	link.Heal()
	stream.expect("SELECT 0 | SET k v")
}

func TestARedisReplicaHoldsUpNoWriteAndResumesFromDisk(t *testing.T) {
	t.Parallel()
	cairn := peers.StartPeer(t, func(o *server.Options) { o.Config.MaxMemory = 32 << 20 })
	redis, way := peers.StartRedisPrimary(t, "redis-server"), harness.StartProxy(t, cairn.TCPAddress)
	cairn.Must("SET", "before", "the snapshot")
	cairn.Send("WAIT", "1", "0")
	peers.Follow(redis.Client, way.Address)
	harness.ExpectNext(t, cairn.Client, "1")
	redis.Expect(`"the snapshot"`, "GET", "before")
	cairn.Expect("1", "WAIT", "0", "0")
	for field, want := range map[string]string{"connected_slaves": "0", "in_sync_replicas": "0", "connected_redis_replicas": "1"} {
		harness.ExpectInfo(t, cairn.Client, field, want)
	}

	if err := syscall.Kill(redis.PID(), syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	cairn.Must("SELECT", "3")
	for i := range 40 {
		cairn.Must("SET", "long", workload.Noise(i, 1<<20))
	}
	cairn.Must("EVAL", "for i = 1, 20000 do redis.call('ZADD', 'z', i, redis.sha1hex(i)) end", "0")
	cairn.Must("ZUNIONSTORE", "sum", "2", "z", "z")
	cairn.Expect("0", "WAIT", "1", "10")
	way.Reset()
	if err := syscall.Kill(redis.PID(), syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	awaitSameData(t, cairn.Client, redis.Client)
	harness.ExpectInfo(t, cairn.Client, "sync_full", "1")

	cairn.Must("SET", "last", "write")
	cairn.Stop()
	redis.Expect(`"write"`, "GET", "last")
}

// TestThereAndBackUnderLoad moves from Redis to cairn and back, while a client goes on counting wherever it may.
func TestThereAndBackUnderLoad(t *testing.T) {
	for _, program := range []string{"redis-server", "valkey-server"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			redis, cairn := peers.StartRedisPrimary(t, program), peers.StartPeer(t)
			var acknowledged atomic.Int64
			writers := []*harness.Client{harness.Connect(t, redis.Address), cairn.Connect()}
			stop := workload.KeepBusy(t, func(stop *atomic.Bool) {
				for at := 0; !stop.Load(); {
					const write = "redis.call('XADD', 'log', '*', 'n', 1) redis.call('SADD', 's', ARGV[1], 'x') redis.call('SPOP', 's') return redis.call('INCR', 'n')"
					if reply := writers[at].Do("EVAL", write, "0", strconv.FormatInt(acknowledged.Load(), 10)); reply.IsError() {
						at = 1 - at
					} else if want := acknowledged.Add(1); reply.Int() != want {
						t.Errorf("write %d counts %s", want, reply)
						return
					}
				}
			})
			awaitWrites := func() {
				goal := acknowledged.Load() + 200
				harness.Eventually(t, "the client writes", func() bool { return acknowledged.Load() > goal || t.Failed() })
			}
			peers.Follow(cairn.Client, redis.Address)
			cairn.Must("CONFIG", "SET", "replica-priority", "0")
			redis.AwaitFollower()
			awaitWrites()

			redis.Must("FAILOVER")
			harness.AwaitInfo(t, redis.Client, "master_link_status", "up")
			harness.ExpectInfo(t, cairn.Client, "role", "master")
			harness.ExpectInfo(t, cairn.Client, "sync_full", "0")
			awaitWrites()

			cairn.Must("CLIENT", "PAUSE", "600000", "WRITE")
			cairn.Expect("1", "WAIT", "1", "0")
			redis.Must("REPLICAOF", "NO", "ONE")
			peers.Follow(cairn.Client, redis.Address)
			cairn.Must("CLIENT", "UNPAUSE")
			awaitWrites()
			stop()
			redis.AwaitFollower()
			if got, want := readPortably(cairn.Client), readPortably(redis.Client); len(want) != 3 || got["0 log"] != want["0 log"] || got["0 s"] != want["0 s"] {
				t.Errorf("cairn has %.500q, and Redis %.500q", got, want)
			}
			redis.Expect(strconv.FormatInt(acknowledged.Load(), 10), "XLEN", "log")
		})
	}
}

func TestARedisReplicaIsNotSentWhatItCannotHold(t *testing.T) {
	t.Parallel()
	cairn, redis := peers.StartPeer(t), peers.StartRedisPrimary(t, "redis-server")
	cairn.Must("SET", "k", "old")
	peers.Follow(redis.Client, cairn.TCPAddress)
	awaitSameData(t, cairn.Client, redis.Client)
	cairn.Must("CONFIG", "SET", "repl-timeout", "2")
	cairn.Must("EVAL", "redis.call('SET', 'k', 'new') redis.call('BF.ADD', 'filter', 'x')", "0")
	harness.Eventually(t, "Redis is told why", func() bool { return strings.Contains(harness.FileText(t, redis.LogPath), `the key "filter"`) })
	redis.Expect(`"old"`, "GET", "k")
	cairn.Must("CONFIG", "SET", "repl-timeout", "60")
	cairn.Must("DEL", "filter")
	awaitSameData(t, cairn.Client, redis.Client)
}

func TestAnEmptyCairnDoesNotEraseARedisReplica(t *testing.T) {
	t.Parallel()
	cairn, empty, redis := peers.StartPeer(t), peers.StartPeer(t), peers.StartRedisPrimary(t, "redis-server")
	cairn.Must("SET", "k", "the last copy")
	peers.Follow(redis.Client, cairn.TCPAddress)
	awaitSameData(t, cairn.Client, redis.Client)
	empty.Must("CONFIG", "SET", "repl-timeout", "2")
	peers.Follow(redis.Client, empty.TCPAddress)
	harness.Eventually(t, "Redis is told why", func() bool { return strings.Contains(harness.FileText(t, redis.LogPath), "REPLICAOF NO ONE") })
	redis.Expect(`"the last copy"`, "GET", "k")
	empty.Must("CONFIG", "SET", "repl-timeout", "60")
	redis.Must("REPLICAOF", "NO", "ONE")
	peers.Follow(redis.Client, empty.TCPAddress)
	awaitSameData(t, empty.Client, redis.Client)
}

func TestRedisCLIShowsTheStream(t *testing.T) {
	t.Parallel()
	e := harness.StartEmbedded(t)
	c, cli := e.Connect(), exec.CommandContext(t.Context(), harness.Tool(t, "redis-cli"), "-s", e.Address(), "--replica")
	output := harness.OrFail(cli.StdoutPipe())(t)
	if err := cli.Start(); err != nil {
		t.Fatal(err)
	}
	peers.AwaitFollowerInfo(t, c, "redis_replica0", "state=online")
	c.Must("INCRBYFLOAT", "n", "1.5")
	e.Stop()
	harness.RequireMatch(t, `"SET","n","1.5","KEEPTTL"`, string(harness.OrFail(io.ReadAll(output))(t)))
	_ = cli.Wait() // It fails when the link ends.
}

func TestRedisCLIBacksUpACluster(t *testing.T) {
	t.Parallel()
	node, dir := harness.StartCluster(t, harness.Cairn(t), 1, 0).Nodes[0], t.TempDir()
	node.Must("SET", "k", "v")
	if output, err := exec.Command(harness.Tool(t, "redis-cli"), "--cluster", "backup", "127.0.0.1:"+node.Port(), dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	saved := harness.OrFail(filepath.Glob(filepath.Join(dir, "*.rdb")))(t)
	harness.StartIn(t, harness.DirectoryWith(t, map[string]string{"dump.rdb": harness.FileText(t, saved[0])})).Expect(`"v"`, "GET", "k")
}

package tests

import (
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
)

const lastChoice = "2147483647"

// peer is an embedded server that also listens on loopback.
type peer struct {
	*harness.Embedded
	*harness.Client
	t       *testing.T
	address string
}

func startPeer(t *testing.T, adjust ...func(*server.Options)) *peer {
	t.Helper()
	port := freePort(t)
	p := &peer{t: t, address: "127.0.0.1:" + port}
	p.Embedded = harness.StartEmbedded(t, append([]func(*server.Options){func(o *server.Options) {
		o.Config.Bind = []string{"127.0.0.1"}
		o.Config.Port, _ = strconv.Atoi(port)
		o.Config.Replication.AckTimeout = time.Minute // A busy machine must not drop a replica.
	}}, adjust...)...)
	p.Client = p.Connect()
	return p
}

func (p *peer) restart() {
	p.t.Helper()
	p.Restart()
	p.Client = p.Connect()
}

func follow(replica *harness.Client, address string) {
	host, port, _ := net.SplitHostPort(address)
	replica.Must("REPLICAOF", host, port)
}

func expectInfo(t *testing.T, c *harness.Client, field, want string) {
	t.Helper()
	if got := c.Info(field); got != want {
		t.Fatalf("%s is %q, want %q", field, got, want)
	}
}

// startPair returns a primary and its in-sync replica, which follows it through the proxy.
func startPair(t *testing.T, adjust ...func(*server.Options)) (primary, replica *peer, link *harness.Proxy) {
	t.Helper()
	primary, replica = startPeer(t, adjust...), startPeer(t, adjust...)
	link = harness.StartProxy(t, primary.address)
	follow(replica.Client, link.Address)
	replica.Options.Config = replica.Options.Config.WithPrimary(link.Address)
	awaitInfo(t, replica.Client, "slave_priority", "100")
	return primary, replica, link
}

// awaitEqual waits until the replica's log is the primary's, and the databases read the same.
func awaitEqual(t *testing.T, primary, replica *harness.Client, databases int) {
	t.Helper()
	harness.Eventually(t, "the replica has caught up", func() bool {
		return replica.Info("master_link_status") == "up" && replica.Info("master_repl_offset") == primary.Info("master_repl_offset")
	})
	for db := databases - 1; db >= 0; db-- {
		primary.Must("SELECT", strconv.Itoa(db))
		replica.Must("SELECT", strconv.Itoa(db))
		if difference := describeDifference(readDatabase(replica), readDatabase(primary)); difference != "" {
			t.Fatalf("database %d: %s", db, difference)
		}
	}
}

func TestAReplicaEndsEqualToItsPrimary(t *testing.T) {
	t.Parallel()
	now := time.Now()
	tiny := func(o *server.Options) {
		o.Config.MaxMemory, o.Config.RelaxedSync, o.Now = harness.TinyMemory, true, func() time.Time { return now }
	}
	primary, replica, distant := startPeer(t, tiny), startPeer(t, tiny), startPeer(t, tiny)
	load := newRandomLoad(t, rand.New(rand.NewPCG(*seed, 7)))
	writer := primary.Connect()
	write := func() {
		for range *commandCount / 20 {
			if args := load.next(); commandName(args) != "quit" {
				writer.Do(args...)
			}
		}
	}
	write()
	follow(replica.Client, primary.address)
	follow(distant.Client, replica.address)
	write()
	awaitEqual(t, primary.Client, replica.Client, 16)
	awaitEqual(t, primary.Client, distant.Client, 16)
	replica.Options.Config = replica.Options.Config.WithPrimary(primary.address)
	replica.restart()
	write()
	awaitEqual(t, primary.Client, distant.Client, 16)
	expectInfo(t, primary.Client, "sync_full", "1")
	expectInfo(t, replica.Client, "sync_full", "0")
	primary.Must("CONFIG", "RESETSTAT")
	expectInfo(t, primary.Client, "sync_full", "0")
}

func TestAReplicaRefusesWritesAndWritesNothingItself(t *testing.T) {
	t.Parallel()
	const readOnly = "-READONLY You can't write against a read only replica."
	primary, replica, link := startPair(t, func(o *server.Options) { o.Config.MaxMemory = harness.TinyMemory })
	for _, name := range []string{"a", "b"} {
		args := []string{"SADD", name}
		for i := range 6000 {
			args = append(args, strings.Repeat(name, 100)+strconv.Itoa(i))
		}
		primary.Must(args...)
	}
	primary.Must("PFADD", "hll", "x")
	primary.Must("HSET", "h", "kept", "1")
	primary.Must("HSETEX", "h", "PX", "1500", "FIELDS", "1", "brief", "1")
	primary.Must("SET", "brief", "v", "PX", "1500")
	link.Cut(harness.BothWays)
	defer link.Heal()
	offset := replica.Info("master_repl_offset")

	replica.Expect(readOnly, "SET", "k", "v")
	requireMatch(t, "^"+readOnly+" script", replica.Do("EVAL", "return redis.call('set','k','v')", "0").String())
	replica.Expect(readOnly, "EVAL", "#!lua\nreturn 1", "0")
	replica.Expect("6000", "EVAL", "return redis.call('scard','a')", "0")
	replica.Expect("1", "PFCOUNT", "hll")
	replica.Expect("0", "PUBLISH", "channel", "local")
	for _, args := range [][]string{{"SUNION", "a", "b"}, {"ZUNION", "2", "a", "b"}} {
		if members := replica.Must(args...).Sorted(1).String(); members != primary.Must(args...).Sorted(1).String() || len(members) < 1_200_000 {
			t.Errorf("%s differs on the replica, or is short", args[0])
		}
	}
	harness.Eventually(t, "the key is hidden", func() bool { return replica.Must("EXISTS", "brief").Int() == 0 })
	replica.Expect(`["kept"]`, "HKEYS", "h")
	replica.Expect("5", "DBSIZE")
	expectInfo(t, replica.Client, "master_repl_offset", offset)

	replica.Must("CONFIG", "SET", "replica-serve-stale-data", "no")
	replica.Expect("1", "CLIENT", "KILL", "TYPE", "master")
	awaitInfo(t, replica.Client, "master_link_status", "down")
	requireMatch(t, "^-MASTERDOWN ", replica.Do("GET", "k").String())
	link.Heal()
	harness.Eventually(t, "the primary's deletion has come", func() bool { return replica.Do("DBSIZE").String() == "4" })
}

func TestAReplicasClientsHearOfChanges(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startPair(t)
	replica.Must("CONFIG", "SET", "notify-keyspace-events", "El")
	subscriber, reader, tracker := replica.Connect(), replica.Connect(), replica.Connect()
	subscriber.Must("PSUBSCRIBE", "*")
	reader.Send("XREAD", "BLOCK", "0", "STREAMS", "s", "$")
	awaitInfo(t, replica.Client, "blocked_clients", "1")
	tracker.Must("HELLO", "3")
	tracker.Must("CLIENT", "TRACKING", "ON")
	tracker.Must("GET", "k")
	replica.Must("WATCH", "k")

	primary.Must("FUNCTION", "LOAD", "#!lua name=l\nredis.register_function{function_name='f', callback=function() return 7 end, flags={'no-writes'}}")
	primary.Must("SET", "k", "v")
	primary.Must("XADD", "s", "1-1", "f", "v")
	primary.Must("RPUSH", "l", "x")
	primary.Must("LPOP", "l")
	primary.Must("PUBLISH", "news", "text")

	for _, want := range []string{":rpush.*l", ":lpop.*l", "news.*text"} {
		requireMatch(t, want, subscriber.Receive().String())
	}
	requireMatch(t, "1-1", reader.Receive().String())
	requireMatch(t, "invalidate.*k", tracker.Receive().String())
	replica.Must("MULTI")
	if reply := replica.Must("EXEC"); !reply.Null {
		t.Errorf("EXEC gave %s after the watched key changed", reply)
	}
	replica.Expect("7", "FCALL", "f", "0")
}

func TestAReplicaNotifiesAsItsPrimaryDoes(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startPair(t)
	var subscribers []*harness.Client
	for _, p := range []*peer{primary, replica} {
		p.Must("CONFIG", "SET", "notify-keyspace-events", "KEAnocSTIV")
		subscriber := p.Connect()
		subscriber.Must("PSUBSCRIBE", "*")
		subscribers = append(subscribers, subscriber)
	}
	for command := range strings.SplitSeq("SET k 1,SET k 2,HSET h a 1 b 2,HEXPIRE h 100 FIELDS 1 a,HDEL h a,RENAME h k,HDEL k b,"+
		"MULTI,SET brief 1,DEL brief,RPUSH brief x,SET brief 2,DEL brief,EXEC,PUBLISH end end", ",") {
		primary.Must(strings.Fields(command)...)
	}
	var heard [2]string
	for i, subscriber := range subscribers {
		for !strings.Contains(heard[i], `"end"`) {
			heard[i] += subscriber.Receive().String() + "\n"
		}
	}
	requireMatch(t, "(?s)overwritten.*subkeyspaceitem.*type_changed", heard[0])
	if heard[1] != heard[0] {
		t.Errorf("the replica sent\n%s\nand the primary\n%s", heard[1], heard[0])
	}
}

// expectNoReplyYet requires that no reply has come a moment later.
func expectNoReplyYet(t *testing.T, c *harness.Client) {
	t.Helper()
	_ = c.Conn.SetReadDeadline(time.Now().Add(150 * time.Millisecond))
	if n, err := c.Conn.Read(make([]byte, 1)); n > 0 || !os.IsTimeout(err) {
		t.Fatalf("a reply came too early, or the connection ended: %v", err)
	}
}

func TestRepliesWaitForAnInSyncReplicaUntilItIsDropped(t *testing.T) {
	t.Parallel()
	primary, replica, link := startPair(t)
	writer, reader := primary.Connect(), primary.Connect()
	link.Cut(harness.ToServer)
	writer.Send("SET", "k", "v")
	harness.Eventually(t, "the replica has the write", func() bool { return replica.Must("GET", "k").Text == "v" })
	reader.Send("GET", "k")
	expectNoReplyYet(t, writer)
	expectNoReplyYet(t, reader)
	primary.Expect("0", "PUBLISH", "channel", "does not wait")

	primary.Must("CONFIG", "SET", "replica-ack-timeout", "250")
	requireMatch(t, "OK", writer.Receive().String())
	requireMatch(t, "v", reader.Receive().String())
	expectInfo(t, primary.Client, "in_sync_replicas", "0")
	awaitInfo(t, replica.Client, "slave_priority", "0")
	writer.Expect("0", "WAIT", "1", "50")
	writer.Send("WAIT", "1", "0")
	link.Heal()
	requireMatch(t, "^1$", writer.Receive().String())
	writer.Expect("[1, 1]", "WAITAOF", "1", "1", "0")
	primary.Must("CONFIG", "SET", "replica-ack-timeout", "60000")
	awaitInfo(t, replica.Client, "slave_priority", "100")
	requireMatch(t, `^\["master", \d+, \[\["127.0.0.1", "\d+", "\d+"\]\]\]$`, primary.Must("ROLE").String())
	requireMatch(t, `^\["slave", "127.0.0.1", \d+, "connected", \d+\]$`, replica.Must("ROLE").String())

	replica.Must("CONFIG", "SET", "replica-ack", "async")
	awaitInfo(t, primary.Client, "in_sync_replicas", "0")
	primary.Must("CONFIG", "SET", "min-replicas-to-write", "2")
	primary.Expect("-NOREPLICAS Not enough good replicas to write.", "SET", "k", "w")
	primary.Must("CONFIG", "SET", "min-replicas-to-write", "1")
	link.Cut(harness.BothWays)
	defer link.Heal()
	primary.Must("SET", "k", "w")
}

func TestUnderSentinelAPrimaryDoesNotGoOnAlone(t *testing.T) {
	t.Parallel()
	const refused = "-NOREPLICAS Not enough good replicas to write."
	primary, replica, link := startPair(t)
	primary.Must("SET", "old", "v")
	primary.Must("PUBLISH", "__sentinel__:hello", "x")
	link.Cut(harness.BothWays)
	writer := primary.Connect()
	writer.Send("SET", "k", "v")
	expectNoReplyYet(t, writer)
	primary.Must("CONFIG", "SET", "replica-ack-timeout", "250")
	if reply, err := writer.Conn.Receive(); err == nil {
		t.Fatalf("a write that no replica has was answered with %s", reply)
	}
	primary.Expect(refused, "SET", "k", "v")
	primary.Expect("0", "PUBLISH", "__sentinel__:hello", "x")
	expectInfo(t, replica.Client, "slave_priority", "100")

	link.Reset()
	primary.restart()
	primary.Expect(refused, "SET", "k", "v")
	replica.restart()
	expectInfo(t, replica.Client, "slave_priority", lastChoice)
	link.Heal()
	harness.Eventually(t, "writes go on", func() bool { return !primary.Do("SET", "k", "w").IsError() })
	expectInfo(t, primary.Client, "sync_full", "0")

	replica.Stop()
	primary.Must("CONFIG", "SET", "replica-ack-timeout", "250", "min-replicas-to-write", "0")
	harness.Eventually(t, "it goes on alone", func() bool { return !primary.Do("SET", "k", "x").IsError() })
}

func TestAReplicaThatMayHaveBeenDroppedIsSentinelsLastChoice(t *testing.T) {
	t.Parallel()
	primary, cutOff, link := startPair(t)
	cutOff.Must("CONFIG", "SET", "replica-ack-timeout", "250")
	near := startPeer(t)
	follow(near.Client, primary.address)
	awaitInfo(t, near.Client, "slave_priority", "100")
	cutOff.Must("CONFIG", "SET", "replica-priority", "1")
	link.Cut(harness.BothWays)
	primary.Must("CONFIG", "SET", "replica-ack-timeout", "250")
	primary.Must("SET", "k", "v")
	primary.Must("CONFIG", "SET", "replica-ack-timeout", "60000")
	awaitInfo(t, near.Client, "slave_priority", "100")
	primary.Stop()
	awaitInfo(t, cutOff.Client, "slave_priority", lastChoice)
	expectInfo(t, near.Client, "slave_priority", "100")
}

func TestUnderSentinelAPrimaryStopsWhenAReplicaIsPromoted(t *testing.T) {
	t.Parallel()
	primary, promoted, _ := startPair(t)
	other := startPeer(t)
	follow(other.Client, primary.address)
	awaitInfo(t, primary.Client, "in_sync_replicas", "2")
	primary.Must("PUBLISH", "__sentinel__:hello", "x")
	promoted.Must("REPLICAOF", "NO", "ONE")
	awaitInfo(t, primary.Client, "connected_slaves", "1")
	primary.Expect("-NOREPLICAS Not enough good replicas to write.", "SET", "k", "v")
	follow(promoted.Client, primary.address)
	harness.Eventually(t, "writes go on", func() bool { return !primary.Do("SET", "k", "w").IsError() })
	expectInfo(t, primary.Client, "sync_full", "2")
}

func TestAnOldPrimaryRejoinsAndKeepsItsTail(t *testing.T) {
	t.Parallel()
	old, successor, link := startPair(t)
	old.Must("SET", "shared", "1")
	link.Cut(harness.BothWays)
	writer, blocked := old.Connect(), old.Connect()
	blocked.Send("BLPOP", "list", "0")
	awaitInfo(t, old.Client, "blocked_clients", "1")
	offset := old.Info("master_repl_offset")
	writer.Send("SET", "lost", strings.Repeat("never acknowledged ", 10000))
	harness.Eventually(t, "the write has run", func() bool { return old.Info("master_repl_offset") != offset })
	successor.Must("REPLICAOF", "NO", "ONE")
	successor.Must("SET", "new", "1")

	way := harness.StartProxy(t, successor.address)
	way.Cut(harness.BothWays)
	follow(old.Client, way.Address)
	if reply, err := writer.Conn.Receive(); err == nil {
		t.Fatalf("a write that the successor lacks was answered with %s", reply)
	}
	if reply, err := blocked.Conn.Receive(); err == nil {
		requireMatch(t, "^-UNBLOCKED ", reply.String())
	}
	tracker := old.Connect()
	tracker.Must("HELLO", "3")
	tracker.Must("CLIENT", "TRACKING", "ON")
	tracker.Must("GET", "lost")
	way.Heal()
	requireMatch(t, "invalidate", tracker.Receive().String())
	awaitEqual(t, successor.Client, old.Connect(), 1)
	tails, _ := filepath.Glob(filepath.Join(old.Options.Config.Dir, storage.Folder, "diverged-*.log"))
	if len(tails) != 1 {
		t.Fatalf("the tail is in %v", tails)
	}
	if tail, err := os.ReadFile(tails[0]); err != nil || !strings.Contains(string(tail), "never acknowledged") || strings.Contains(string(tail), "shared") {
		t.Errorf("the file holds %.80q: %v", tail, err)
	}
}

func TestCopiesOfOneFolderAreToldApart(t *testing.T) {
	t.Parallel()
	original, copied := startPeer(t), startPeer(t)
	original.Must("SET", "k", strings.Repeat("0", 2000))
	original.Stop()
	copied.Stop()
	folder := func(p *peer) string { return filepath.Join(p.Options.Config.Dir, storage.Folder) }
	if err := os.RemoveAll(folder(copied)); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(folder(copied), os.DirFS(folder(original))); err != nil {
		t.Fatal(err)
	}
	original.restart()
	copied.restart()
	original.Must("SET", "k", "1")
	copied.Must("SET", "k", "2")
	follow(copied.Client, original.address)
	awaitEqual(t, original.Client, copied.Client, 1)
	expectInfo(t, original.Client, "sync_full", "1")
}

func TestReplicasKeepTheirDataFromAPrimaryThatLostIt(t *testing.T) {
	t.Parallel()
	primary, replica, _ := startPair(t)
	chained := startPeer(t)
	follow(chained.Client, replica.address)
	primary.Must("SET", "old", "1")
	awaitEqual(t, primary.Client, chained.Client, 1)
	primary.Stop()
	if err := os.RemoveAll(filepath.Join(primary.Options.Config.Dir, storage.Folder)); err != nil {
		t.Fatal(err)
	}
	primary.restart()
	primary.Must("SET", "new", "1")
	awaitInfo(t, replica.Client, "master_sync_refused", "1")
	primary.Expect("+PONG", "PING")

	replica.Must("PUBLISH", "__sentinel__:hello", "x")
	harness.Eventually(t, "the primary steps aside", func() bool { return primary.Do("PING").IsError() })
	requireMatch(t, "^-NOREPLICAS ", primary.Do("SET", "new", "2").String())
	replica.restart()
	awaitInfo(t, replica.Client, "master_sync_refused", "1")
	replica.Expect(`["old"]`, "KEYS", "*")
	expectInfo(t, replica.Client, "slave_priority", lastChoice)
	expectInfo(t, primary.Client, "sync_full", "0")

	follow(replica.Client, replica.Options.Config.Replication.PrimaryAddress())
	awaitEqual(t, primary.Client, replica.Client, 1)
	primary.Expect("+PONG", "PING")
	primary.Must("SET", "new", "3")
	awaitEqual(t, primary.Client, chained.Client, 1)
	chained.Expect(`["new"]`, "KEYS", "*")
}

func TestAReplicaKeepsItsDataUntilAFullSyncIsWhole(t *testing.T) {
	t.Parallel()
	primary, replica, link := startPair(t, func(o *server.Options) {
		o.Config.MaxMemory, o.Config.ReplBacklogSize = harness.TinyMemory, 1
	})
	primary.Must("SET", "old", "1")
	replica.Stop()
	primary.Must("CONFIG", "SET", "replica-ack", "async")
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, 100_000)
	fill := func() {
		for i := range 30 {
			_, _ = random.Read(value)
			primary.Must("SET", strconv.Itoa(i), string(value))
		}
	}
	fill()
	link.CutAfter(harness.ToClient, 1<<20)
	replica.restart()
	awaitInfo(t, replica.Client, "master_sync_in_progress", "1")
	expectInfo(t, replica.Client, "slave_priority", "0")
	replica.Must("REPLICAOF", "NO", "ONE")
	replica.Expect(`["old"]`, "KEYS", "*")

	link.Reset()
	link.Heal()
	link.CutAfter(harness.ToClient, 1<<20)
	follow(replica.Client, link.Address)
	awaitInfo(t, replica.Client, "master_sync_in_progress", "1")
	fill() // Far more than the backlog, which the primary keeps all the same.
	link.Heal()
	awaitEqual(t, primary.Client, replica.Client, 1)
	expectInfo(t, primary.Client, "sync_full", "3")
}

func TestFailoverChangesPlacesWithoutAFullSync(t *testing.T) {
	t.Parallel()
	primary, replica, link := startPair(t)
	_, port, _ := net.SplitHostPort(replica.address)
	primary.Expect("-ERR No failover in progress.", "FAILOVER", "ABORT")
	primary.Expect("-ERR FAILOVER target HOST and PORT is not a replica.", "FAILOVER", "TO", "127.0.0.1", "1")
	replica.Expect("-ERR FAILOVER is not valid when server is a replica.", "FAILOVER")

	link.Cut(harness.ToClient)
	primary.Must("PUBLISH", "channel", "puts the replica behind")
	primary.Must("FAILOVER", "TIMEOUT", "50")
	awaitInfo(t, primary.Client, "master_failover_state", "no-failover")
	primary.Must("FAILOVER")
	primary.Expect("-ERR FAILOVER already in progress.", "FAILOVER")
	primary.Must("FAILOVER", "ABORT")
	expectInfo(t, primary.Client, "role", "master")

	primary.Must("FAILOVER", "TO", "127.0.0.1", port)
	writer := primary.Connect()
	writer.Send("SET", "k", "v")
	expectNoReplyYet(t, writer)
	expectInfo(t, primary.Client, "master_failover_state", "waiting-for-sync")
	link.Heal()
	requireMatch(t, "^-READONLY ", writer.Receive().String())
	replica.Must("SET", "k", "w")
	awaitEqual(t, replica.Client, primary.Client, 1)
	expectInfo(t, replica.Client, "sync_full", "0")
	replica.Expect(`["replicaof", ""]`, "CONFIG", "GET", "replicaof")
	primary.Expect(`["replicaof", "127.0.0.1 `+port+`"]`, "CONFIG", "GET", "replicaof")
}

func TestReplicaOfIsRewrittenAndObeyedAtTheStart(t *testing.T) {
	t.Parallel()
	primary, dir := startPeer(t), harness.TempDir(t)
	primary.Must("SET", "k", "v")
	host, port, _ := net.SplitHostPort(primary.address)
	file := filepath.Join(dir, "cairn.conf")
	writeFile(t, file, "")
	process := startBinary(t, dir, file)
	c := harness.Connect(t, process.Address)
	c.Expect("-ERR Invalid master port", "SLAVEOF", host, "65536")
	c.Must("CONFIG", "SET", "min-replicas-to-write", "0")
	for _, args := range [][]string{{"MULTI"}, {"SLAVEOF", host, port}, {"CONFIG", "REWRITE"}, {"CLIENT", "KILL", "TYPE", "normal"}} {
		c.Must(args...)
	}
	c.Expect("[+OK, +OK, 0]", "EXEC")
	c.Expect("+OK Already connected to specified master", "SLAVEOF", host, port)
	process.Kill()
	text, _ := os.ReadFile(file)
	requireMatch(t, "(?m)^replicaof 127.0.0.1 "+port+"$", string(text))
	requireMatch(t, "(?m)^min-replicas-to-write 0$", string(text))

	for _, args := range [][]string{{file}, {"--replicaof", host, port}, {"--replicaof", host + " " + port}} {
		process = startBinary(t, dir, args...)
		awaitEqual(t, primary.Client, harness.Connect(t, process.Address), 1)
		process.Kill()
	}
	checkDir(t, dir)
}

func TestAReplicaLogsInOverTLS(t *testing.T) {
	t.Parallel()
	primary := startTLS(t)
	primary.admin.Must("ACL", "SETUSER", "copier", "on", ">secret", "+@all", "-@dangerous")
	primary.admin.Must("SET", "k", "v")
	stranger := issue(t, "another authority", nil)
	replica := startPeer(t, func(o *server.Options) {
		o.Config.TLS.CertFile, o.Config.TLS.KeyFile, o.Config.TLS.CACertFile = primary.own.certFile, primary.own.keyFile, stranger.certFile
	})
	replica.Must("CONFIG", "SET", "tls-replication", "yes", "masteruser", "copier", "masterauth", "wrong")
	follow(replica.Client, "127.0.0.1:"+primary.port)
	awaitError := func(text string) {
		harness.Eventually(t, "the link fails with "+text, func() bool { return strings.Contains(replica.Info("master_link_error"), text) })
	}
	awaitError("unknown authority")
	replica.Must("CONFIG", "SET", "tls-ca-cert-file", primary.authority.certFile)
	awaitError("WRONGPASS")
	replica.Must("CONFIG", "SET", "masterauth", "secret")
	awaitError("NOPERM")
	primary.admin.Must("ACL", "SETUSER", "copier", "-@all", "+cairn.follow")
	awaitEqual(t, primary.admin, replica.Client, 1)
	requireMatch(t, "flags=S ", primary.admin.Must("CLIENT", "LIST", "TYPE", "replica").Text)
	primary.admin.Expect("1", "CLIENT", "KILL", "TYPE", "replica")
	awaitInfo(t, primary.admin, "sync_partial_ok", "1")
}

func TestAReplicaRefusesAPrimaryThatDoesNotFit(t *testing.T) {
	t.Parallel()
	primary, replica := startPeer(t), startPeer(t, func(o *server.Options) { o.Config.Databases = 2 })
	replica.Must("SET", "own", "1")
	for address, cause := range map[string]string{primary.address: "16 databases", replica.address: "itself a replica"} {
		follow(replica.Client, address)
		harness.Eventually(t, cause, func() bool { return strings.Contains(replica.Info("master_link_error"), cause) })
	}
	replica.Expect(`"1"`, "GET", "own")
}

package replication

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
	"cairn/tests/peers"
	"cairn/tests/workload"
)

func TestAReplicaEndsEqualToItsPrimary(t *testing.T) {
	t.Parallel()
	now := time.Now()
	tiny := func(o *server.Options) {
		o.Config.MaxMemory, o.Config.RelaxedSync, o.Now = harness.TinyMemory, true, func() time.Time { return now }
	}
	primary, replica, distant := peers.StartPeer(t, tiny, harness.AllowDebug), peers.StartPeer(t, tiny), peers.StartPeer(t, tiny)
	load := workload.NewRandomLoad(t, rand.New(rand.NewPCG(*workload.Seed, 7)))
	writer := primary.Connect()
	harness.Loosen(writer)
	write := func() {
		for range *workload.CommandCount / 20 {
			if args := load.Next(); workload.CommandName(args) != "quit" {
				writer.Do(args...)
			}
		}
	}
	write()
	peers.Follow(replica.Client, primary.TCPAddress)
	peers.Follow(distant.Client, replica.TCPAddress)
	write()
	peers.AwaitEqual(t, primary.Client, replica.Client, 16)
	peers.AwaitEqual(t, primary.Client, distant.Client, 16)
	replica.Options.Config = replica.Options.Config.WithPrimary(primary.TCPAddress)
	replica.RestartAndConnect()
	write()
	workload.EditCollections(t, primary.Client, rand.New(rand.NewPCG(*workload.Seed, 8)))
	peers.AwaitEqual(t, primary.Client, distant.Client, 16)
	harness.RequireLoosened(t, harness.MemberWrites(distant.Client))
	harness.ExpectInfo(t, primary.Client, "sync_full", "1")
	harness.ExpectInfo(t, replica.Client, "sync_full", "0")
	primary.Must("CONFIG", "RESETSTAT")
	harness.ExpectInfo(t, primary.Client, "sync_full", "0")
}

func TestAReplicaRefusesWritesAndWritesNothingItself(t *testing.T) {
	t.Parallel()
	const readOnly = "-READONLY You can't write against a read only replica."
	primary, replica, link := peers.StartPair(t, func(o *server.Options) { o.Config.MaxMemory = harness.TinyMemory })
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
	harness.RequireMatch(t, "^"+readOnly+" script", replica.Do("EVAL", "return redis.call('set','k','v')", "0").String())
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
	harness.ExpectInfo(t, replica.Client, "master_repl_offset", offset)

	replica.Must("CONFIG", "SET", "replica-serve-stale-data", "no")
	replica.Expect("1", "CLIENT", "KILL", "TYPE", "master")
	harness.AwaitInfo(t, replica.Client, "master_link_status", "down")
	harness.RequireMatch(t, "^-MASTERDOWN ", replica.Do("GET", "k").String())
	link.Heal()
	harness.Eventually(t, "the primary's deletion has come", func() bool { return replica.Do("DBSIZE").String() == "4" })
}

func TestAReplicasClientsHearOfChanges(t *testing.T) {
	t.Parallel()
	primary, replica, _ := peers.StartPair(t)
	replica.Must("CONFIG", "SET", "notify-keyspace-events", "El")
	subscriber, reader, tracker := replica.Connect(), replica.Connect(), replica.Connect()
	subscriber.Must("PSUBSCRIBE", "*")
	reader.Send("XREAD", "BLOCK", "0", "STREAMS", "s", "$")
	harness.AwaitInfo(t, replica.Client, "blocked_clients", "1")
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
		harness.RequireMatch(t, want, subscriber.Receive().String())
	}
	harness.RequireMatch(t, "1-1", reader.Receive().String())
	harness.RequireMatch(t, "invalidate.*k", tracker.Receive().String())
	replica.Must("MULTI")
	if reply := replica.Must("EXEC"); !reply.Null {
		t.Errorf("EXEC gave %s after the watched key changed", reply)
	}
	replica.Expect("7", "FCALL", "f", "0")
}

func TestAReplicaNotifiesAsItsPrimaryDoes(t *testing.T) {
	t.Parallel()
	primary, replica, _ := peers.StartPair(t)
	var subscribers []*harness.Client
	for _, p := range []*peers.Peer{primary, replica} {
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
	harness.RequireMatch(t, "(?s)overwritten.*subkeyspaceitem.*type_changed", heard[0])
	if heard[1] != heard[0] {
		t.Errorf("the replica sent\n%s\nand the primary\n%s", heard[1], heard[0])
	}
}

func TestRepliesWaitForAnInSyncReplicaUntilItIsDropped(t *testing.T) {
	t.Parallel()
	primary, replica, link := peers.StartPair(t)
	writer, reader := primary.Connect(), primary.Connect()
	link.Cut(harness.ToServer)
	writer.Send("SET", "k", "v")
	harness.Eventually(t, "the replica has the write", func() bool { return replica.Must("GET", "k").Text == "v" })
	reader.Send("GET", "k")
	harness.ExpectNoReplyYet(t, writer)
	harness.ExpectNoReplyYet(t, reader)
	primary.Expect("0", "PUBLISH", "channel", "does not wait")

	primary.Must("CONFIG", "SET", "replica-ack-timeout", "250")
	harness.RequireMatch(t, "OK", writer.Receive().String())
	harness.RequireMatch(t, "v", reader.Receive().String())
	harness.ExpectInfo(t, primary.Client, "in_sync_replicas", "0")
	harness.AwaitInfo(t, replica.Client, "slave_priority", "0")
	writer.Expect("0", "WAIT", "1", "50")
	writer.Send("WAIT", "1", "0")
	link.Heal()
	harness.RequireMatch(t, "^1$", writer.Receive().String())
	writer.Expect("[1, 1]", "WAITAOF", "1", "1", "0")
	primary.Must("CONFIG", "SET", "replica-ack-timeout", "60000")
	harness.AwaitInfo(t, replica.Client, "slave_priority", "100")
	harness.RequireMatch(t, `^\["master", \d+, \[\["127.0.0.1", "\d+", "\d+"\]\]\]$`, primary.Must("ROLE").String())
	harness.RequireMatch(t, `^\["slave", "127.0.0.1", \d+, "connected", \d+\]$`, replica.Must("ROLE").String())

	replica.Must("CONFIG", "SET", "replica-ack", "async")
	harness.AwaitInfo(t, primary.Client, "in_sync_replicas", "0")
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
	primary, replica, link := peers.StartPair(t)
	primary.Must("SET", "old", "v")
	primary.Must("PUBLISH", "__sentinel__:hello", "x")
	link.Cut(harness.BothWays)
	writer := primary.Connect()
	writer.Send("SET", "k", "v")
	harness.ExpectNoReplyYet(t, writer)
	primary.Must("CONFIG", "SET", "replica-ack-timeout", "250")
	if reply, err := writer.Conn.Receive(); err == nil {
		t.Fatalf("a write that no replica has was answered with %s", reply)
	}
	primary.Expect(refused, "SET", "k", "v")
	primary.Expect("0", "PUBLISH", "__sentinel__:hello", "x")
	harness.ExpectInfo(t, replica.Client, "slave_priority", "100")

	link.Reset()
	primary.RestartAndConnect()
	primary.Expect(refused, "SET", "k", "v")
	replica.RestartAndConnect()
	harness.ExpectInfo(t, replica.Client, "slave_priority", peers.LastChoice)
	link.Heal()
	harness.Eventually(t, "writes go on", func() bool { return !primary.Do("SET", "k", "w").IsError() })
	harness.ExpectInfo(t, primary.Client, "sync_full", "0")

	replica.Stop()
	primary.Must("CONFIG", "SET", "replica-ack-timeout", "250", "min-replicas-to-write", "0")
	harness.Eventually(t, "it goes on alone", func() bool { return !primary.Do("SET", "k", "x").IsError() })
}

func TestAReplicaThatMayHaveBeenDroppedIsSentinelsLastChoice(t *testing.T) {
	t.Parallel()
	primary, cutOff, link := peers.StartPair(t)
	cutOff.Must("CONFIG", "SET", "replica-ack-timeout", "250")
	near := peers.StartPeer(t)
	peers.Follow(near.Client, primary.TCPAddress)
	harness.AwaitInfo(t, near.Client, "slave_priority", "100")
	cutOff.Must("CONFIG", "SET", "replica-priority", "1")
	link.Cut(harness.BothWays)
	primary.Must("CONFIG", "SET", "replica-ack-timeout", "250")
	primary.Must("SET", "k", "v")
	primary.Must("CONFIG", "SET", "replica-ack-timeout", "60000")
	harness.AwaitInfo(t, near.Client, "slave_priority", "100")
	primary.Stop()
	harness.AwaitInfo(t, cutOff.Client, "slave_priority", peers.LastChoice)
	harness.ExpectInfo(t, near.Client, "slave_priority", "100")
}

func TestUnderSentinelAPrimaryStopsWhenAReplicaIsPromoted(t *testing.T) {
	t.Parallel()
	primary, promoted, _ := peers.StartPair(t)
	other := peers.StartPeer(t)
	peers.Follow(other.Client, primary.TCPAddress)
	harness.AwaitInfo(t, primary.Client, "in_sync_replicas", "2")
	primary.Must("PUBLISH", "__sentinel__:hello", "x")
	promoted.Must("REPLICAOF", "NO", "ONE")
	harness.AwaitInfo(t, primary.Client, "connected_slaves", "1")
	primary.Expect("-NOREPLICAS Not enough good replicas to write.", "SET", "k", "v")
	peers.Follow(promoted.Client, primary.TCPAddress)
	harness.Eventually(t, "writes go on", func() bool { return !primary.Do("SET", "k", "w").IsError() })
	harness.ExpectInfo(t, primary.Client, "sync_full", "2")
}

func TestAnOldPrimaryRejoinsAndKeepsItsTail(t *testing.T) {
	t.Parallel()
	old, successor, link := peers.StartPair(t)
	old.Must("SET", "shared", "1")
	link.Cut(harness.BothWays)
	writer, blocked := old.Connect(), old.Connect()
	blocked.Send("BLPOP", "list", "0")
	harness.AwaitInfo(t, old.Client, "blocked_clients", "1")
	offset := old.Info("master_repl_offset")
	writer.Send("SET", "lost", strings.Repeat("never acknowledged ", 10000))
	harness.Eventually(t, "the write has run", func() bool { return old.Info("master_repl_offset") != offset })
	successor.Must("REPLICAOF", "NO", "ONE")
	successor.Must("SET", "new", "1")

	way := harness.StartProxy(t, successor.TCPAddress)
	way.Cut(harness.BothWays)
	peers.Follow(old.Client, way.Address)
	if reply, err := writer.Conn.Receive(); err == nil {
		t.Fatalf("a write that the successor lacks was answered with %s", reply)
	}
	if reply, err := blocked.Conn.Receive(); err == nil {
		harness.RequireMatch(t, "^-UNBLOCKED ", reply.String())
	}
	tracker := old.Connect()
	tracker.Must("HELLO", "3")
	tracker.Must("CLIENT", "TRACKING", "ON")
	tracker.Must("GET", "lost")
	way.Heal()
	harness.RequireMatch(t, "invalidate", tracker.Receive().String())
	peers.AwaitEqual(t, successor.Client, old.Connect(), 1)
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
	original, copied := peers.StartPeer(t), peers.StartPeer(t)
	original.Must("SET", "k", strings.Repeat("0", 2000))
	original.Stop()
	copied.Stop()
	folder := func(p *peers.Peer) string { return filepath.Join(p.Options.Config.Dir, storage.Folder) }
	if err := os.RemoveAll(folder(copied)); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(folder(copied), os.DirFS(folder(original))); err != nil {
		t.Fatal(err)
	}
	original.RestartAndConnect()
	copied.RestartAndConnect()
	original.Must("SET", "k", "1")
	copied.Must("SET", "k", "2")
	peers.Follow(copied.Client, original.TCPAddress)
	peers.AwaitEqual(t, original.Client, copied.Client, 1)
	harness.ExpectInfo(t, original.Client, "sync_full", "1")
}

func TestReplicasKeepTheirDataFromAPrimaryThatLostIt(t *testing.T) {
	t.Parallel()
	primary, replica, _ := peers.StartPair(t)
	chained := peers.StartPeer(t)
	peers.Follow(chained.Client, replica.TCPAddress)
	primary.Must("SET", "old", "1")
	peers.AwaitEqual(t, primary.Client, chained.Client, 1)
	primary.Stop()
	if err := os.RemoveAll(filepath.Join(primary.Options.Config.Dir, storage.Folder)); err != nil {
		t.Fatal(err)
	}
	primary.RestartAndConnect()
	primary.Must("SET", "new", "1")
	harness.AwaitInfo(t, replica.Client, "master_sync_refused", "1")
	primary.Expect("+PONG", "PING")

	replica.Must("PUBLISH", "__sentinel__:hello", "x")
	harness.Eventually(t, "the primary steps aside", func() bool { return primary.Do("PING").IsError() })
	harness.RequireMatch(t, "^-NOREPLICAS ", primary.Do("SET", "new", "2").String())
	replica.RestartAndConnect()
	harness.AwaitInfo(t, replica.Client, "master_sync_refused", "1")
	replica.Expect(`["old"]`, "KEYS", "*")
	harness.ExpectInfo(t, replica.Client, "slave_priority", peers.LastChoice)
	harness.ExpectInfo(t, primary.Client, "sync_full", "0")

	peers.Follow(replica.Client, replica.Options.Config.Replication.PrimaryAddress())
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
	primary.Expect("+PONG", "PING")
	primary.Must("SET", "new", "3")
	peers.AwaitEqual(t, primary.Client, chained.Client, 1)
	chained.Expect(`["new"]`, "KEYS", "*")
}

func TestAReplicaKeepsItsDataUntilAFullSyncIsWhole(t *testing.T) {
	t.Parallel()
	primary, replica, link := peers.StartPair(t, func(o *server.Options) {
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
	replica.RestartAndConnect()
	harness.AwaitInfo(t, replica.Client, "master_sync_in_progress", "1")
	harness.ExpectInfo(t, replica.Client, "slave_priority", "0")
	replica.Must("REPLICAOF", "NO", "ONE")
	replica.Expect(`["old"]`, "KEYS", "*")

	link.Reset()
	link.Heal()
	link.CutAfter(harness.ToClient, 1<<20)
	peers.Follow(replica.Client, link.Address)
	harness.AwaitInfo(t, replica.Client, "master_sync_in_progress", "1")
	fill() // Far more than the backlog, which the primary keeps all the same.
	link.Heal()
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
	harness.ExpectInfo(t, primary.Client, "sync_full", "3")
}

func TestFailoverChangesPlacesWithoutAFullSync(t *testing.T) {
	t.Parallel()
	primary, replica, link := peers.StartPair(t)
	_, port, _ := net.SplitHostPort(replica.TCPAddress)
	primary.Expect("-ERR No failover in progress.", "FAILOVER", "ABORT")
	primary.Expect("-ERR FAILOVER target HOST and PORT is not a replica.", "FAILOVER", "TO", "127.0.0.1", "1")
	replica.Expect("-ERR FAILOVER is not valid when server is a replica.", "FAILOVER")

	link.Cut(harness.ToClient)
	primary.Must("PUBLISH", "channel", "puts the replica behind")
	primary.Must("FAILOVER", "TIMEOUT", "50")
	harness.AwaitInfo(t, primary.Client, "master_failover_state", "no-failover")
	primary.Must("FAILOVER")
	primary.Expect("-ERR FAILOVER already in progress.", "FAILOVER")
	primary.Must("FAILOVER", "ABORT")
	harness.ExpectInfo(t, primary.Client, "role", "master")

	primary.Must("FAILOVER", "TO", "127.0.0.1", port)
	writer := primary.Connect()
	writer.Send("SET", "k", "v")
	harness.ExpectNoReplyYet(t, writer)
	harness.ExpectInfo(t, primary.Client, "master_failover_state", "waiting-for-sync")
	link.Heal()
	harness.RequireMatch(t, "^-READONLY ", writer.Receive().String())
	replica.Must("SET", "k", "w")
	peers.AwaitEqual(t, replica.Client, primary.Client, 1)
	harness.ExpectInfo(t, replica.Client, "sync_full", "0")
	replica.Expect(`["replicaof", ""]`, "CONFIG", "GET", "replicaof")
	primary.Expect(`["replicaof", "127.0.0.1 `+port+`"]`, "CONFIG", "GET", "replicaof")
}

func TestReplicaOfIsRewrittenAndObeyedAtTheStart(t *testing.T) {
	t.Parallel()
	primary, dir := peers.StartPeer(t), harness.TempDir(t)
	primary.Must("SET", "k", "v")
	host, port, _ := net.SplitHostPort(primary.TCPAddress)
	file := filepath.Join(dir, "cairn.conf")
	harness.WriteFile(t, file, "")
	process := harness.StartBinary(t, dir, file)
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
	harness.RequireMatch(t, "(?m)^replicaof 127.0.0.1 "+port+"$", string(text))
	harness.RequireMatch(t, "(?m)^min-replicas-to-write 0$", string(text))

	for _, args := range [][]string{{file}, {"--replicaof", host, port}, {"--replicaof", host + " " + port}} {
		process = harness.StartBinary(t, dir, args...)
		peers.AwaitEqual(t, primary.Client, harness.Connect(t, process.Address), 1)
		process.Kill()
	}
	harness.CheckDir(t, dir)
}

func TestAReplicaLogsInOverTLS(t *testing.T) {
	t.Parallel()
	primary := harness.StartTLS(t)
	primary.Admin.Must("ACL", "SETUSER", "copier", "on", ">secret", "+@all", "-@dangerous")
	primary.Admin.Must("SET", "k", "v")
	stranger := harness.IssueCertificate(t, "another authority", nil)
	replica := peers.StartPeer(t, func(o *server.Options) {
		o.Config.TLS.CertFile, o.Config.TLS.KeyFile, o.Config.TLS.CACertFile = primary.Own.CertFile, primary.Own.KeyFile, stranger.CertFile
	})
	replica.Must("CONFIG", "SET", "tls-replication", "yes", "masteruser", "copier", "masterauth", "wrong")
	peers.Follow(replica.Client, "127.0.0.1:"+primary.Port)
	awaitError := func(text string) {
		harness.Eventually(t, "the link fails with "+text, func() bool { return strings.Contains(replica.Info("master_link_error"), text) })
	}
	awaitError("unknown authority")
	replica.Must("CONFIG", "SET", "tls-ca-cert-file", primary.Authority.CertFile)
	awaitError("WRONGPASS")
	replica.Must("CONFIG", "SET", "masterauth", "secret")
	awaitError("NOPERM")
	primary.Admin.Must("ACL", "SETUSER", "copier", "-@all", "+cairn.follow")
	peers.AwaitEqual(t, primary.Admin, replica.Client, 1)
	harness.RequireMatch(t, "flags=S ", primary.Admin.Must("CLIENT", "LIST", "TYPE", "replica").Text)
	primary.Admin.Expect("1", "CLIENT", "KILL", "TYPE", "replica")
	harness.AwaitInfo(t, primary.Admin, "sync_partial_ok", "1")
}

func TestAReplicaRefusesAPrimaryThatDoesNotFit(t *testing.T) {
	t.Parallel()
	primary, replica := peers.StartPeer(t), peers.StartPeer(t, func(o *server.Options) { o.Config.Databases = 2 })
	replica.Must("SET", "own", "1")
	for address, cause := range map[string]string{primary.TCPAddress: "16 databases", replica.TCPAddress: "itself a replica"} {
		peers.Follow(replica.Client, address)
		harness.Eventually(t, cause, func() bool { return strings.Contains(replica.Info("master_link_error"), cause) })
	}
	replica.Expect(`"1"`, "GET", "own")
}

package migration

import (
	"context"
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cairn/codec"
	"cairn/move"
	"cairn/remote"
	"cairn/server"
	"cairn/tests/contents"
	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

var moveRounds = flag.Int("move-rounds", 0, "how many more upsets, drawn at random, each moving cluster goes through")

// runningMove is the tool, within the test's process.
type runningMove struct {
	t       *testing.T
	options move.Options
	finish  chan struct{}
	cancel  context.CancelFunc
	ended   chan struct{}
	err     error // Set when it has ended.
	// caughtUp counts the reports that say so.
	caughtUp atomic.Int64

	mu      sync.Mutex
	notices []string
}

func startMove(t *testing.T, source, target string, adjust ...func(*move.Options)) *runningMove {
	m := &runningMove{t: t, finish: make(chan struct{})}
	m.options = move.Options{Source: remote.Server{Address: source}, Target: remote.Server{Address: target},
		SpoolDir: t.TempDir(), Finish: m.finish, Pause: time.Hour, Notice: m.note,
		Report: func(status move.Status) {
			if status.CaughtUp {
				m.caughtUp.Add(1)
			} else if status.Trouble != nil {
				m.note(status.Trouble.Error())
			}
		},
	}
	for _, adjust := range adjust {
		adjust(&m.options)
	}
	m.start()
	t.Cleanup(func() {
		if m.stop(); t.Failed() {
			t.Logf("the move said:\n%s\nand ended with: %v", m.said(), m.err)
		}
	})
	return m
}

func (m *runningMove) note(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.notices = slices.Compact(append(m.notices, text))
}

func (m *runningMove) said() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Join(m.notices, "\n")
}

func (m *runningMove) start() {
	ctx, cancel := context.WithCancel(context.Background())
	m.cancel, m.ended = cancel, make(chan struct{})
	go func() {
		defer close(m.ended)
		m.err = move.Run(ctx, m.options)
	}()
}

// stop drops whatever is on its way to the target, as a kill would.
func (m *runningMove) stop() {
	m.cancel()
	<-m.ended
}

func (m *runningMove) hasEnded() bool {
	select {
	case <-m.ended:
		return true
	default:
		return false
	}
}

func (m *runningMove) await(what string, happened func() bool) {
	m.t.Helper()
	harness.Eventually(m.t, what, func() bool {
		if m.hasEnded() {
			m.t.Fatalf("the move has ended before %s", what)
		}
		return happened()
	})
}

// awaitCaughtUp waits for a report that is about all writes so far.
func (m *runningMove) awaitCaughtUp() {
	m.t.Helper()
	before := m.caughtUp.Load()
	m.await("it has caught up", func() bool { return m.caughtUp.Load() >= before+3 })
}

func (m *runningMove) awaitNotice(part string) {
	m.t.Helper()
	m.await("it says "+part, func() bool { return strings.Contains(m.said(), part) })
}

// awaitEnd requires an error with this part, or none if it is "".
func (m *runningMove) awaitEnd(part string) {
	m.t.Helper()
	harness.Eventually(m.t, "the move has ended", m.hasEnded)
	if (m.err == nil) != (part == "") || m.err != nil && !strings.Contains(m.err.Error(), part) {
		m.t.Fatalf("the move ended with %v, not with %q", m.err, part)
	}
}

func (m *runningMove) cutOver() {
	m.t.Helper()
	close(m.finish)
	m.awaitEnd("")
}

// moveTarget is a cairn or a cluster of them.
type moveTarget struct {
	address   string
	primaries func() []*harness.Client
	upset     func()
}

func loneTarget(t *testing.T) moveTarget {
	e := harness.StartEmbedded(t)
	return moveTarget{e.Address(), func() []*harness.Client { return []*harness.Client{e.Connect()} }, e.Restart}
}

// clusterTarget has two shards. Its upset kills the primary of the first, which has a replica.
func clusterTarget(t *testing.T) moveTarget {
	c := harness.NewCluster(t, harness.Cairn(t), "--cluster-node-timeout", "1000")
	c.Form(2, 0)
	primary, replica := c.Nodes[0], c.Add()
	primary.Must(replica.Meet()...)
	replica.Must("CLUSTER", "REPLICATE", primary.ID)
	primaries := func() (clients []*harness.Client) {
		c.Settle()
		for _, n := range c.Nodes {
			if n.IsPrimary() {
				clients = append(clients, n.Client)
			}
		}
		return clients
	}
	return moveTarget{"127.0.0.1:" + c.Nodes[1].Port(), primaries, func() {
		if c.Settle(); replica.IsPrimary() {
			primary, replica = replica, primary
		}
		primary.Kill()
		harness.Eventually(t, "the target has failed over", replica.IsPrimary)
		primary.Start()
	}}
}

// readAll reads the keys of some primaries. It passes by the redirections of slots that are half moved.
func readAll(clients []*harness.Client) map[string]string {
	all := map[string]string{}
	for _, client := range clients {
		maps.Copy(all, readDatabasePortably(client))
	}
	return all
}

func requireMoved(t *testing.T, source *sourceCluster, target moveTarget) {
	t.Helper()
	var sources []*harness.Client
	for _, n := range source.primaries() {
		sources = append(sources, n.Client)
	}
	if difference := contents.Difference(readAll(target.primaries()), readAll(sources)); difference != "" {
		t.Fatal(difference)
	}
}

func TestAClusterMovesWhileItIsResharded(t *testing.T) {
	t.Parallel()
	for _, run := range []struct {
		name, program string
		target        func(*testing.T) moveTarget
		onlyLong      bool
	}{
		{"Redis into two shards", "redis-server", clusterTarget, false},
		{"Valkey into one server", "valkey-server", loneTarget, false},
		{"Redis into one server", "redis-server", loneTarget, true},
		{"Valkey into two shards", "valkey-server", clusterTarget, true},
	} {
		if run.onlyLong && *moveRounds == 0 {
			continue
		}
		t.Run(run.name, func(t *testing.T) {
			t.Parallel()
			harness.Tool(t, run.program)
			target := run.target(t)
			moveThroughUpsets(t, startSourceCluster(t, run.program, 3), target)
		})
	}
}

func moveThroughUpsets(t *testing.T, source *sourceCluster, target moveTarget) {
	random, seed := rand.New(rand.NewPCG(*workload.Seed, 0)), source.nodes[2].Address
	primary := source.nodes[0]
	replica, w := source.addReplica(primary), startWriters(t, seed, *workload.Seed)
	for _, n := range source.primaries() {
		n.Must("FUNCTION", "LOAD", workload.Library("answer", "return 42"))
	}
	hotSlot := func() int { return codec.Slot([]byte(hotTags[random.IntN(len(hotTags))])) }
	elsewhere := func(slot int) *sourceNode {
		others := slices.DeleteFunc(source.primaries(), func(n *sourceNode) bool { return n == source.owners[slot] })
		return others[random.IntN(len(others))]
	}
	thereAndBack := func(migrate func(int, *sourceNode)) {
		slot := hotSlot()
		home := source.owners[slot]
		migrate(slot, elsewhere(slot))
		migrate(slot, home)
		migrate(slot, elsewhere(slot))
	}
	reshard := func() {
		thereAndBack([]func(int, *sourceNode){source.migrate, source.migrateAtomically}[random.IntN(2)])
	}
	m := startMove(t, seed, target.address)
	upsets := []func(){
		func() { thereAndBack(source.migrate) },
		func() { thereAndBack(source.migrateAtomically) },
		func() { // The streams then come all at once, in no order.
			m.stop()
			reshard()
			m.start()
		},
		func() {
			source.promote(replica, primary)
			primary, replica = replica, primary
			harness.AwaitInfo(t, replica.Client, "master_link_status", "up")
		},
		func() { // One shard is copied anew.
			n := source.nodes[1]
			n.Must("DEBUG", "CHANGE-REPL-ID")
			n.Must("CLIENT", "KILL", "TYPE", "replica")
			reshard()
		},
		target.upset,
		func() {
			for _, n := range source.primaries() {
				n.Must("CLIENT", "KILL", "TYPE", "replica")
			}
			harness.AwaitInfo(t, replica.Client, "master_link_status", "up")
		},
		func() {
			added, slot := source.start(), hotSlot()
			home := source.owners[slot]
			source.meet()
			source.migrate(slot, added)
			m.awaitCaughtUp()
			source.migrate(slot, home)
			source.remove(added)
		},
	}
	for _, upset := range upsets {
		upset()
	}
	for range *moveRounds {
		if upsets[random.IntN(len(upsets))](); random.IntN(3) == 0 {
			m.awaitCaughtUp()
		}
	}

	slot := hotSlot()
	importer := elsewhere(slot)
	moveKeys := source.beginMigration(slot, importer)
	moveKeys(5)
	m.cutOver()
	w.stop()
	requireAcknowledged(t, w, target)

	// Only a slot that is whole can be read.
	for _, n := range source.nodes {
		n.Must("CLIENT", "UNPAUSE")
	}
	source.migrate(slot, importer)
	time.Sleep(2 * briefLife) // Nothing is to expire between the two readings.
	requireMoved(t, source, target)
	harness.ExpectExit(t, 0, "", "compare", seed, target.address)
	for _, client := range target.primaries() {
		client.Expect("42", "FCALL", "answer", "0")
	}
	t.Log(m.said())
}

func requireAcknowledged(t *testing.T, w *writers, target moveTarget) {
	t.Helper()
	count := 0
	for _, client := range target.primaries() {
		for _, key := range client.Must("KEYS", "*set*").Texts() {
			has := map[string]bool{}
			for _, member := range client.Must("SMEMBERS", key).Texts() {
				has[member] = true
			}
			count += len(w.acknowledged[key])
			w.acknowledged[key] = slices.DeleteFunc(w.acknowledged[key], func(member string) bool { return has[member] })
		}
	}
	for key, lost := range w.acknowledged {
		if len(lost) > 0 {
			t.Fatalf("%s lacks %d acknowledged writes, such as %s", key, len(lost), lost[0])
		}
	}
	if t.Logf("all of %d remembered writes have arrived", count); count == 0 {
		t.Error("no write was acknowledged")
	}
}

func fillShards(source *sourceCluster, prefix string) {
	writes := map[*sourceNode][][]string{}
	for _, key := range numbered(prefix, 3000) {
		writes[source.ownerOf(key)] = append(writes[source.ownerOf(key)], []string{"INCR", key})
	}
	for n, commands := range writes {
		harness.DoAll(n.Client, commands)
	}
}

func TestAShardLosesOnlyItsOwnKeysInAMove(t *testing.T) {
	t.Parallel()
	source, target := startSourceCluster(t, "redis-server", 2), loneTarget(t)
	first, second := source.nodes[0], source.nodes[1]
	replica := source.addReplica(first)
	fillShards(source, "old")
	m := startMove(t, first.Address, target.address)
	m.awaitCaughtUp()
	second.Must("FLUSHALL")
	fillShards(source, "new")
	harness.RunAll(t, first.Client, "MULTI", "INCR {b}x", "FLUSHDB", "INCR {b}x", "EXEC")
	fillShards(source, "newer")
	first.AwaitFollower()

	// The target gets writes that the replica never does. The source then loses them, and so must the target.
	first.Must("ACL", "SETUSER", "default", "-psync")
	first.Must("CLIENT", "KILL", "ADDR", replicaAddress(first, replica))
	fillShards(source, "lost")
	m.awaitCaughtUp()
	first.Kill()
	source.nodes = slices.DeleteFunc(source.nodes, func(n *sourceNode) bool { return n == first })
	source.promote(replica, first, "TAKEOVER")
	source.remove(first)
	fillShards(source, "lost")
	m.awaitNotice("copied anew")

	// A copy that a MIGRATE has left behind holds up the cutover.
	second.Must("CLUSTER", "SETSLOT", "3300", "IMPORTING", replica.id)
	harness.RunAll(t, second.Client, "ASKING", "SET {b}x stale")
	m.awaitCaughtUp()
	close(m.finish)
	m.awaitNotice("on two of the source's shards")
	replica.Must("INCR", "{b}x")
	harness.RunAll(t, second.Client, "ASKING", "DEL {b}x")
	m.awaitEnd("")
	requireMoved(t, source, target)
}

// replicaAddress returns the address from which a real replica has called its primary.
func replicaAddress(primary, replica *sourceNode) string {
	for line := range strings.Lines(replica.Must("CLIENT", "LIST", "TYPE", "master").Text) {
		if _, rest, found := strings.Cut(line, " laddr="); found && strings.Contains(line, " addr="+primary.Address) {
			return strings.Fields(rest)[0]
		}
	}
	return ""
}

func TestOneServerMovesWithEveryEncoding(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"redis-server", "valkey-server"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			source, e := peers.StartRedisPrimary(t, program), harness.StartEmbedded(t)
			fillEveryEncoding(source.Client)
			source.Do(strings.Fields("XNACK stream:many g FAIL IDS 3 9-1 2-1 7-1")...) // Valkey has neither.
			source.Do(strings.Fields("XADD stream:small IDMP p1 a * f v")...)
			for i := range 30 { // It is sent in parts.
				source.Must("HSETEX", "long", "EX", strconv.Itoa(1000+i), "FIELDS", "1", strconv.Itoa(i), workload.Noise(i, 100_000))
			}
			m := startMove(t, source.Address, e.Address())
			m.awaitCaughtUp()
			harness.RunAll(t, source.Client, "SET a 1", "MOVE a 3", "SWAPDB 3 4", "COPY long copy")
			source.Must("FUNCTION", "LOAD", workload.Library("late", "return 1"))
			m.cutOver()
			source.Must("CLIENT", "UNPAUSE")
			c := e.Connect()
			if program == "valkey-server" { // Its XINFO has other fields.
				for _, key := range source.Must("KEYS", "stream:*").Texts() {
					c.Expect(source.Must("XRANGE", key, "-", "+").String(), "XRANGE", key, "-", "+")
					c.Must("DEL", key)
					source.Must("DEL", key)
				}
			}
			requireSameData(t, c, source.Client)
			c.Expect(source.Must("HPEXPIRETIME", "long", "FIELDS", "1", "7").String(), "HPEXPIRETIME", "long", "FIELDS", "1", "7")
			c.Expect("1", "FCALL", "late", "0")
			c.Must("SELECT", "4")
			c.Expect("2", "INCR", "a")
		})
	}
}

func TestATargetKeepsWhatExpiresUntilTheCutover(t *testing.T) {
	t.Parallel()
	var lead atomic.Int64 // Of the target's clock.
	source := peers.StartRedisPrimary(t, "redis-server")
	e := harness.StartEmbedded(t, func(o *server.Options) {
		o.Now = func() time.Time { return time.Now().Add(time.Duration(lead.Load())) }
	})
	harness.RunAll(t, source.Client, "SET lasting a", "SET kept a EX 600", "SET doomed a EX 600", "HSETEX hash EX 600 FIELDS 1 f 1")
	m := startMove(t, source.Address, e.Address())
	m.awaitCaughtUp()
	lead.Store(int64(time.Hour))
	e.Restart()
	c := e.Connect()
	c.Expect("0", "EXISTS", "kept")
	c.Expect("[]", "HGETALL", "hash")
	harness.RequireError(t, c.Do("SET", "kept", "mine"), "READONLY This server is the target of a cairn move")
	harness.RequireError(t, c.Do("FLUSHALL"), "READONLY")
	harness.RequireError(t, c.Do(workload.MigrateTo(source.Address, "lasting 0 1000")...), "READONLY")
	limited := e.Connect()
	harness.RunAll(t, limited, "ACL SETUSER app on nopass ~app:* +@all", "AUTH app x")
	harness.RequireError(t, limited.Do("CAIRN.MOVE", "END"), "NOPERM")
	m.awaitCaughtUp() // The sweeper has had its turns meanwhile.
	harness.RunAll(t, source.Client, "APPEND kept b", "PERSIST kept", "HINCRBY hash f 1", "HPERSIST hash FIELDS 1 f")
	m.cutOver()
	c.Expect(`"ab"`, "GET", "kept")
	c.Expect(`"2"`, "HGET", "hash", "f")
	harness.Eventually(t, "expiry goes on", func() bool { return c.Must("DBSIZE").Int() == 3 })
}

func TestANewCopyInAMoveKeepsItsLongValues(t *testing.T) {
	t.Parallel()
	source, e := peers.StartRedisPrimary(t, "redis-server"), harness.StartEmbedded(t)
	source.Must("SET", "long", workload.Noise(1, 2<<20))
	m := startMove(t, source.Address, e.Address())
	m.awaitCaughtUp()
	m.stop()
	harness.RunAll(t, source.Client, "DEBUG CHANGE-REPL-ID")
	m = startMove(t, source.Address, e.Address())
	m.awaitCaughtUp()
	source.Must("APPEND", "long", "x")
	m.cutOver()
	e.Connect().Expect(strconv.Itoa(2<<20+1), "STRLEN", "long")
}

func TestWhatAMoveRefuses(t *testing.T) {
	t.Parallel()
	source, e := peers.StartMovableRedis(t, peers.MoverMay()...), harness.StartEmbedded(t)
	c, replace := e.Connect(), func(o *move.Options) { o.Replace = true }
	c.Must("SET", "mine", "1")
	startMove(t, source.Address, e.Address()).awaitEnd("the target is not empty")
	startMove(t, e.Address(), e.Address(), replace).awaitEnd("are the same")
	startMove(t, e.Address(), source.Address, replace).awaitEnd("is not a cairn")
	c.Expect("2", "INCR", "mine")

	first := startMove(t, source.Way.Address, e.Address(), replace)
	first.awaitCaughtUp()
	source.Expect("1", "WAIT", "2", "1") // The tool never counts, but the follower does.
	second := startMove(t, source.Way.Address, e.Address())
	second.awaitNotice("Going on")
	source.Must("SET", "k", "new")
	first.awaitEnd("taken over")
	second.awaitCaughtUp()
	source.ComeBack()
	second.awaitEnd("--accept-loss")
	c.Expect(`["k"]`, "KEYS", "*")

	source.Must("ARSET", "array", "0", "x")
	startMove(t, source.Address, e.Address(), func(o *move.Options) { o.AcceptLoss = true }).awaitEnd(`key "array"`)
	harness.ExpectExit(t, 0, "abandoned", "move", "--abandon", source.Address, e.Address())
	c.Expect("1", "INCR", "mine")
}

func TestTheMoveCommandSaysWhenToCutOver(t *testing.T) {
	t.Parallel()
	source, target, dir := peers.StartRedisPrimary(t, "redis-server"), clusterTarget(t), t.TempDir()
	harness.RunAll(t, source.Client, "SET a 1", "ARSET {c}early 0 x")
	output := filepath.Join(dir, "output")
	command := exec.CommandContext(t.Context(), "sh", "-c", `exec "$@" >"$0" 2>&1`, output,
		harness.Cairn(t), "move", "--dir", dir, "--leave-out-unsupported", "yes", source.Address, target.address)
	harness.WriteFile(t, output, "")
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "it has caught up", func() bool {
		return strings.Contains(harness.FileText(t, output), "kill -USR1 "+strconv.Itoa(command.Process.Pid))
	})
	harness.RunAll(t, source.Client, "MSET a 2 b 2 {c}x 2 d 2", "DEL b d", "ARSET late 0 x", "RENAME {c}early {c}x")
	if err := errors.Join(command.Process.Signal(syscall.SIGUSR1), command.Wait()); err != nil {
		t.Fatalf("%v\n%s", err, harness.FileText(t, output))
	}
	harness.RequireMatch(t, `(?s)caught up: 2 keys.*has them all, in 1 keys.*Finished`, harness.FileText(t, output))
	harness.RequireMatch(t, `^0:late 0:\{c\}early 0:\{c\}x$`, leftOutOf(t, dir))
	if got := readAll(target.primaries()); len(got) != 1 || got["a"] != `[+string -1] ["2"]` {
		t.Errorf("the target has %q", got)
	}
	source.Send("SET", "a", "3")
	harness.ExpectNoReplyYet(t, source.Client)

	source = peers.StartRedisPrimary(t, "redis-server")
	m := startMove(t, source.Address, target.address, func(o *move.Options) { o.Replace = true })
	m.awaitCaughtUp()
	harness.RunAll(t, source.Client, "SET a 1", "RENAME a b")
	m.awaitEnd("different nodes")
}

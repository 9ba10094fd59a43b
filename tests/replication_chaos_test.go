package tests

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cairn/tests/grammar"
	"cairn/tests/harness"
)

var replicationRounds = flag.Int("replication-rounds", 8, "how many rounds of faults a primary and two replicas go through")

// randomLoad draws from all grammars, and from the large writes.
type randomLoad struct {
	*generator
	large []grammar.Rule
}

func newRandomLoad(t *testing.T, rng *rand.Rand) *randomLoad {
	var large grammar.Grammar
	if err := large.Add("large writes", largeWrites); err != nil {
		t.Fatal(err)
	}
	return &randomLoad{newGenerator(t, rng, *onlyGrammars), large.Rules}
}

func (l *randomLoad) next() []string {
	if l.rng.IntN(30) == 0 {
		return l.large[l.rng.IntN(len(l.large))].Generate(l.rng)
	}
	return l.generator.next()
}

// ledger adds numbers to a set, and remembers those that were acknowledged.
type ledger struct {
	next  atomic.Int64
	mu    sync.Mutex
	acked []string
}

const ledgerDB = "9"

// write pipelines additions until the connection fails, one is refused or stop is set.
func (l *ledger) write(address string, stop *atomic.Bool) {
	conn, err := harness.Dial(address)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	for _, err = conn.Do("SELECT", ledgerDB); err == nil && !stop.Load(); time.Sleep(time.Millisecond) {
		var numbers []string
		var commands []byte
		for range 4 {
			numbers = append(numbers, strconv.FormatInt(l.next.Add(1), 10))
			commands = harness.AppendCommand(commands, "SADD", "ledger", numbers[len(numbers)-1])
		}
		_, err = conn.Write(commands)
		for _, number := range numbers {
			if reply, err := conn.Receive(); err != nil || reply.IsError() {
				return
			}
			l.mu.Lock()
			l.acked = append(l.acked, number)
			l.mu.Unlock()
		}
	}
}

func (l *ledger) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acked)
}

// awaitMore waits until the load has made progress.
func (l *ledger) awaitMore(t *testing.T, more int) {
	t.Helper()
	goal := l.count() + more
	harness.Eventually(t, "more writes are acknowledged", func() bool { return l.count() >= goal })
}

func (l *ledger) verify(t *testing.T, address string) {
	t.Helper()
	l.mu.Lock()
	acked := slices.Clone(l.acked)
	l.mu.Unlock()
	c := harness.Connect(t, address)
	defer func() { _ = c.Conn.Close() }()
	c.Must("SELECT", ledgerDB)
	held := map[string]bool{}
	for _, number := range c.Must("SMEMBERS", "ledger").Texts() {
		held[number] = true
	}
	if lost := slices.DeleteFunc(acked, func(number string) bool { return held[number] }); len(lost) > 0 {
		t.Fatalf("%d acknowledged writes are lost, such as %s", len(lost), lost[0])
	}
}

// keepBusy runs each of loads again and again, until the function that it returns is called.
func keepBusy(t *testing.T, loads ...func(stop *atomic.Bool)) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for _, load := range loads {
		running.Go(func() {
			for ; !stopped.Load(); time.Sleep(10 * time.Millisecond) {
				load(&stopped)
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// chaosNode is a real process. Each of the others reaches it through a proxy of its own.
type chaosNode struct {
	*harness.Client
	process   *harness.Process
	dir       string
	entrances map[*chaosNode]*harness.Proxy
	fullSyncs int // That it had served when they were last counted.
}

type replicaGroup struct {
	t       *testing.T
	rng     *rand.Rand
	nodes   []*chaosNode // The primary is first.
	address atomic.Pointer[string]
	load    *randomLoad
	ledger  ledger
}

// TestReplicasConvergeThroughFaults requires equal data after each round, no loss of an
// acknowledged write, and exactly one full sync for each node that had diverged.
func TestReplicasConvergeThroughFaults(t *testing.T) {
	t.Parallel()
	g := &replicaGroup{t: t, rng: rand.New(rand.NewPCG(*seed, 1)), load: newRandomLoad(t, rand.New(rand.NewPCG(*seed, 2)))}
	for range 3 {
		g.nodes = append(g.nodes, &chaosNode{dir: harness.TempDir(t), entrances: map[*chaosNode]*harness.Proxy{}})
	}
	for _, n := range g.nodes {
		for _, other := range g.nodes {
			n.entrances[other] = harness.StartProxy(t, "")
		}
		g.start(n, nil)
	}
	g.settle()
	g.countFullSyncs()
	faults := []func() (diverged int){g.restartReplica, g.restartPrimary, g.cutLink, g.chain, g.promoteAfterKill, g.promoteBehindACut, g.failOver}
	var deck []int
	total := 0
	for round := range *replicationRounds {
		if len(deck) == 0 {
			deck = g.rng.Perm(len(faults))
		}
		fault := deck[0]
		deck = deck[1:]
		stop := keepBusy(t, g.writeAtRandom, func(stop *atomic.Bool) { g.ledger.write(*g.address.Load(), stop) })
		g.progress()
		diverged := faults[fault]()
		g.settle()
		g.progress()
		stop()
		g.awaitEqual()
		g.ledger.verify(t, *g.address.Load())
		if fullSyncs := g.countFullSyncs(); fullSyncs != diverged {
			t.Fatalf("seed %d, round %d, fault %d: %d full syncs for %d nodes that diverged", *seed, round, fault, fullSyncs, diverged)
		}
		total += diverged
	}
	t.Logf("%d rounds, %d acknowledged additions, %d full syncs", *replicationRounds, g.ledger.count(), total)
	for _, n := range g.nodes {
		n.process.Kill()
		checkDir(t, n.dir)
	}
}

func (g *replicaGroup) writeAtRandom(stop *atomic.Bool) {
	conn, err := harness.Dial(*g.address.Load())
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	for ; err == nil && !stop.Load() && conn.RemoteAddr().String() == *g.address.Load(); time.Sleep(200 * time.Microsecond) {
		args := g.load.next()
		if !repeatable(args) || readsClock(args) {
			args = []string{"SET", fmt.Sprint("brief", g.load.rng.IntN(100)), "v", "PX", "20"}
		}
		_, err = conn.Do(args...)
	}
}

func (g *replicaGroup) progress() {
	g.t.Helper()
	g.ledger.awaitMore(g.t, 20+g.rng.IntN(100))
}

// start makes n a primary if it follows none.
func (g *replicaGroup) start(n, follows *chaosNode) {
	args := []string{"--maxmemory", "32mb", "--replica-ack-timeout", "60000"}
	if follows != nil {
		host, port, _ := net.SplitHostPort(follows.entrances[n].Address)
		args = append(args, "--replicaof", host, port)
	}
	n.process = startBinary(g.t, n.dir, args...)
	n.Client, n.fullSyncs = harness.Connect(g.t, n.process.Address), 0
	for _, entrance := range n.entrances {
		entrance.SetTarget(n.process.Address)
	}
}

func (g *replicaGroup) stop(n *chaosNode) {
	if g.rng.IntN(3) > 0 {
		n.process.Kill()
	} else if err := n.process.Stop(); err != nil {
		g.t.Fatal(err)
	}
}

// settle heals every link, and waits until the first node has the others in sync.
func (g *replicaGroup) settle() {
	g.t.Helper()
	primary := g.nodes[0]
	g.address.Store(&primary.process.Address)
	for _, n := range g.nodes[1:] {
		follow(n.Client, primary.entrances[n].Address)
	}
	for _, n := range g.nodes {
		for _, entrance := range n.entrances {
			entrance.Heal()
		}
	}
	for _, n := range g.nodes[1:] {
		awaitInfo(g.t, n.Client, "master_link_status", "up")
		awaitInfo(g.t, n.Client, "slave_priority", "100")
	}
	awaitInfo(g.t, primary.Client, "in_sync_replicas", "2")
}

func (g *replicaGroup) awaitEqual() {
	g.t.Helper()
	primary := g.nodes[0]
	harness.Eventually(g.t, "the brief keys have expired", func() bool { return len(primary.Must("KEYS", "brief*").Texts()) == 0 })
	for _, n := range g.nodes[1:] {
		awaitEqual(g.t, primary.Client, n.Client, 10)
	}
}

func (g *replicaGroup) countFullSyncs() (count int) {
	for _, n := range g.nodes {
		served, _ := strconv.Atoi(n.Info("sync_full"))
		count, n.fullSyncs = count+served-n.fullSyncs, served
	}
	return count
}

// goOnWithout has the primary drop the replicas that are silent, and take writes meanwhile.
func (g *replicaGroup) goOnWithout() {
	g.nodes[0].Must("CONFIG", "SET", "replica-ack-timeout", "250")
	harness.Eventually(g.t, "a replica is dropped", func() bool { return g.nodes[0].Info("in_sync_replicas") != "2" })
	g.progress()
	g.nodes[0].Must("CONFIG", "SET", "replica-ack-timeout", "60000")
}

func (g *replicaGroup) someReplica() *chaosNode { return g.nodes[1+g.rng.IntN(2)] }

func (g *replicaGroup) restartReplica() int {
	n := g.someReplica()
	if g.stop(n); g.rng.IntN(2) == 0 {
		g.goOnWithout()
	}
	g.start(n, g.nodes[0])
	return 0
}

func (g *replicaGroup) restartPrimary() int {
	g.stop(g.nodes[0])
	g.start(g.nodes[0], nil)
	return 0
}

func (g *replicaGroup) cutLink() int {
	link := g.nodes[0].entrances[g.someReplica()]
	link.Cut(harness.Direction(1 + g.rng.IntN(3)))
	if g.goOnWithout(); g.rng.IntN(2) == 0 {
		link.Reset()
	}
	return 0
}

func (g *replicaGroup) chain() int {
	middle, last := g.nodes[1], g.nodes[2]
	follow(last.Client, middle.entrances[last].Address)
	g.goOnWithout()
	awaitInfo(g.t, last.Client, "master_link_status", "up")
	return 0
}

func (g *replicaGroup) promoteAfterKill() int {
	g.stop(g.nodes[0])
	return g.promote(func(old, successor *chaosNode) { g.start(old, successor) })
}

func (g *replicaGroup) promoteBehindACut() int {
	for _, n := range g.nodes[1:] {
		g.nodes[0].entrances[n].Cut(harness.BothWays)
		time.Sleep(time.Duration(g.rng.IntN(5)) * time.Millisecond) // Now and then one gets further than the other.
	}
	return g.promote(func(old, successor *chaosNode) {
		follow(old.Client, successor.entrances[old].Address)
		old.Client = harness.Connect(g.t, old.process.Address) // Those from before may be closed.
	})
}

// promote takes either replica, and counts the nodes whose logs go further than its does.
func (g *replicaGroup) promote(demote func(old, successor *chaosNode)) (diverged int) {
	if g.rng.IntN(2) == 0 {
		g.nodes[1], g.nodes[2] = g.nodes[2], g.nodes[1]
	}
	old, successor, other := g.nodes[0], g.nodes[1], g.nodes[2]
	for _, entrance := range successor.entrances {
		entrance.Cut(harness.BothWays)
	}
	follow(successor.Client, successor.entrances[successor].Address) // This leads nowhere, so its log stands still.
	follow(other.Client, successor.entrances[other].Address)
	demote(old, successor)
	offset := func(n *chaosNode) int {
		offset, _ := strconv.Atoi(n.Info("master_repl_offset"))
		return offset
	}
	for _, n := range []*chaosNode{old, other} {
		if offset(n) > offset(successor) {
			diverged++
		}
	}
	successor.Must("REPLICAOF", "NO", "ONE")
	g.nodes[0], g.nodes[1] = successor, old
	return diverged
}

func (g *replicaGroup) failOver() int {
	old, successor := g.nodes[0], g.nodes[1]
	_, port, _ := net.SplitHostPort(successor.process.Address)
	old.Must("FAILOVER", "TO", "127.0.0.1", port)
	awaitInfo(g.t, old.Client, "master_failover_state", "no-failover")
	expectInfo(g.t, successor.Client, "role", "master")
	g.nodes[0], g.nodes[1] = successor, old
	return 0
}

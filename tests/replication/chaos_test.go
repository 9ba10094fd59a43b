package replication

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

var replicationRounds = flag.Int("replication-rounds", 8, "how many rounds of faults a primary and two replicas go through")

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
	load    *workload.RandomLoad
	ledger  workload.Ledger
}

// TestReplicasConvergeThroughFaults requires equal data after each round, no loss of an
// acknowledged write, and exactly one full sync for each node that had diverged.
func TestReplicasConvergeThroughFaults(t *testing.T) {
	t.Parallel()
	g := &replicaGroup{t: t, rng: rand.New(rand.NewPCG(*workload.Seed, 1)), load: workload.NewRandomLoad(t, rand.New(rand.NewPCG(*workload.Seed, 2)))}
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
	workload.EditCollections(t, g.nodes[0].Client, rand.New(rand.NewPCG(*workload.Seed, 3)))
	g.awaitEqual()
	harness.RequireLoosened(t, harness.MemberWrites(g.nodes[1].Client))
	faults := []func() (diverged int){g.restartReplica, g.restartPrimary, g.cutLink, g.chain, g.promoteAfterKill, g.promoteBehindACut, g.failOver}
	var deck []int
	total := 0
	for round := range *replicationRounds {
		if len(deck) == 0 {
			deck = g.rng.Perm(len(faults))
		}
		fault := deck[0]
		deck = deck[1:]
		stop := workload.KeepBusy(t, g.writeAtRandom, func(stop *atomic.Bool) { g.ledger.Write(*g.address.Load(), stop) })
		g.progress()
		diverged := faults[fault]()
		g.settle()
		g.progress()
		stop()
		g.awaitEqual()
		g.ledger.Verify(t, *g.address.Load())
		if fullSyncs := g.countFullSyncs(); fullSyncs != diverged {
			t.Fatalf("seed %d, round %d, fault %d: %d full syncs for %d nodes that diverged", *workload.Seed, round, fault, fullSyncs, diverged)
		}
		total += diverged
	}
	t.Logf("%d rounds, %d acknowledged additions, %d full syncs", *replicationRounds, g.ledger.Count(), total)
	for _, n := range g.nodes {
		n.process.Kill()
		harness.CheckDir(t, n.dir)
	}
}

func (g *replicaGroup) writeAtRandom(stop *atomic.Bool) {
	conn, err := harness.Dial(*g.address.Load())
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	for ; err == nil && !stop.Load() && conn.RemoteAddr().String() == *g.address.Load(); time.Sleep(200 * time.Microsecond) {
		args := g.load.Next()
		if !workload.Repeatable(args) || workload.ReadsClock(args) {
			args = []string{"SET", fmt.Sprint("brief", g.load.Random.IntN(100)), "v", "PX", "20"}
		}
		_, err = conn.Do(args...)
	}
}

func (g *replicaGroup) progress() {
	g.t.Helper()
	g.ledger.AwaitMore(g.t, 20+g.rng.IntN(100))
}

// start makes n a primary if it follows none.
func (g *replicaGroup) start(n, follows *chaosNode) {
	args := harness.WithDebug("--maxmemory", "32mb", "--replica-ack-timeout", "60000")
	if follows != nil {
		host, port, _ := net.SplitHostPort(follows.entrances[n].Address)
		args = append(args, "--replicaof", host, port)
	}
	n.process = harness.StartBinary(g.t, n.dir, args...)
	n.Client, n.fullSyncs = harness.Connect(g.t, n.process.Address), 0
	harness.Loosen(n.Client)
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
		peers.Follow(n.Client, primary.entrances[n].Address)
	}
	for _, n := range g.nodes {
		for _, entrance := range n.entrances {
			entrance.Heal()
		}
	}
	for _, n := range g.nodes[1:] {
		harness.AwaitInfo(g.t, n.Client, "master_link_status", "up")
		harness.AwaitInfo(g.t, n.Client, "slave_priority", "100")
	}
	harness.AwaitInfo(g.t, primary.Client, "in_sync_replicas", "2")
}

func (g *replicaGroup) awaitEqual() {
	g.t.Helper()
	primary := g.nodes[0]
	harness.Eventually(g.t, "the brief keys have expired", func() bool { return len(primary.Must("KEYS", "brief*").Texts()) == 0 })
	for _, n := range g.nodes[1:] {
		peers.AwaitEqual(g.t, primary.Client, n.Client, 10)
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
	peers.Follow(last.Client, middle.entrances[last].Address)
	g.goOnWithout()
	harness.AwaitInfo(g.t, last.Client, "master_link_status", "up")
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
		peers.Follow(old.Client, successor.entrances[old].Address)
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
	peers.Follow(successor.Client, successor.entrances[successor].Address) // This leads nowhere, so its log stands still.
	peers.Follow(other.Client, successor.entrances[other].Address)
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
	harness.AwaitInfo(g.t, old.Client, "master_failover_state", "no-failover")
	harness.ExpectInfo(g.t, successor.Client, "role", "master")
	g.nodes[0], g.nodes[1] = successor, old
	return 0
}

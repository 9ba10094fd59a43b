package cluster

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cairn/codec"
	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

var clusterRounds = flag.Int("cluster-rounds", 3, "how many rounds of faults and reshards a cluster goes through")

// anchors are slots that never move, one in each shard.
var anchors = []int{0, 8000, 16383}

// clusterChaos is one round. It knows the roles as they were at its start.
type clusterChaos struct {
	*harness.Cluster
	t                        *testing.T
	rng                      *rand.Rand
	leader, primary, replica *harness.Node
}

// clusterFault begins a fault, and returns what ends it.
type clusterFault struct {
	name  string
	begin func(*clusterChaos) (end func())
}

var processFaults = []clusterFault{
	{"kill a primary", func(c *clusterChaos) func() { return c.kill(c.primary) }},
	{"pause a primary", func(c *clusterChaos) func() { return c.pause(c.primary) }},
	{"kill the leader", func(c *clusterChaos) func() { return c.kill(c.leader) }},
	{"pause the leader", func(c *clusterChaos) func() { return c.pause(c.leader) }},
	{"kill a replica", func(c *clusterChaos) func() { return c.kill(c.replica) }},
	{"pause a replica", func(c *clusterChaos) func() { return c.pause(c.replica) }},
	{"kill a primary and its replica", func(c *clusterChaos) func() { return c.kill(c.primary, c.replica) }},
	{"kill every node", func(c *clusterChaos) func() { return c.kill(c.Nodes...) }},
	{"restart a primary at once", func(c *clusterChaos) func() { c.kill(c.primary)(); return func() {} }},
	{"hand over", func(c *clusterChaos) func() { return c.ask(c.replica, "CLUSTER", "FAILOVER") }},
	{"force a failover", func(c *clusterChaos) func() { return c.ask(c.replica, "CLUSTER", "FAILOVER", "FORCE") }},
}

var networkFaults = []clusterFault{
	{"isolate a primary", func(c *clusterChaos) func() {
		return c.cut(func(from, to *harness.Node) bool { return from == c.primary || to == c.primary })
	}},
	{"isolate the leader", func(c *clusterChaos) func() {
		return c.cut(func(from, to *harness.Node) bool { return from == c.leader || to == c.leader })
	}},
	{"mute a primary", func(c *clusterChaos) func() {
		return c.cut(func(from, _ *harness.Node) bool { return from == c.primary })
	}},
	{"deafen a primary", func(c *clusterChaos) func() { return c.cut(func(_, to *harness.Node) bool { return to == c.primary }) }},
	{"deafen the leader", func(c *clusterChaos) func() { return c.cut(func(_, to *harness.Node) bool { return to == c.leader }) }},
	{"cut the way from a replica to its primary", func(c *clusterChaos) func() {
		return c.cut(func(from, to *harness.Node) bool { return from == c.replica && to == c.primary })
	}},
	{"isolate a primary with its replica", func(c *clusterChaos) func() { c.Isolate(c.primary, c.replica); return c.heal }},
	{"keep a primary from dialling", func(c *clusterChaos) func() {
		c.Cut(func(f harness.Flow) bool { return f.Dialer == c.primary })
		return c.heal
	}},
	{"cut a third of all ways", func(c *clusterChaos) func() {
		cut := map[[2]*harness.Node]bool{}
		for _, from := range c.Nodes {
			for _, to := range c.Nodes {
				cut[[2]*harness.Node{from, to}] = c.rng.IntN(3) == 0
			}
		}
		return c.cut(func(from, to *harness.Node) bool { return cut[[2]*harness.Node{from, to}] })
	}},
}

// lossFaults come alone: together with a partition they could take a shard's only copy.
var lossFaults = []clusterFault{
	{"erase a primary", func(c *clusterChaos) func() { return c.erase(c.primary) }},
	{"erase a replica", func(c *clusterChaos) func() { return c.erase(c.replica) }},
}

func (c *clusterChaos) heal() { c.Cut(nil) }

func (c *clusterChaos) cut(isCut func(from, to *harness.Node) bool) func() {
	c.Cut(func(f harness.Flow) bool { return isCut(f.Ends()) })
	return c.heal
}

func (c *clusterChaos) kill(nodes ...*harness.Node) func() {
	for _, n := range nodes {
		n.Kill()
	}
	return func() {
		for _, i := range c.rng.Perm(len(nodes)) {
			nodes[i].Start()
		}
	}
}

func (c *clusterChaos) pause(n *harness.Node) func() {
	n.Signal(syscall.SIGSTOP)
	return func() { n.Signal(syscall.SIGCONT) }
}

func (c *clusterChaos) erase(n *harness.Node) func() {
	n.Kill()
	eraseData(c.t, n)
	n.Start()
	return func() {}
}

func eraseData(t *testing.T, n *harness.Node) {
	if err := os.RemoveAll(filepath.Join(n.Dir, storage.Folder)); err != nil {
		t.Fatal(err)
	}
}

// ask takes any reply, since a fault may be in the way.
func (c *clusterChaos) ask(n *harness.Node, command ...string) func() {
	n.Send(command...)
	return func() { n.Receive() }
}

func (c *clusterChaos) draw() (faults []clusterFault) {
	one := func(from []clusterFault) clusterFault { return from[c.rng.IntN(len(from))] }
	switch draw := c.rng.IntN(10); {
	case draw < 1:
		return []clusterFault{one(lossFaults)}
	case draw < 4:
		return []clusterFault{one(processFaults)}
	case draw < 7:
		return []clusterFault{one(networkFaults)}
	}
	return []clusterFault{one(networkFaults), one(processFaults)}
}

// ownerOf is the primary of a slot, as one node has it.
func (p *nodeConns) ownerOf(asked *harness.Node, slot int) *harness.Node {
	reply, _ := p.do(asked, []string{"CLUSTER", "SLOTS"})
	for _, slots := range reply.Items {
		if slots.Items[0].Int() <= int64(slot) && int64(slot) <= slots.Items[1].Int() {
			return p.nodeAt(slots.Items[2].Items[1].Text)
		}
	}
	return nil
}

// tryReshard moves a slot to the shard of an anchor as redis-cli would, and reports whether it got to the end.
func (p *nodeConns) tryReshard(asked *harness.Node, slot, anchor int) bool {
	source, target, number := p.ownerOf(asked, slot), p.ownerOf(asked, anchor), strconv.Itoa(slot)
	if source == nil || target == nil || source == target {
		return source != nil && source == target
	}
	var reply harness.Reply
	do := func(n *harness.Node, command ...string) bool {
		var err error
		reply, err = p.do(n, command)
		return err == nil && !reply.IsError()
	}
	if !do(target, "CLUSTER", "SETSLOT", number, "IMPORTING", p.idOf(source)) || !do(source, "CLUSTER", "SETSLOT", number, "MIGRATING", p.idOf(target)) {
		return false
	}
	for do(source, "CLUSTER", "GETKEYSINSLOT", number, "1") && len(reply.Items) > 0 {
		if !do(source, "MIGRATE", "127.0.0.1", target.Port(), reply.Items[0].Text, "0", "500") {
			return false
		}
		time.Sleep(100 * time.Millisecond) // So that faults find the slot half moved.
	}
	return do(target, "CLUSTER", "SETSLOT", number, "NODE", p.idOf(target))
}

func (p *nodeConns) idOf(n *harness.Node) string {
	reply, _ := p.do(n, []string{"CLUSTER", "MYID"})
	return reply.Text
}

// resharder moves each slot to the next shard, and then sets done.
func (c *clusterChaos) resharder(rng *rand.Rand, slots []int, done *atomic.Bool) func(*atomic.Bool) {
	conns, targets := newNodeConns(c.Cluster, 2*time.Second), map[int]int{}
	for _, slot := range slots {
		owner := conns.ownerOf(c.leader, slot)
		at := slices.IndexFunc(anchors, func(anchor int) bool { return conns.ownerOf(c.leader, anchor) == owner })
		targets[slot] = anchors[(at+1)%len(anchors)]
	}
	return func(*atomic.Bool) {
		if len(slots) == 0 {
			conns.close()
			done.Store(true)
		} else if conns.tryReshard(c.Nodes[rng.IntN(len(c.Nodes))], slots[0], targets[slots[0]]) {
			slots = slots[1:]
		}
	}
}

// keysOfRound are three in each of two slots for every shard.
func (c *clusterChaos) keysOfRound(round int) (keys []string, slots []int) {
	for i := 0; len(slots) < 6; i++ {
		tag := fmt.Sprintf("{%d.%d}", round, i)
		if slot := codec.Slot([]byte(tag)); slot*3/16384 == len(slots)%3 && !slices.Contains(anchors, slot) && !slices.Contains(slots, slot) {
			keys, slots = append(keys, tag+"a", tag+"b", tag+"log"), append(slots, slot)
		}
	}
	return keys, slots
}

func TestAClusterStaysLinearizableThroughFaults(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, 3, 1)
	spare := cluster.Add() // One shard has two replicas.
	spare.Must(cluster.Nodes[0].Meet()...)
	spare.Must("CLUSTER", "REPLICATE", cluster.Nodes[0].ID)
	kept, operations, acknowledged := map[string]string{}, 0, 0
	for round := range *clusterRounds {
		cluster.Settle()
		rng := rand.New(rand.NewPCG(*workload.Seed, uint64(round)))
		fork := func() *rand.Rand { return rand.New(rand.NewPCG(rng.Uint64(), 0)) }
		c := &clusterChaos{Cluster: cluster, t: t, rng: rng, leader: leaderOf(t, cluster)}
		replicas := slices.DeleteFunc(slices.Clone(c.Nodes), (*harness.Node).IsPrimary)
		c.replica = replicas[rng.IntN(len(replicas))]
		c.primary = c.Node(c.replica.Line(c.replica)[3])

		keys, slots := c.keysOfRound(round)
		var quiet []string // One in each shard, in the slots that stay.
		for _, key := range keys[len(keys)/2:] {
			if tag, isLog := strings.CutSuffix(key, "log"); isLog {
				quiet = append(quiet, tag+"quiet")
			}
		}
		h := &keyHistory{t: t, keys: slices.Concat(keys, quiet), began: time.Now()}
		var resharded atomic.Bool
		loads := []func(*atomic.Bool){c.resharder(fork(), slots[:3], &resharded)}
		for i, n := range c.Nodes {
			loads = append(loads, h.worker(cluster, fork(), i, keys), h.prober(cluster, fork(), n, keys), h.prober(cluster, fork(), n, quiet))
		}
		for _, key := range quiet {
			loads = append(loads, h.witness(cluster, fork(), key))
		}
		stop := workload.KeepBusy(t, loads...)
		var names []string
		var ends []func()
		for _, fault := range c.draw() {
			time.Sleep(time.Duration(200+rng.IntN(1000)) * time.Millisecond)
			names, ends = append(names, fault.name), append(ends, fault.begin(c))
		}
		time.Sleep(time.Duration(500+rng.IntN(3000)) * time.Millisecond)
		for _, end := range ends {
			end()
		}
		cluster.Settle()
		harness.Eventually(t, "the slots have moved", resharded.Load)
		stop()

		maps.Copy(kept, h.finish(cluster))
		operations, acknowledged = operations+len(h.operations), acknowledged+h.acknowledged
		t.Logf("round %d, %q: %d operations in %.1f s", round, names, len(h.operations), time.Since(h.began).Seconds())
		if h.acknowledged == 0 || t.Failed() {
			t.Fatalf("round %d of seed %d failed, with %d acknowledged writes", round, *workload.Seed, h.acknowledged)
		}
	}
	t.Logf("%d operations, of which %d acknowledged writes; %s epochs", operations, acknowledged, cluster.Nodes[0].State("cluster_current_epoch"))

	(&clusterChaos{rng: rand.New(rand.NewPCG(*workload.Seed, 0))}).kill(cluster.Nodes...)()
	cluster.Settle()
	expectKept(t, cluster, kept)
	for _, n := range cluster.Nodes {
		n.Stop()
		harness.CheckDir(t, n.Dir)
	}
}

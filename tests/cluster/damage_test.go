package cluster

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

var clusterDamages = flag.Int("cluster-damages", 4, "how many random damages the nodes of clusters are dealt")

// damageTargets are the kinds of file, as patterns in the store's folder.
var damageTargets = []string{"tables/*.sst", "log/*.log", manifests, "../nodes.conf"}

// bulkReader asks one node for values that do not change. Any error is allowed that promises nothing.
func bulkReader(t *testing.T, c *harness.Cluster, rng *rand.Rand, n *harness.Node, values map[string]string) func(*atomic.Bool) {
	keys := slices.Sorted(maps.Keys(values))
	return func(stop *atomic.Bool) {
		conns := newNodeConns(c, time.Second)
		defer conns.close()
		for ; !stop.Load(); time.Sleep(5 * time.Millisecond) {
			key := keys[rng.IntN(len(keys))]
			if reply, err := conns.do(n, []string{"READONLY"}, []string{"GET", key}); err == nil && !reply.IsError() && reply.Text != values[key] {
				t.Errorf("GET %s on %s gives %s", key, n.Dir, reply)
			}
			if reply, err := conns.do(n, []string{"DBSIZE"}); err == nil && !reply.IsError() && reply.Int() < int64(len(keys)) {
				t.Errorf("DBSIZE on %s gives %s", n.Dir, reply)
			}
		}
	}
}

// awaitScrub stands in for the week within which a scrub comes, and for a supervisor that starts a node which has stopped.
func awaitScrub(t *testing.T, c *harness.Cluster, n *harness.Node) {
	t.Helper()
	conns := newNodeConns(c, time.Minute)
	defer conns.close()
	harness.Eventually(t, "a scrub finds the node sound", func() bool {
		reply, err := conns.do(n, []string{"CAIRN.DAMAGE", "SCRUB"})
		if err != nil {
			t.Logf("the node has stopped: %v", n.Process().Wait())
			n.Kill()
			n.Start()
		}
		time.Sleep(50 * time.Millisecond)
		return err == nil && reply.String() == "0" && !hasLostData(n)
	})
}

// dealDamage damages a file of a node that runs, has been stopped or has been killed, and leaves it running.
func dealDamage(t *testing.T, rng *rand.Rand, n *harness.Node, target string) string {
	role := map[bool]string{true: "primary", false: "replica"}[n.IsPrimary()]
	state := []string{"running", "running", "stopped", "killed"}[rng.IntN(4)]
	switch state {
	case "running":
		n.Signal(syscall.SIGSTOP) // Otherwise the file may go before it is opened.
		defer n.Signal(syscall.SIGCONT)
	case "stopped":
		n.Stop()
	default:
		n.Kill()
	}
	damage, files := harness.Damage(rng.IntN(int(harness.Damages))), storeFiles(t, n, target)
	dealt := fmt.Sprintf("%s %s: %s", state, role, damage.Deal(t, files[rng.IntN(len(files))], rng))
	if t.Log(dealt); state != "running" {
		n.Start()
	}
	return dealt
}

func TestAClusterHealsRandomDamageAndGivesNoWrongReply(t *testing.T) {
	t.Parallel()
	for replicas := 1; replicas <= 2; replicas++ { // With one voter, and with three.
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			c, values := startFilledShard(t, replicas)
			for round := (replicas - 1) * *clusterDamages / 2; round < replicas**clusterDamages/2; round++ {
				rng := rand.New(rand.NewPCG(*workload.Seed, uint64(round)))
				fork := func() *rand.Rand { return rand.New(rand.NewPCG(rng.Uint64(), 0)) }
				victim := primaryOfShard(c)
				if rng.IntN(2) == 0 {
					victim = replicaOf(c, victim)
				}
				writeBulk(t, primaryOfShard(c), rng, values, 300)
				victim.Must("SAVE") // It takes a checkpoint, so that some values are in tables and some only in the log.
				writeBulk(t, primaryOfShard(c), rng, values, 100)
				expectEqualCopies(t, c)

				h := &keyHistory{t: t, keys: []string{fmt.Sprint(round, "a"), fmt.Sprint(round, "log")}, began: time.Now(), damaged: true}
				var loads []func(*atomic.Bool)
				for i, n := range c.Nodes {
					loads = append(loads, h.worker(c, fork(), i, h.keys), bulkReader(t, c, fork(), n, values))
				}
				stop := workload.KeepBusy(t, loads...)
				time.Sleep(100 * time.Millisecond)
				id := victim.ID
				dealt := dealDamage(t, rng, victim, damageTargets[round%len(damageTargets)])
				awaitScrub(t, c, victim)
				c.Settle()
				// What only its cache or its open files have made up for shows after a crash.
				victim.Kill()
				victim.Start()
				awaitScrub(t, c, victim)
				c.Settle()
				stop()

				h.finish(c)
				if expectHealed(t, c, values); victim.ID != id || h.acknowledged == 0 || t.Failed() {
					t.Fatalf("round %d of seed %d failed, with %d acknowledged writes: %s", round, *workload.Seed, h.acknowledged, dealt)
				}
			}
			for _, n := range c.Nodes {
				n.Stop()
				harness.CheckDir(t, n.Dir)
			}
		})
	}
}

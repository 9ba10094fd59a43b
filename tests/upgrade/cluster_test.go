package upgrade

import (
	"slices"
	"testing"

	"cairn/tests/harness"
)

func TestAClusterIsUpgradedOneNodeAtATime(t *testing.T) {
	release, current := binaries(t)
	c := harness.StartCluster(t, release, 2, 1, slices.Concat(commonFlags, []string{"--cluster-node-timeout", "3000"})...)
	nodes := slices.Clone(c.Nodes)
	primaries, replicas := nodes[:2], nodes[2:]
	l := startLoad(t, func() (addresses []string) {
		for _, n := range nodes {
			if p := n.Process(); p != nil {
				addresses = append(addresses, p.Address)
			}
		}
		return addresses
	})
	upgrade := func(n *harness.Node, stop func()) {
		stop()
		n.Program = current
		n.Start()
		c.Settle()
		l.awaitMore()
	}
	for i, n := range replicas {
		upgrade(n, n.Stop)
		n.Must("CLUSTER", "FAILOVER")
		harness.Eventually(t, "the replica has taken over", func() bool { return n.IsPrimary() && !primaries[i].IsPrimary() })
		c.Settle()
	}
	upgrade(primaries[0], primaries[0].Kill)
	expectHeldBack(t, replicas[0].Client, "127.0.0.1:"+primaries[1].Port()) // That is in the other shard.

	// A node's own file has been converted, so the way back is by a new node.
	primaries[0].Stop()
	expectRefusal(t, release, primaries[0].Dir, "nodes.conf", "--cluster-enabled", "yes", "--cluster-port", harness.UnusedPort(t))
	primaries[0].Start()
	added := c.Add()
	replicas[0].Must(added.Meet()...)
	added.Must("CLUSTER", "REPLICATE", replicas[0].ID)
	c.Settle()

	upgrade(added, added.Stop)
	upgrade(primaries[1], primaries[1].Stop)
	for _, n := range c.Nodes {
		harness.AwaitInfo(t, n.Client, "storage_format", "2")
	}
	l.awaitMore()
	l.stop()
	c.Settle()
	serving := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *harness.Node) bool { return !n.IsPrimary() })
	l.expectWhole(serving[0].Client, serving[1].Client)
	for _, n := range c.Nodes {
		n.Stop()
		harness.CheckDir(t, n.Dir)
	}
}

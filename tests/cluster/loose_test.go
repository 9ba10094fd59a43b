package cluster

import (
	"math/rand/v2"
	"testing"

	"cairn/tests/contents"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

func TestLooseLeavesSurviveAFullSyncAFailoverAndAKill(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(*workload.Seed, 0))
	c := startCluster(t, 1, 0, harness.WithDebug("--cluster-node-timeout", "15000", "--replica-ack-timeout", "15000")...)
	first := c.Nodes[0]
	harness.Loosen(first.Client)
	workload.EditCollections(t, first.Client, rng)

	second := c.Add()
	first.Must(second.Meet()...)
	harness.Eventually(t, "the new node follows", func() bool { return !second.Do("CLUSTER", "REPLICATE", first.ID).IsError() })
	c.Settle()
	workload.EditCollections(t, first.Client, rng)
	want := contents.Read(first.Client)
	second.Must("CLUSTER", "FAILOVER")
	c.Settle()
	harness.RequireLoosened(t, harness.MemberWrites(second.Client))
	if difference := contents.Difference(contents.Read(second.Client), want); difference != "" {
		t.Fatalf("after the failover, %s", difference)
	}

	workload.EditCollections(t, second.Client, rng)
	first.Kill()
	first.Start()
	c.Settle()
	first.Must("READONLY")
	if difference := contents.Difference(contents.Read(first.Client), contents.Read(second.Client)); difference != "" {
		t.Fatalf("after the kill, %s", difference)
	}
	for _, n := range c.Nodes {
		n.Kill()
		harness.CheckDir(t, n.Dir)
	}
}

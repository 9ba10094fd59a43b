package cluster

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// repairInPlace gives a stopped node what cairn repair saves of its data.
func repairInPlace(t *testing.T, n *harness.Node) {
	t.Helper()
	to, data := filepath.Join(n.Dir, "repaired"), filepath.Join(n.Dir, storage.Folder)
	harness.ExpectExit(t, 0, "saved", "repair", "--dir", n.Dir, "--to", to)
	if err := os.RemoveAll(data); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(filepath.Join(to, storage.Folder), data); err != nil {
		t.Fatal(err)
	}
}

func awaitProblem(t *testing.T, n *harness.Node) {
	t.Helper()
	harness.Eventually(t, "the shard waits", func() bool {
		return n.State("cluster_problem") == "CLUSTERDOWN: the shard's primary has lost its data, and no replica has taken over"
	})
}

func TestTakeoverLetsARepairedPrimaryServeBeforeOutdatedReplicas(t *testing.T) {
	t.Parallel()
	c, values := startFilledShard(t, 4)
	primary, running, down := c.Nodes[0], c.Nodes[1:4], c.Nodes[4]
	expectRefusal(t, primary, "to a replica", "CLUSTER", "FAILOVER", "TAKEOVER")
	for _, n := range running {
		n.Must("CONFIG", "SET", "replica-ack", "async")
	}
	down.Kill()
	harness.Eventually(t, "no replica is in sync", func() bool { return primary.State("cluster_in_sync_replicas") == "" })
	running[0].Kill()
	writeBulk(t, primary, rand.New(rand.NewPCG(*workload.Seed, 1)), values, 100)
	primary.Stop()
	running[0].Start()
	breakManifest(t, primary)
	primary.Start()
	awaitProblem(t, primary)
	expectRefusal(t, primary, "set aside", "CLUSTER", "FAILOVER", "TAKEOVER")

	primary.Stop()
	repairInPlace(t, primary)
	primary.Start()
	awaitProblem(t, primary)
	expectRefusal(t, primary, "TAKEOVER", "CLUSTER", "FAILOVER", "FORCE")
	primary.Must("CLUSTER", "FAILOVER", "TAKEOVER")
	primary.Expect(strconv.Quote(values["bulk1"]), "GET", "bulk1")
	down.Start()
	for _, n := range running {
		n.Must("CONFIG", "SET", "replica-ack", "sync")
	}
	expectHealed(t, c, values)
}

func TestTakeoverOnAPrimaryNeverDiscardsAnInSyncReplica(t *testing.T) {
	t.Parallel()
	c, values := startFilledShard(t, 2)
	for _, n := range c.Nodes {
		n.Kill()
	}
	primary := c.Nodes[0]
	for _, n := range c.Nodes[:2] {
		eraseData(t, n)
		n.Start()
	}
	awaitProblem(t, primary)
	harness.Eventually(t, "one replica is left in sync", func() bool { return primary.State("cluster_in_sync_replicas") == c.Nodes[2].ID })
	expectRefusal(t, primary, c.Nodes[2].ID, "CLUSTER", "FAILOVER", "TAKEOVER")
	c.Nodes[2].Start()
	expectHealed(t, c, values)
}

func TestANodeThatCannotStartAndHasLostItsFileHeals(t *testing.T) {
	t.Parallel()
	c, values := startFilledShard(t, 2)
	for _, n := range []*harness.Node{c.Nodes[1], c.Nodes[0]} {
		n.Stop()
		breakManifest(t, n)
		harness.MissingFile.DealAt(t, filepath.Join(n.Dir, "nodes.conf"), 0)
		n.Start()
		expectHealed(t, c, values)
	}
}

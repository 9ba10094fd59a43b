package replication

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/peers"
)

var sentinelFailovers = flag.Int("sentinel-failovers", 2, "how many failovers three real sentinels carry out")

func TestSentinelFailoversLoseNoAcknowledgedWrite(t *testing.T) {
	g := peers.StartWatchedGroup(t)
	stop := g.Write()
	for round := range *sentinelFailovers {
		old := g.Settle()
		g.Written.AwaitMore(t, 200)
		if round%2 == 0 {
			old.Process.Load().Kill()
		} else {
			old.Proxy.Cut(harness.BothWays)
		}
		g.AwaitSuccessorOf(old)
		g.Written.AwaitMore(t, 200)
		if round%2 == 0 {
			old.Start(t)
		} else {
			old.Proxy.Reset()
			old.Proxy.Heal()
		}
	}
	emptied := g.Settle()
	stop()

	// At last the primary loses its disk, and is back before the sentinels miss it.
	emptied.Process.Load().Kill()
	if err := os.RemoveAll(filepath.Join(emptied.Dir, storage.Folder)); err != nil {
		t.Fatal(err)
	}
	emptied.Start(t)
	primary := g.Settle()
	if primary == emptied {
		t.Fatal("the primary that lost its data is still the primary")
	}
	g.Verify(primary)
	t.Logf("%d failovers, %d acknowledged writes", *sentinelFailovers, g.Written.Count())
}

func TestSentinelLosesNoWriteWhenThePrimaryAndAReplicaAreCutOff(t *testing.T) {
	g := peers.StartWatchedGroup(t)
	old, near := g.Nodes[0], g.Nodes[1]
	near.Proxy.Cut(harness.BothWays)
	c := harness.Connect(t, near.Address())
	peers.Follow(c, old.Address()) // Its link then outlasts the cut of the primary's proxy.
	harness.AwaitInfo(t, c, "slave_priority", "100")
	stop := g.Write()
	g.Written.AwaitMore(t, 200)
	old.Proxy.Cut(harness.BothWays)
	g.AwaitSuccessorOf(old)
	harness.Eventually(t, "the old primary has acted on the silence", func() bool {
		return strings.Contains(harness.FileText(t, old.Process.Load().LogPath), "refusing writes") ||
			strings.Contains(peers.Ask(old.Address(), "INFO", "replication"), "in_sync_replicas:1")
	})
	g.Written.AwaitMore(t, 200)
	for _, n := range []*peers.WatchedNode{old, near} {
		n.Proxy.Heal() // The hellos that were held back still name the old primary.
	}
	primary := g.Settle()
	stop()
	g.Verify(primary)
}

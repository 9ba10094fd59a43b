package replication

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

// hear has some Sentinels send a node their hellos, until stop is called.
func hear(t *testing.T, node *peers.Peer, sentinels, epoch int, primary string) (stop func()) {
	return workload.KeepBusy(t, func(*atomic.Bool) {
		for sentinel := range sentinels {
			peers.Ask(node.TCPAddress, peers.HelloOf(sentinel, epoch, primary)...)
		}
		time.Sleep(300 * time.Millisecond)
	})
}

func TestAPrimaryDropsAReplicaOnlyWhileMostSentinelsVouchForIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		sentinels int
		namesIt   bool // Whether they name the primary, or else the replica that is cut off.
		restarts  bool
	}{
		"it is cut off from all":            {0, true, false},
		"it is cut off from most":           {1, true, false},
		"it returns, and hears few":         {1, true, true},
		"it returns, and has been replaced": {3, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary, far, link := peers.StartPair(t)
			near := peers.StartPeer(t)
			peers.Follow(near.Client, primary.TCPAddress)
			harness.AwaitInfo(t, primary.Client, "in_sync_replicas", "2")
			for sentinel := range 3 {
				primary.Must(peers.HelloOf(sentinel, 0, primary.TCPAddress)...)
			}
			link.Cut(harness.BothWays)
			link.Reset()
			if c.restarts {
				primary.RestartAndConnect()
				harness.Eventually(t, "the near replica is back", func() bool { return strings.Contains(primary.Info("slave0"), "in_sync=1") })
			}
			stop := hear(t, primary, c.sentinels, 0, map[bool]string{true: primary.TCPAddress, false: far.TCPAddress}[c.namesIt])
			primary.Must("CONFIG", "SET", "replica-ack-timeout", "1000")
			if reply, err := primary.Connect().Conn.Do("SET", "k", "v"); err == nil && !reply.IsError() {
				t.Fatal("a write was acknowledged that the replica lacks which Sentinel may have promoted")
			}
			harness.ExpectInfo(t, primary.Client, "in_sync_replicas", "2")

			stop()
			hear(t, primary, 2, 0, primary.TCPAddress)
			harness.Eventually(t, "it goes on without that replica", func() bool { return peers.Ask(primary.TCPAddress, "SET", "k", "w") == "OK" })
		})
	}
}

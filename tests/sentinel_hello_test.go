package tests

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cairn/tests/harness"
)

// helloOf is what a Sentinel publishes.
func helloOf(sentinel, epoch int, primary string) []string {
	message := fmt.Sprintf("127.0.0.1,%d,%040d,%d,group,%s,%d", sentinel+1, sentinel, epoch, strings.Replace(primary, ":", ",", 1), epoch)
	return []string{"PUBLISH", "__sentinel__:hello", message}
}

// hear has some Sentinels send a node their hellos, until stop is called.
func hear(t *testing.T, node *peer, sentinels, epoch int, primary string) (stop func()) {
	return keepBusy(t, func(*atomic.Bool) {
		for sentinel := range sentinels {
			ask(node.address, helloOf(sentinel, epoch, primary)...)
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
			primary, far, link := startPair(t)
			near := startPeer(t)
			follow(near.Client, primary.address)
			awaitInfo(t, primary.Client, "in_sync_replicas", "2")
			for sentinel := range 3 {
				primary.Must(helloOf(sentinel, 0, primary.address)...)
			}
			link.Cut(harness.BothWays)
			link.Reset()
			if c.restarts {
				primary.restart()
				harness.Eventually(t, "the near replica is back", func() bool { return strings.Contains(primary.Info("slave0"), "in_sync=1") })
			}
			stop := hear(t, primary, c.sentinels, 0, map[bool]string{true: primary.address, false: far.address}[c.namesIt])
			primary.Must("CONFIG", "SET", "replica-ack-timeout", "1000")
			if reply, err := primary.Connect().Conn.Do("SET", "k", "v"); err == nil && !reply.IsError() {
				t.Fatal("a write was acknowledged that the replica lacks which Sentinel may have promoted")
			}
			expectInfo(t, primary.Client, "in_sync_replicas", "2")

			stop()
			hear(t, primary, 2, 0, primary.address)
			harness.Eventually(t, "it goes on without that replica", func() bool { return ask(primary.address, "SET", "k", "w") == "OK" })
		})
	}
}

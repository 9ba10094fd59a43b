package peers

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// HelloOf is what a Sentinel publishes.
func HelloOf(sentinel, epoch int, primary string) []string {
	message := fmt.Sprintf("127.0.0.1,%d,%040d,%d,group,%s,%d", sentinel+1, sentinel, epoch, strings.Replace(primary, ":", ",", 1), epoch)
	return []string{"PUBLISH", "__sentinel__:hello", message}
}

// WatchedNode is known to sentinels and replicas by its proxy's address. Clients
// go straight to it, so they can still write to a primary that is cut off.
type WatchedNode struct {
	Dir     string
	Proxy   *harness.Proxy
	Process atomic.Pointer[harness.Process]
}

// Address is where clients reach the node. It changes with each start.
func (n *WatchedNode) Address() string { return n.Process.Load().Address }

// Start runs the binary with the cairn.conf in the node's directory, and points the proxy at it.
func (n *WatchedNode) Start(t *testing.T) {
	n.Process.Store(harness.StartBinary(t, n.Dir, filepath.Join(n.Dir, "cairn.conf")))
	n.Proxy.SetTarget(n.Address())
}

// Ask gives "" where the server does not answer, as when Sentinel has just closed its clients.
func Ask(address string, args ...string) string {
	conn, err := harness.Dial(address)
	if err != nil {
		return ""
	}
	defer func() { _ = conn.Close() }()
	reply, _ := conn.Do(args...)
	return strings.Join(reply.Texts(), " ")
}

// WatchedGroup is three nodes under three real sentinels.
type WatchedGroup struct {
	t         *testing.T
	Nodes     []*WatchedNode
	sentinels []string
	Written   workload.Ledger
}

// StartWatchedGroup marks the test as parallel, and returns once the sentinels know a primary with two replicas in sync.
func StartWatchedGroup(t *testing.T) *WatchedGroup {
	program := harness.Tool(t, "redis-sentinel")
	t.Parallel()
	g := &WatchedGroup{t: t}
	for i := range 3 {
		n := &WatchedNode{Dir: harness.TempDir(t), Proxy: harness.StartProxy(t, "")}
		_, port, _ := net.SplitHostPort(n.Proxy.Address)
		settings := "maxmemory 64mb\nreplica-announce-port " + port + "\n"
		if i > 0 {
			settings += "replicaof " + strings.Replace(g.Nodes[0].Proxy.Address, ":", " ", 1) + "\n"
		}
		harness.WriteFile(t, filepath.Join(n.Dir, "cairn.conf"), settings)
		n.Start(t)
		g.Nodes = append(g.Nodes, n)
	}
	for range 3 {
		g.sentinels = append(g.sentinels, StartSentinel(t, program, g.Nodes[0].Proxy.Address))
	}
	g.Settle()
	return g
}

// agreedPrimary is nil while the sentinels differ.
func (g *WatchedGroup) agreedPrimary() *WatchedNode {
	for _, n := range g.Nodes {
		if !slices.ContainsFunc(g.sentinels, func(s string) bool {
			return Ask(s, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "group") != strings.Replace(n.Proxy.Address, ":", " ", 1)
		}) {
			return n
		}
	}
	return nil
}

// Settle waits until the sentinels agree on a primary that has two replicas in sync, and returns it.
func (g *WatchedGroup) Settle() (primary *WatchedNode) {
	g.t.Helper()
	harness.Eventually(g.t, "the sentinels know a primary with two replicas in sync", func() bool {
		primary = g.agreedPrimary()
		return primary != nil && strings.Count(Ask(primary.Address(), "INFO", "replication"), "in_sync=1") == 2 &&
			!slices.ContainsFunc(g.sentinels, func(s string) bool {
				replicas := Ask(s, "SENTINEL", "REPLICAS", "group")
				return strings.Count(replicas, "slave-priority 100") != 2 || strings.Count(replicas, "master-link-status ok") != 2 ||
					!strings.Contains(Ask(s, "SENTINEL", "MASTER", "group"), "num-other-sentinels 2")
			})
	})
	return primary
}

// AwaitSuccessorOf waits until the sentinels agree on a primary other than old.
func (g *WatchedGroup) AwaitSuccessorOf(old *WatchedNode) {
	g.t.Helper()
	harness.Eventually(g.t, "a failover is agreed", func() bool {
		successor := g.agreedPrimary()
		return successor != nil && successor != old
	})
}

// Write offers every node writes all the time, so one that wrongly takes them is found out.
func (g *WatchedGroup) Write() (stop func()) {
	var loads []func(*atomic.Bool)
	for _, n := range slices.Concat(g.Nodes, g.Nodes) {
		loads = append(loads, func(stop *atomic.Bool) { g.Written.Write(n.Address(), stop) })
	}
	return workload.KeepBusy(g.t, loads...)
}

// Verify requires every acknowledged write on every node.
func (g *WatchedGroup) Verify(primary *WatchedNode) {
	g.t.Helper()
	g.Written.Verify(g.t, primary.Address())
	for _, n := range g.Nodes {
		if n != primary {
			AwaitEqual(g.t, harness.Connect(g.t, primary.Address()), harness.Connect(g.t, n.Address()), 10)
		}
	}
}

// StartSentinel starts a real sentinel that watches the primary under the name "group", with a quorum of two.
func StartSentinel(t *testing.T, program, primary string) (address string) {
	dir := harness.TempDir(t)
	file := filepath.Join(dir, "sentinel.conf")
	harness.WriteFile(t, file, "sentinel monitor group "+strings.Replace(primary, ":", " ", 1)+" 2\n"+
		"sentinel down-after-milliseconds group 1500\nsentinel failover-timeout group 3000\nsentinel parallel-syncs group 2\n")
	process, err := harness.Launch(program, dir, file)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	// With its usual periods, each round would take half a minute.
	harness.Connect(t, process.Address).Must("SENTINEL", "DEBUG", "INFO-PERIOD", "500", "PUBLISH-PERIOD", "500", "TILT-PERIOD", "1000")
	return process.Address
}

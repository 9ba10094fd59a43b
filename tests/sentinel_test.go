package tests

import (
	"flag"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"cairn/storage"
	"cairn/tests/harness"
)

var sentinelFailovers = flag.Int("sentinel-failovers", 2, "how many failovers three real sentinels carry out")

// watchedNode is known to sentinels and replicas by its proxy's address. Clients
// go straight to it, so they can still write to a primary that is cut off.
type watchedNode struct {
	dir     string
	proxy   *harness.Proxy
	process atomic.Pointer[harness.Process]
}

func (n *watchedNode) address() string { return n.process.Load().Address }

func (n *watchedNode) start(t *testing.T) {
	n.process.Store(startBinary(t, n.dir, filepath.Join(n.dir, "cairn.conf")))
	n.proxy.SetTarget(n.address())
}

// ask gives "" where the server does not answer, as when Sentinel has just closed its clients.
func ask(address string, args ...string) string {
	conn, err := harness.Dial(address)
	if err != nil {
		return ""
	}
	defer func() { _ = conn.Close() }()
	reply, _ := conn.Do(args...)
	return strings.Join(reply.Texts(), " ")
}

// watchedGroup is three nodes under three real sentinels.
type watchedGroup struct {
	t         *testing.T
	nodes     []*watchedNode
	sentinels []string
	written   ledger
}

func startWatchedGroup(t *testing.T) *watchedGroup {
	program := harness.Tool(t, "redis-sentinel")
	t.Parallel()
	g := &watchedGroup{t: t}
	for i := range 3 {
		n := &watchedNode{dir: harness.TempDir(t), proxy: harness.StartProxy(t, "")}
		_, port, _ := net.SplitHostPort(n.proxy.Address)
		settings := "maxmemory 64mb\nreplica-announce-port " + port + "\n"
		if i > 0 {
			settings += "replicaof " + strings.Replace(g.nodes[0].proxy.Address, ":", " ", 1) + "\n"
		}
		writeFile(t, filepath.Join(n.dir, "cairn.conf"), settings)
		n.start(t)
		g.nodes = append(g.nodes, n)
	}
	for range 3 {
		g.sentinels = append(g.sentinels, startSentinel(t, program, g.nodes[0].proxy.Address))
	}
	g.settle()
	return g
}

// agreedPrimary is nil while the sentinels differ.
func (g *watchedGroup) agreedPrimary() *watchedNode {
	for _, n := range g.nodes {
		if !slices.ContainsFunc(g.sentinels, func(s string) bool {
			return ask(s, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "group") != strings.Replace(n.proxy.Address, ":", " ", 1)
		}) {
			return n
		}
	}
	return nil
}

func (g *watchedGroup) settle() (primary *watchedNode) {
	g.t.Helper()
	harness.Eventually(g.t, "the sentinels know a primary with two replicas in sync", func() bool {
		primary = g.agreedPrimary()
		return primary != nil && strings.Count(ask(primary.address(), "INFO", "replication"), "in_sync=1") == 2 &&
			!slices.ContainsFunc(g.sentinels, func(s string) bool {
				replicas := ask(s, "SENTINEL", "REPLICAS", "group")
				return strings.Count(replicas, "slave-priority 100") != 2 || strings.Count(replicas, "master-link-status ok") != 2 ||
					!strings.Contains(ask(s, "SENTINEL", "MASTER", "group"), "num-other-sentinels 2")
			})
	})
	return primary
}

func (g *watchedGroup) awaitSuccessorOf(old *watchedNode) {
	g.t.Helper()
	harness.Eventually(g.t, "a failover is agreed", func() bool {
		successor := g.agreedPrimary()
		return successor != nil && successor != old
	})
}

// write offers every node writes all the time, so one that wrongly takes them is found out.
func (g *watchedGroup) write() (stop func()) {
	var loads []func(*atomic.Bool)
	for _, n := range slices.Concat(g.nodes, g.nodes) {
		loads = append(loads, func(stop *atomic.Bool) { g.written.write(n.address(), stop) })
	}
	return keepBusy(g.t, loads...)
}

// verify requires every acknowledged write on every node.
func (g *watchedGroup) verify(primary *watchedNode) {
	g.t.Helper()
	g.written.verify(g.t, primary.address())
	for _, n := range g.nodes {
		if n != primary {
			awaitEqual(g.t, harness.Connect(g.t, primary.address()), harness.Connect(g.t, n.address()), 10)
		}
	}
}

func TestSentinelFailoversLoseNoAcknowledgedWrite(t *testing.T) {
	g := startWatchedGroup(t)
	stop := g.write()
	for round := range *sentinelFailovers {
		old := g.settle()
		g.written.awaitMore(t, 200)
		if round%2 == 0 {
			old.process.Load().Kill()
		} else {
			old.proxy.Cut(harness.BothWays)
		}
		g.awaitSuccessorOf(old)
		g.written.awaitMore(t, 200)
		if round%2 == 0 {
			old.start(t)
		} else {
			old.proxy.Reset()
			old.proxy.Heal()
		}
	}
	emptied := g.settle()
	stop()

	// At last the primary loses its disk, and is back before the sentinels miss it.
	emptied.process.Load().Kill()
	if err := os.RemoveAll(filepath.Join(emptied.dir, storage.Folder)); err != nil {
		t.Fatal(err)
	}
	emptied.start(t)
	primary := g.settle()
	if primary == emptied {
		t.Fatal("the primary that lost its data is still the primary")
	}
	g.verify(primary)
	t.Logf("%d failovers, %d acknowledged writes", *sentinelFailovers, g.written.count())
}

func TestSentinelLosesNoWriteWhenThePrimaryAndAReplicaAreCutOff(t *testing.T) {
	g := startWatchedGroup(t)
	old, near := g.nodes[0], g.nodes[1]
	near.proxy.Cut(harness.BothWays)
	c := harness.Connect(t, near.address())
	follow(c, old.address()) // Its link then outlasts the cut of the primary's proxy.
	awaitInfo(t, c, "slave_priority", "100")
	stop := g.write()
	g.written.awaitMore(t, 200)
	old.proxy.Cut(harness.BothWays)
	g.awaitSuccessorOf(old)
	harness.Eventually(t, "the old primary has acted on the silence", func() bool {
		return strings.Contains(fileText(t, old.process.Load().LogPath), "refusing writes") ||
			strings.Contains(ask(old.address(), "INFO", "replication"), "in_sync_replicas:1")
	})
	g.written.awaitMore(t, 200)
	for _, n := range []*watchedNode{old, near} {
		n.proxy.Heal() // The hellos that were held back still name the old primary.
	}
	primary := g.settle()
	stop()
	g.verify(primary)
}

func startSentinel(t *testing.T, program, primary string) (address string) {
	dir := harness.TempDir(t)
	file := filepath.Join(dir, "sentinel.conf")
	writeFile(t, file, "sentinel monitor group "+strings.Replace(primary, ":", " ", 1)+" 2\n"+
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

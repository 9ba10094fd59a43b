package tests

import (
	"flag"
	"fmt"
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

func TestSentinelFailoversLoseNoAcknowledgedWrite(t *testing.T) {
	program := harness.Tool(t, "redis-sentinel")
	t.Parallel()
	nodes := make([]*watchedNode, 3)
	for i := range nodes {
		nodes[i] = &watchedNode{dir: harness.TempDir(t), proxy: harness.StartProxy(t, "")}
		_, port, _ := net.SplitHostPort(nodes[i].proxy.Address)
		settings := "maxmemory 64mb\nreplica-announce-port " + port + "\n"
		if i > 0 {
			settings += "replicaof " + strings.Replace(nodes[0].proxy.Address, ":", " ", 1) + "\n"
		}
		writeFile(t, filepath.Join(nodes[i].dir, "cairn.conf"), settings)
		nodes[i].start(t)
	}
	var sentinels []string
	for range 3 {
		sentinels = append(sentinels, startSentinel(t, program, nodes[0].proxy.Address))
	}
	// agreedPrimary is nil while the sentinels differ.
	agreedPrimary := func() *watchedNode {
		for _, n := range nodes {
			if !slices.ContainsFunc(sentinels, func(s string) bool {
				return ask(s, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "group") != strings.Replace(n.proxy.Address, ":", " ", 1)
			}) {
				return n
			}
		}
		return nil
	}
	settle := func() (primary *watchedNode) {
		harness.Eventually(t, "the sentinels know a primary with two replicas in sync", func() bool {
			primary = agreedPrimary()
			return primary != nil && strings.Count(ask(primary.address(), "INFO", "replication"), "in_sync=1") == 2 &&
				!slices.ContainsFunc(sentinels, func(s string) bool {
					replicas := ask(s, "SENTINEL", "REPLICAS", "group")
					return strings.Count(replicas, "slave-priority 100") != 2 || strings.Count(replicas, "master-link-status ok") != 2 ||
						!strings.Contains(ask(s, "SENTINEL", "MASTER", "group"), "num-other-sentinels 2")
				})
		})
		return primary
	}
	settle()

	// Every node is offered writes all the time, so one that wrongly takes them is found out.
	var written ledger
	var loads []func(*atomic.Bool)
	for _, n := range slices.Concat(nodes, nodes) {
		loads = append(loads, func(stop *atomic.Bool) { written.write(n.address(), stop) })
	}
	stop := keepBusy(t, loads...)
	for round := range *sentinelFailovers {
		old := settle()
		written.awaitMore(t, 200)
		if round%2 == 0 {
			old.process.Load().Kill()
		} else {
			old.proxy.Cut(harness.BothWays)
		}
		harness.Eventually(t, fmt.Sprint("failover ", round+1, " is agreed"), func() bool {
			successor := agreedPrimary()
			return successor != nil && successor != old
		})
		written.awaitMore(t, 200)
		if round%2 == 0 {
			old.start(t)
		} else {
			old.proxy.Reset()
			old.proxy.Heal()
		}
	}
	primary := settle()
	stop()

	// At last the primary loses its disk, and is back before the sentinels miss it.
	emptied := primary
	emptied.process.Load().Kill()
	if err := os.RemoveAll(filepath.Join(emptied.dir, storage.Folder)); err != nil {
		t.Fatal(err)
	}
	emptied.start(t)
	primary = settle()
	if primary == emptied {
		t.Fatal("the primary that lost its data is still the primary")
	}
	written.verify(t, primary.address())
	for _, n := range nodes {
		if n != primary {
			awaitEqual(t, harness.Connect(t, primary.address()), harness.Connect(t, n.address()), 10)
		}
	}
	t.Logf("%d failovers, %d acknowledged writes", *sentinelFailovers, written.count())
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

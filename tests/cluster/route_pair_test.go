package cluster

import (
	"net"
	"strings"
	"testing"

	"cairn/tests/harness"
)

// routedNode is a node of cairn or of Redis, in a cluster that was formed by hand.
type routedNode struct {
	*harness.Client
	process             *harness.Process
	id, host, port, bus string
}

func startRoutedNode(t *testing.T, program string) *routedNode {
	t.Helper()
	bus := harness.UnusedPort(t)
	process, err := harness.Launch(program, harness.TempDir(t), "--cluster-enabled", "yes", "--cluster-port", bus, "--save", "", "--repl-diskless-sync-delay", "0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	n := &routedNode{Client: harness.Connect(t, process.Address), process: process, bus: bus}
	n.host, n.port, _ = net.SplitHostPort(process.Address)
	n.id = n.Must("CLUSTER", "MYID").Text
	return n
}

// slotOfA and the slot of foo are the first node's, and that of b is the second's.
const slotOfA = "15495"

// routedPair returns two primaries. The first has the upper half of the slots.
func routedPair(t *testing.T, program string) (first, second *routedNode) {
	t.Helper()
	first, second = startRoutedNode(t, program), startRoutedNode(t, program)
	first.Must("CLUSTER", "ADDSLOTSRANGE", "8192", "16383")
	second.Must("CLUSTER", "ADDSLOTSRANGE", "0", "8191")
	first.Must("CLUSTER", "SET-CONFIG-EPOCH", "1")
	second.Must("CLUSTER", "SET-CONFIG-EPOCH", "2")
	second.join(t, first)
	return first, second
}

func (n *routedNode) join(t *testing.T, member *routedNode) {
	t.Helper()
	n.Must("CLUSTER", "MEET", member.host, member.port, member.bus)
	harness.Eventually(t, "the nodes have met", func() bool { return n.knows(member) && member.knows(n) })
}

func (n *routedNode) knows(other *routedNode) bool {
	return strings.Contains(n.Must("CLUSTER", "INFO").Text, "cluster_state:ok") && strings.Contains(n.Must("CLUSTER", "NODES").Text, other.id)
}

func (n *routedNode) follow(t *testing.T, primary *routedNode) {
	t.Helper()
	n.join(t, primary)
	n.Must("CLUSTER", "REPLICATE", primary.id)
	harness.Eventually(t, "the replica follows", func() bool {
		return n.Info("master_link_status") == "up" && primary.Must("WAIT", "1", "100").Int() == 1
	})
}

func (n *routedNode) beginMoving(slot string, to *routedNode) {
	to.Must("CLUSTER", "SETSLOT", slot, "IMPORTING", n.id)
	n.Must("CLUSTER", "SETSLOT", slot, "MIGRATING", to.id)
}

func (n *routedNode) finishMoving(slot string, to *routedNode) {
	to.Must("CLUSTER", "SETSLOT", slot, "NODE", to.id)
	n.Must("CLUSTER", "SETSLOT", slot, "NODE", to.id)
}

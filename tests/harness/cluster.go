package harness

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// logTail is how much of each node's log a failed test shows.
const logTail = 6 << 10

// Cluster is real binaries in cluster mode, with a network between them that can be cut.
type Cluster struct {
	Nodes []*Node
	// Password, if set, is used by the nodes' Client.
	Password string

	t       testing.TB
	program string
	args    []string
	network *network
}

// Node is one member, through all its processes.
type Node struct {
	ID, Dir string
	// Program and Args are for the next start.
	Program string
	Args    []string
	// Client is connected to the running process, past the network.
	*Client

	cluster     *Cluster
	process     atomic.Pointer[Process]
	client, bus *gate
	log         []byte // Of earlier processes.
}

// NewCluster has no nodes yet. Each will be started with args.
func NewCluster(t testing.TB, program string, args ...string) *Cluster {
	return &Cluster{t: t, program: program, args: args, network: newNetwork(t)}
}

// StartCluster returns once every replica is in sync. The primaries come first in Nodes, and share the slots evenly.
func StartCluster(t testing.TB, program string, primaries, replicasEach int, args ...string) *Cluster {
	t.Helper()
	c := NewCluster(t, program, args...)
	c.Form(primaries, replicasEach)
	return c
}

// Form is the work of StartCluster.
func (c *Cluster) Form(primaries, replicasEach int) {
	c.t.Helper()
	const slots = 16384
	for i := range primaries * (1 + replicasEach) {
		n := c.Add()
		if i < primaries {
			n.Must("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i*slots/primaries), strconv.Itoa((i+1)*slots/primaries-1))
		}
		if i > 0 {
			c.Nodes[0].Must(n.Meet()...)
		}
		if i >= primaries {
			n.Must("CLUSTER", "REPLICATE", c.Nodes[i%primaries].ID)
		}
	}
	c.Settle()
}

// Add starts a lone node.
func (c *Cluster) Add(args ...string) *Node {
	c.t.Helper()
	n := &Node{Dir: TempDir(c.t), Program: c.program, Args: slices.Concat(c.args, args), cluster: c}
	c.Nodes = append(c.Nodes, n)
	c.t.Cleanup(func() {
		if n.Kill(); c.t.Failed() {
			c.t.Logf("the end of the log of %s:\n%s", n.ID, n.log[max(0, len(n.log)-logTail):])
		}
	})
	n.Move()
	n.Start()
	return n
}

// Move gives a node that is down another address.
func (n *Node) Move() {
	c := n.cluster
	n.client, n.bus = c.network.openGate(c.t, n, false), c.network.openGate(c.t, n, true)
}

// Port is the one that the node announces to clients.
func (n *Node) Port() string { return n.client.port }

// Meet is the command that introduces another node to this one.
func (n *Node) Meet() []string {
	return []string{"CLUSTER", "MEET", "127.0.0.1", n.client.port, n.bus.port}
}

// BusAddress is the one that the node announces.
func (n *Node) BusAddress() string { return "127.0.0.1:" + n.bus.port }

// Process is nil while the node is down. Any goroutine may ask.
func (n *Node) Process() *Process { return n.process.Load() }

// Start starts a node that is down.
func (n *Node) Start() {
	c := n.cluster
	c.t.Helper()
	var p *Process
	var busPort string
	var err error
	for range 3 { // A free port may be taken before the node binds it.
		if busPort, err = FreePort(); err != nil {
			continue
		}
		own := []string{"--cluster-enabled", "yes", "--maxmemory", "64mb", "--cluster-port", busPort, "--cluster-announce-port", n.client.port, "--cluster-announce-bus-port", n.bus.port}
		if p, err = Launch(n.Program, n.Dir, slices.Concat(own, n.Args)...); err == nil {
			break
		}
	}
	if err != nil {
		c.t.Fatal(err)
	}
	n.process.Store(p)
	if n.Client = Connect(c.t, p.Address); c.Password != "" {
		n.Must("AUTH", c.Password)
	}
	if pid := n.Info("process_id"); pid != strconv.Itoa(p.PID()) {
		c.t.Fatalf("process %s has taken the node's port", pid)
	}
	n.ID = n.Must("CLUSTER", "MYID").Text
	c.network.change(func() { n.client.target, n.bus.target, c.network.byID[n.ID] = p.Address, "127.0.0.1:"+busPort, n })
}

// Kill is kill -9.
func (n *Node) Kill() { n.end((*Process).Kill) }

// Stop ends the node cleanly.
func (n *Node) Stop() {
	n.end(func(p *Process) {
		if err := p.Stop(); err != nil {
			n.cluster.t.Errorf("stop %s: %v", n.ID, err)
		}
	})
}

func (n *Node) end(how func(*Process)) {
	if p := n.process.Swap(nil); p != nil {
		n.cluster.network.change(func() { n.client.target, n.bus.target = "", "" })
		how(p)
		log, _ := os.ReadFile(p.LogPath) // It only explains a failure.
		n.log = append(n.log, log...)
	}
}

// Log is what the node's processes have written.
func (n *Node) Log() string {
	var running []byte
	if p := n.Process(); p != nil {
		running, _ = os.ReadFile(p.LogPath) // A test finds that it lacks what it looks for.
	}
	return string(n.log) + string(running)
}

// Signal is for SIGSTOP and SIGCONT.
func (n *Node) Signal(signal syscall.Signal) {
	if err := n.Process().command.Process.Signal(signal); err != nil {
		n.cluster.t.Errorf("signal %s: %v", n.ID, err)
	}
}

// State returns one field of CLUSTER INFO.
func (n *Node) State(field string) string {
	_, rest, _ := strings.Cut("\n"+n.Must("CLUSTER", "INFO").Text, "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// Line returns the fields of another node's line in this one's CLUSTER NODES, or nil.
func (n *Node) Line(other *Node) []string {
	for line := range strings.Lines(n.Must("CLUSTER", "NODES").Text) {
		if strings.HasPrefix(line, other.ID) {
			return strings.Fields(line)
		}
	}
	return nil
}

// IsPrimary is the node's own view.
func (n *Node) IsPrimary() bool { return n.Line(n)[3] == "-" }

// Node returns the one with an id, or nil.
func (c *Cluster) Node(id string) *Node {
	for _, n := range c.Nodes {
		if n.ID == id {
			return n
		}
	}
	return nil
}

// Cut holds back the flows that match, in place of any earlier cut. Nil heals the network.
func (c *Cluster) Cut(matches func(Flow) bool) {
	c.network.change(func() { c.network.isCut = matches })
}

// SlowBus makes each call between the nodes take at least so long.
func (c *Cluster) SlowBus(roundTrip time.Duration) {
	c.network.change(func() { c.network.busDelay = roundTrip / 2 })
}

// Isolate cuts some nodes off from the rest.
func (c *Cluster) Isolate(nodes ...*Node) {
	c.Cut(func(f Flow) bool {
		return f.Dialer != nil && slices.Contains(nodes, f.Dialer) != slices.Contains(nodes, f.Listener)
	})
}

// Settle waits until the running nodes agree, serve, and have their replicas in sync and their voters in place.
func (c *Cluster) Settle() {
	c.t.Helper()
	deadline := time.Now().Add(patience)
	for err := c.unsettled(); err != nil; err = c.unsettled() {
		if time.Now().After(deadline) {
			c.t.Fatalf("the cluster did not settle: %v", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (c *Cluster) unsettled() error {
	running := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.Process() == nil })
	version := ""
	for _, n := range running {
		version = cmp.Or(version, n.State("cluster_map_version"))
		known, _ := strconv.Atoi(n.State("cluster_known_nodes"))
		voters, wanted := strings.Split(n.State("cluster_voters"), ","), (min(known, 7)-1)|1
		voting := slices.DeleteFunc(slices.Clone(running), func(r *Node) bool { return !slices.Contains(voters, r.ID) })
		var lacks string
		switch {
		case n.State("cluster_state") != "ok":
			lacks = "is down"
		case n.State("cluster_map_version") != version:
			lacks = "has another map"
		case len(voters) != wanted || len(voting) < min(wanted, len(running)):
			lacks = "waits for voters"
		case strings.Count(n.Must("CLUSTER", "NODES").Text, " connected") != len(running):
			lacks = "is wrong about who has failed"
		case !n.IsPrimary() && (!strings.Contains(n.State("cluster_in_sync_replicas"), n.ID) || n.Info("master_link_status") != "up"):
			lacks = "is not in sync"
		default:
			continue
		}
		return fmt.Errorf("%s %s:\n%s%s", n.ID, lacks, n.Must("CLUSTER", "NODES").Text, n.Must("CLUSTER", "INFO").Text)
	}
	return nil
}

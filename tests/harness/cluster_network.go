package harness

import (
	"net"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Flow is one direction of a connection between two nodes. Dialer is nil if the
// connection has not said whose it is, as a client's or MIGRATE's never does.
type Flow struct {
	Dialer, Listener *Node
	ToListener       bool
}

// Ends returns who sends, and who receives.
func (f Flow) Ends() (from, to *Node) {
	if f.ToListener {
		return f.Dialer, f.Listener
	}
	return f.Listener, f.Dialer
}

// network lies between the nodes of a Cluster. Unlike a Proxy it tells callers apart.
type network struct {
	mu      sync.Mutex
	changed sync.Cond
	isCut   func(Flow) bool
	byID    map[string]*Node
	conns   map[net.Conn]bool
	closed  bool
	// busDelay is how long each part of a call on the bus, or of its answer, is on its way.
	busDelay time.Duration
}

// gate is an address that a node announces. It outlives the node's processes,
// so the others never dial a port that a stranger may have taken.
type gate struct {
	port   string
	isBus  bool
	target string // Guarded by the network. "" while the node is down.
}

// callerID finds a node's id in a call on the bus, or in a replica's greeting.
var callerID = regexp.MustCompile(`(?:Cairn-From: |"ID":")([0-9a-f]{40})`)

func newNetwork(t testing.TB) *network {
	n := &network{byID: map[string]*Node{}, conns: map[net.Conn]bool{}}
	n.changed.L = &n.mu
	t.Cleanup(func() {
		n.change(func() {
			n.closed = true
			for conn := range n.conns {
				_ = conn.Close()
			}
		})
	})
	return n
}

func (n *network) change(apply func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	apply()
	n.changed.Broadcast()
}

func (n *network) openGate(t testing.TB, owner *Node, isBus bool) *gate {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	g := &gate{port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), isBus: isBus}
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go n.serve(caller, g, owner)
		}
	}()
	return g
}

func (n *network) serve(caller net.Conn, g *gate, owner *Node) {
	defer func() { _ = caller.Close() }()
	var target string
	n.change(func() { target = g.target })
	if target == "" {
		return
	}
	callee, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	n.change(func() { n.conns[caller], n.conns[callee] = true, true })
	defer n.change(func() { delete(n.conns, caller); delete(n.conns, callee) })
	var dialer *Node
	go n.forward(callee, caller, &dialer, Flow{Listener: owner}, g.isBus)
	n.forward(caller, callee, &dialer, Flow{Listener: owner, ToListener: true}, g.isBus)
}

// forward holds back what may not pass, even the end of a connection, and delivers it later as TCP would.
func (n *network) forward(from, to net.Conn, dialer **Node, flow Flow, isBus bool) {
	defer func() { _, _ = from.Close(), to.Close() }()
	buffer := make([]byte, 16<<10)
	for reads := 0; ; reads++ {
		count, readErr := from.Read(buffer)
		n.mu.Lock()
		if flow.ToListener && *dialer == nil && reads < 4 {
			if found := callerID.FindSubmatch(buffer[:min(count, 1024)]); found != nil {
				*dialer = n.byID[string(found[1])]
			}
		}
		for flow.Dialer = *dialer; n.isCut != nil && n.isCut(flow) && !n.closed; {
			n.changed.Wait()
		}
		delay := n.busDelay
		n.mu.Unlock()
		if isBus {
			time.Sleep(delay)
		}
		if _, err := to.Write(buffer[:count]); err != nil || readErr != nil {
			return
		}
	}
}

package cluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"cairn/codec"
	"cairn/storage"
	"cairn/tests/harness"
)

// nodeConns reaches nodes past the network between them. One goroutine uses it.
type nodeConns struct {
	cluster *harness.Cluster
	timeout time.Duration
	conns   map[*harness.Node]*harness.Conn
}

var errNotSent = errors.New("the node is down")

func newNodeConns(c *harness.Cluster, timeout time.Duration) *nodeConns {
	return &nodeConns{c, timeout, map[*harness.Node]*harness.Conn{}}
}

// do returns the reply to the last of the commands.
func (p *nodeConns) do(n *harness.Node, commands ...[]string) (reply harness.Reply, err error) {
	if p.conns[n] == nil {
		process := n.Process()
		if process == nil {
			return reply, errNotSent
		}
		if p.conns[n], err = harness.Dial(process.Address); err != nil {
			return reply, errNotSent
		}
	}
	conn := p.conns[n]
	defer time.AfterFunc(p.timeout, func() { _ = conn.Close() }).Stop()
	for _, command := range commands {
		if reply, err = conn.Do(command...); err != nil {
			_ = conn.Close()
			delete(p.conns, n)
			break
		}
	}
	return reply, err
}

func (p *nodeConns) close() {
	for _, conn := range p.conns {
		if conn != nil {
			_ = conn.Close()
		}
	}
}

func (p *nodeConns) nodeAt(port string) *harness.Node {
	return p.cluster.Nodes[slices.IndexFunc(p.cluster.Nodes, func(n *harness.Node) bool { return n.Port() == port })]
}

// route follows redirections from a node, and returns the one to try next time.
func (p *nodeConns) route(n *harness.Node, command ...string) (reply harness.Reply, next *harness.Node, err error) {
	commands := [][]string{command}
	next = n
	for range 6 {
		if reply, err = p.do(n, commands...); err != nil || !reply.IsError() {
			return reply, next, err
		}
		code, _, _ := strings.Cut(reply.Text, " ")
		if code != "MOVED" && code != "ASK" {
			break
		}
		if n = p.nodeAt(reply.Text[strings.LastIndexByte(reply.Text, ':')+1:]); code == "ASK" {
			commands = [][]string{{"ASKING"}, command}
		} else {
			commands, next = [][]string{command}, n
		}
	}
	return reply, next, nil
}

// keyHistory is what clients did to some strings, each of which is checked by itself.
// A key that ends in "log" is only appended to, so its last value shows every write.
type keyHistory struct {
	t     *testing.T
	keys  []string
	began time.Time
	// damaged lets a node say that it cannot read its data.
	damaged bool

	mu           sync.Mutex
	operations   []porcupine.Operation
	acknowledged int
}

// refusals are the errors that promise that a command had no effect.
var refusals = []string{"MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "READONLY", "NOREPLICAS"}

func tellsOfDamage(reply harness.Reply) bool {
	return strings.HasPrefix(reply.Text, "LOADING") || strings.Contains(reply.Text, storage.ErrCorrupt.Error())
}

// perform runs a command, records it, and reports whether it was answered.
func (h *keyHistory) perform(conns *nodeConns, n *harness.Node, command ...string) (value string, next *harness.Node, answered bool) {
	operation := porcupine.Operation{Input: command, Call: int64(time.Since(h.began)), Return: unanswered}
	reply, next, err := conns.route(n, command...)
	switch code, _, _ := strings.Cut(reply.Text, " "); {
	case errors.Is(err, errNotSent), err != nil && command[0] == "GET":
		return "", next, false
	case err != nil:
	case reply.IsError():
		if !slices.Contains(refusals, code) && (!h.damaged || !tellsOfDamage(reply)) {
			h.t.Errorf("%q: %s", command, reply)
		}
		return "", next, false
	default:
		if !reply.Null {
			value = reply.Text
		}
		operation.Output, operation.Return = value, int64(time.Since(h.began))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.operations = append(h.operations, operation); err == nil && command[0] != "GET" {
		h.acknowledged++
	}
	return value, next, err == nil
}

// worker reads and writes as a cluster client would.
func (h *keyHistory) worker(c *harness.Cluster, rng *rand.Rand, id int, keys []string) func(*atomic.Bool) {
	return func(stop *atomic.Bool) {
		conns, owners := newNodeConns(c, time.Duration(300+rng.IntN(1500))*time.Millisecond), map[string]*harness.Node{}
		defer conns.close()
		for i := 0; !stop.Load(); i++ {
			key, token := keys[rng.IntN(len(keys))], fmt.Sprintf("<%d.%d>", id, i)
			command := []string{"GET", key}
			switch draw := rng.IntN(10); {
			case draw < 4:
			case strings.HasSuffix(key, "log"):
				command = []string{"APPEND", key, token}
			case draw < 8:
				command = []string{"SET", key, token}
			default:
				command = []string{"DEL", key}
			}
			if owners[key] == nil {
				owners[key] = c.Nodes[rng.IntN(len(c.Nodes))]
			}
			var answered bool
			if _, owners[key], answered = h.perform(conns, owners[key], command...); !answered {
				owners[key] = nil
				time.Sleep(10 * time.Millisecond)
			}
			time.Sleep(2 * time.Millisecond)
		}
	}
}

// witness writes a key once at each primary that it has. A cut-off primary holds back
// every key that was written to it since, so only a quiet one can show a stale read.
func (h *keyHistory) witness(c *harness.Cluster, rng *rand.Rand, key string) func(*atomic.Bool) {
	return func(stop *atomic.Bool) {
		conns, visited := newNodeConns(c, 200*time.Millisecond), map[*harness.Node]bool{nil: true}
		defer conns.close()
		for i := 0; !stop.Load(); i++ {
			if owner := conns.ownerOf(c.Nodes[rng.IntN(len(c.Nodes))], codec.Slot([]byte(key))); !visited[owner] {
				_, _, visited[owner] = h.perform(conns, owner, "SET", key, strconv.Itoa(i))
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
}

// prober always asks one node first, so a primary that has been replaced never lacks the chance to give a stale answer.
func (h *keyHistory) prober(c *harness.Cluster, rng *rand.Rand, n *harness.Node, keys []string) func(*atomic.Bool) {
	return func(stop *atomic.Bool) {
		conns := newNodeConns(c, 300*time.Millisecond)
		defer conns.close()
		for ; !stop.Load(); time.Sleep(10 * time.Millisecond) {
			h.perform(conns, n, "GET", keys[rng.IntN(len(keys))])
		}
	}
}

// finish reads every key once more, checks the history, and returns the last values.
func (h *keyHistory) finish(c *harness.Cluster) map[string]string {
	h.t.Helper()
	conns, last := newNodeConns(c, time.Minute), map[string]string{}
	defer conns.close()
	for _, key := range h.keys {
		harness.Eventually(h.t, key+" can be read", func() (answered bool) {
			last[key], _, answered = h.perform(conns, c.Nodes[0], "GET", key)
			return answered
		})
		h.check(key, last[key])
	}
	return last
}

func (h *keyHistory) check(key, last string) {
	h.t.Helper()
	operations := slices.DeleteFunc(slices.Clone(h.operations), func(o porcupine.Operation) bool { return o.Input.([]string)[1] != key })
	for _, o := range operations {
		if command := o.Input.([]string); command[0] == "APPEND" && o.Return != unanswered && strings.Count(last, command[2]) != 1 {
			h.t.Errorf("%q was acknowledged at %v, and is %d times in the last value", command, time.Duration(o.Return), strings.Count(last, command[2]))
		}
	}
	if result := judgeKey(key, operations, last); result != porcupine.Ok {
		var text strings.Builder
		for _, o := range operations {
			output := fmt.Sprint(o.Output)
			fmt.Fprintf(&text, "%v to %v: %q %s\n", time.Duration(o.Call), time.Duration(o.Return), o.Input, output[max(0, len(output)-40):])
		}
		h.t.Errorf("the history of %s is %s:\n%s", key, result, &text)
	}
}

package cluster

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// routingRun plays lines on a cluster and records the replies, without its ports.
type routingRun struct {
	t       *testing.T
	program string
	nodes   map[string]*routedNode
	clients map[string]*harness.Client
	replies []string
}

func newRoutingRun(t *testing.T, program string) *routingRun {
	first, second := routedPair(t, program)
	return &routingRun{t: t, program: program, nodes: map[string]*routedNode{"A": first, "B": second}, clients: map[string]*harness.Client{}}
}

// play takes a line of testdata/routing.txt.
func (r *routingRun) play(line string) {
	r.t.Helper()
	name, commands, _ := strings.Cut(line, " ")
	if r.clients[name] == nil {
		r.clients[name] = harness.Connect(r.t, r.nodes[name[:1]].process.Address)
	}
	client, node := r.clients[name], r.nodes[name[:1]]
	for command := range strings.SplitSeq(commands, " | ") {
		filled := command
		for letter, n := range r.nodes {
			filled = strings.NewReplacer("@"+letter, n.host+" "+n.port, "$"+letter, n.id).Replace(filled)
		}
		switch args := workload.WordsOf(filled); args[0] {
		case "BLOCK":
			before := node.Info("blocked_clients")
			client.Send(args[1:]...)
			harness.Eventually(r.t, "the client blocks", func() bool { return node.Info("blocked_clients") != before })
		case "RECEIVE":
			r.record(name+" "+command, client.Receive())
		default:
			r.record(name+" "+command, client.Do(args...))
		}
	}
}

func (r *routingRun) record(request string, reply harness.Reply) {
	text := reply.String()
	for letter, n := range r.nodes {
		text = strings.ReplaceAll(text, n.process.Address, "@"+letter)
	}
	r.replies = append(r.replies, request+": "+text)
}

func compareRouting(t *testing.T, scenario func(*routingRun)) {
	redis := newRoutingRun(t, harness.Tool(t, "redis-server"))
	scenario(redis)
	cairn := newRoutingRun(t, harness.Cairn(t))
	scenario(cairn)
	for i, got := range cairn.replies {
		if got != redis.replies[i] {
			t.Errorf("\n got %.400s\nwant %.400s", got, redis.replies[i])
		}
	}
}

func TestRoutingIsThatOfRedis(t *testing.T) {
	t.Parallel()
	script, err := os.ReadFile("testdata/routing.txt")
	if err != nil {
		t.Fatal(err)
	}
	compareRouting(t, func(r *routingRun) {
		for line := range strings.Lines(string(script)) {
			switch line = strings.TrimSpace(line); {
			case line == "" || line[0] == '#':
			case line == "REPLICA":
				r.nodes["R"] = startRoutedNode(t, r.program)
				r.nodes["R"].follow(t, r.nodes["A"])
				harness.Eventually(t, "the replica knows both", func() bool { return r.nodes["R"].knows(r.nodes["B"]) })
			default:
				r.play(line)
			}
		}
	})
}

// TestEveryCommandIsRoutedAsByRedis asks a node without slots, which turns away
// exactly the commands that have keys.
func TestEveryCommandIsRoutedAsByRedis(t *testing.T) {
	t.Parallel()
	cairn, redis := startRoutedNode(t, harness.Cairn(t)), startRoutedNode(t, harness.Tool(t, "redis-server"))
	refusal := func(n *routedNode, command []string) string {
		n.Must("MULTI")
		defer n.Must("DISCARD")
		return n.Do(command...).String()
	}
	g, reported := workload.NewGenerator(t, rand.New(rand.NewPCG(*workload.Seed, 0)), *workload.OnlyGrammars, workload.ModuleGroup), map[string]bool{}
	for range *workload.CommandCount / 10 {
		command := g.Next()
		name := workload.CommandName(command)
		if reported[name] || strings.Contains(" multi exec discard watch quit reset ", " "+name+" ") {
			continue
		}
		// A malformed list of keys is refused either way, though perhaps with another error.
		malformed := strings.Contains(redis.Do(append([]string{"COMMAND", "GETKEYS"}, command...)...).Text, "Invalid arguments")
		if got, want := refusal(cairn, command), refusal(redis, command); got != want && !malformed {
			reported[name] = true
			t.Errorf("%.20q:\n got %.300s\nwant %.300s", command, got, want)
		}
	}
}

func TestADownClusterRefusesKeys(t *testing.T) {
	t.Parallel()
	compareRouting(t, func(r *routingRun) {
		r.play(`A set a 1`)
		r.play(`A1 BLOCK blpop {a}list 0`)
		r.play(`A2 ssubscribe foo`)
		r.play(`A cluster delslots 12182`)
		r.play(`A1 RECEIVE`)
		r.play(`A2 RECEIVE`)
		r.play(`A get foo | get a | get b | mget a foo | spublish a x | dbsize | eval return\sredis.call('get','a') 0 | eval return\sredis.call('get','foo') 0`)
		r.play(`A config set cluster-allow-reads-when-down yes cluster-allow-pubsubshard-when-down no | get a | get b | set a 2 | spublish a x`)
		r.play(`A eval return\sredis.call('get','a') 1 a | eval return\sredis.call('del','a') 1 a | eval #!lua\nreturn\s1 1 a | eval #!lua\sflags=no-writes\nreturn\s1 1 a`)
	})
}

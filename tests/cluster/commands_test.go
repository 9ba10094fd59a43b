package cluster

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// clusterScript has a line for each node's turn. $A is the id of A, and @A its port and @@A its bus's.
// A command without a capital is one of CLUSTER. AWAIT waits until CLUSTER NODES matches.
const clusterScript = `
	A info | nodes | slots | shards | links | myid | INFO cluster
	A addslots x | addslots 16384 | addslots 1 1 | addslots 1 2 5 | addslots 1 | addslots 1 x | slots | delslots 3 | delslots 1 1 | delslots 2
	A addslotsrange 1 | addslotsrange 1 2 3 | addslotsrange 9 8 | addslotsrange 10 20 15 30 | addslotsrange -1 2 | addslotsrange 0 1 x 2
	A delslotsrange 1 2 3 | delslotsrange 1 5 | addslotsrange 6 9 20 30 | delslotsrange 7 8 21 21 | nodes | shards
	A set-config-epoch x | set-config-epoch -1 | set-config-epoch 3 | set-config-epoch 4 | bumpepoch
	A meet 127.0.0.1 x | meet 127.0.0.1 @B x | meet nowhere @B @@B | meet 127.0.0.1 @B @@B x
	A replicate x | replicate $A | replicas x | replicas $A | forget x | forget $A | failover | failover x | failover a b | reset x | reset a b
	A saveconfig | count-failure-reports x | count-failure-reports $A
	A setslot x stable | setslot 1 x | setslot 1 stable x | setslot 1 node | setslot 1 node x | setslot 1 migrating x | setslot 1 importing x
	A setslot 99 migrating x | setslot 99 importing x | setslot 1 stable | setslot 99 node $A | slots | flushslots | slots | addslotsrange 0 8000
	B set-config-epoch 5 | addslotsrange 8001 16383 | CONFIG SET cluster-announce-hostname b.example
	C set-config-epoch 1
	A meet 127.0.0.1 @B @@B | meet 127.0.0.1 @C @@C | AWAIT example.*8001-16383
	C AWAIT 0-8000 | AWAIT 8001-16383 | replicate $A | AWAIT myself,slave
	A AWAIT slave | set-config-epoch 1 | replicate $B | replicate $C | replicas $C | replicas $A | slaves $A
	A AWAIT UP | SET b 1 | WAIT 1 30000 | flushslots | reset | setslot 3300 node $B | setslot 1 migrating $C | setslot 9000 importing $C | setslot 1 node $C
	A setslot 1 migrating $B | setslot 9000 importing $B | nodes | info | AWAIT ONLINE | slots | shards | bumpepoch | bumpepoch
	A HELLO 3 | nodes | slots | shards | replicas $A | CONFIG SET cluster-preferred-endpoint-type hostname | slots | shards
	A CONFIG SET cluster-preferred-endpoint-type unknown-endpoint | slots | shards | setslot 1 stable | setslot 9000 stable | nodes
	C setslot 1 stable | forget $A | addslots 1 | flushslots | replicate $A | DBSIZE
	C CONFIG SET cluster-replica-no-failover yes
	A AWAIT slave,nofailover | replicas $A
	B AWAIT slave | forget $C
	A forget $C
	C reset | DBSIZE | slots | ROLE_ONLY`

var (
	nodeTimes     = regexp.MustCompile(` \d+ \d+( \d+ (dis)?connected)`)
	unfixedFields = regexp.MustCompile(`(?m)^(cluster_(stats|slot_mig|leader|voters|map|in_sync|shards_|problem)|total_).*\n`)
	offsets       = regexp.MustCompile(`("replication-offset"\W+)\d+`)
)

func playClusterScript(t *testing.T, program string) (replies []string) {
	c := harness.NewCluster(t, program, "--save", "", "--repl-diskless-sync-delay", "0", "--cluster-node-timeout", "5000")
	nodes := map[string]*harness.Node{}
	var fill, mask []string
	for _, name := range []string{"A", "B", "C"} {
		n := c.Add()
		_, bus, _ := net.SplitHostPort(n.BusAddress())
		nodes[name], fill, mask = n, append(fill, "$"+name, n.ID, "@@"+name, bus, "@"+name, n.Port()), append(mask, n.ID, "$"+name, bus, "@@"+name, n.Port(), "@"+name)
	}
	for line := range strings.Lines(strings.TrimSpace(clusterScript)) {
		name, commands, _ := strings.Cut(strings.TrimSpace(line), " ")
		for command := range strings.SplitSeq(commands, " | ") {
			args := workload.WordsOf(strings.NewReplacer(fill...).Replace(command))
			if args[0] == strings.ToLower(args[0]) {
				args = append([]string{"CLUSTER"}, args...)
			}
			if reply, recorded := playClusterCommand(t, nodes[name], args); recorded {
				replies = append(replies, name+" "+command+": "+steadyForm(reply, args, strings.NewReplacer(mask...)))
			}
		}
	}
	return replies
}

func playClusterCommand(t *testing.T, n *harness.Node, args []string) (reply harness.Reply, recorded bool) {
	switch args[0] {
	case "HELLO":
		return harness.MapValue(n.Must(args...), "mode"), true
	case "ROLE_ONLY":
		return n.Must("ROLE").Items[0], true
	case "AWAIT":
		harness.Eventually(t, "the node sees "+args[1], func() bool {
			switch args[1] {
			case "UP":
				return n.State("cluster_state") == "ok"
			case "ONLINE":
				return !slices.Contains(n.Must("CLUSTER", "SHARDS").Texts(), "loading")
			}
			return regexp.MustCompile(args[1]).MatchString(n.Must("CLUSTER", "NODES").Text)
		})
		return reply, false
	}
	return n.Do(args...), true
}

// steadyForm leaves out what differs between two runs of Redis itself.
func steadyForm(reply harness.Reply, args []string, mask *strings.Replacer) string {
	if reply.Text = unfixedFields.ReplaceAllString(reply.Text, ""); len(args) > 1 && args[1] == "nodes" {
		form, lines := "", mask.Replace(reply.Text)
		if reply.Kind == '=' {
			form, lines = lines[:4], lines[4:]
		}
		reply.Text = form + strings.Join(slices.Sorted(strings.Lines(lines)), "")
	} else if len(args) > 1 && args[1] == "shards" {
		slices.SortFunc(reply.Items, func(a, b harness.Reply) int { return strings.Compare(a.Items[1].String(), b.Items[1].String()) })
	}
	return offsets.ReplaceAllString(nodeTimes.ReplaceAllString(mask.Replace(reply.String()), "$1"), "$1")
}

func TestClusterCommandsAnswerAsRedis(t *testing.T) {
	t.Parallel()
	got := playClusterScript(t, harness.Cairn(t))
	for i, want := range playClusterScript(t, harness.Tool(t, "redis-server")) {
		if got[i] != want {
			t.Errorf("\n got %s\nwant %s", got[i], want)
		}
	}
}

func TestFormingAndLeaving(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b, x, y := c.Add(), c.Add(), c.Add(), c.Add()
	a.Must("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	a.Must("SET", "b", "kept")
	x.Must("CLUSTER", "ADDSLOTS", "7")
	// Two that ask each other at once end in one cluster.
	a.Send(b.Meet()...)
	b.Must(a.Meet()...)
	if reply := a.Receive(); reply.IsError() || a.Line(b) == nil || b.Line(a) == nil {
		t.Fatalf("MEET gives %s, and the nodes see %q and %q", reply, a.Line(b), b.Line(a))
	}
	x.Must(y.Meet()...)
	expectRefusal(t, a, "cannot be merged", x.Meet()...)
	expectRefusal(t, y, "cannot be merged", b.Meet()...)

	// One that is reset leaves, and may then join the other. A slot that is taken there stays where it is.
	x.Must("CLUSTER", "RESET", "SOFT")
	y.Must("CLUSTER", "FORGET", x.ID)
	y.Must("CLUSTER", "ADDSLOTS", "7")
	b.Must(x.Meet()...)
	y.Must(b.Meet()...)
	c.Settle()
	y.Expect("-MOVED 3300 127.0.0.1:"+a.Port(), "GET", "b")
	expectRefusal(t, b, "working master that has slots", "CLUSTER", "FORGET", a.ID)

	// A slot with keys has no way to another node.
	expectRefusal(t, b, "still hold keys", "CLUSTER", "SETSLOT", "3300", "NODE", b.ID)
	a.Expect(`"kept"`, "GET", "b")
	b.Must("CLUSTER", "DELSLOTS", "3300", "7")
	expectRefusal(t, b, "still hold keys", "CLUSTER", "ADDSLOTS", "3300")
	b.Must("CLUSTER", "ADDSLOTS", "7")
	a.Must("CLUSTER", "ADDSLOTS", "3300")
	a.Expect(`"kept"`, "GET", "b")
	// The nodes of a shard follow its last slot.
	x.Must("CLUSTER", "SETSLOT", "7", "NODE", a.ID)
	if c.Settle(); b.Line(b)[3] != a.ID {
		t.Fatalf("the emptied primary is %q", b.Line(b))
	}

	// The cluster outlives the removal of each of its leaders.
	a.Must("DEL", "b")
	for range 3 {
		leader := leaderOf(t, c)
		if leader == a {
			b.Must("CLUSTER", "FAILOVER")
			c.Settle()
			a, b = b, a
		}
		if leader == b && len(c.Nodes) > 2 {
			b = c.Nodes[slices.IndexFunc(c.Nodes, func(n *harness.Node) bool { return n != a && n != leader })]
			b.Must("CLUSTER", "REPLICATE", a.ID)
		}
		c.Nodes = slices.DeleteFunc(c.Nodes, func(n *harness.Node) bool { return n == leader })
		for _, n := range c.Nodes {
			n.Must("CLUSTER", "FORGET", leader.ID)
		}
		leader.Must("CLUSTER", "RESET", "HARD")
		if leader.Must("CLUSTER", "MYID").Text == leader.ID || leader.State("cluster_known_nodes") != "1" {
			t.Fatalf("after a hard reset the node has %s", leader.Must("CLUSTER", "NODES"))
		}
		leader.Kill()
		c.Settle()
	}
	a.Must("CLUSTER", "BUMPEPOCH")
}

func TestANodeThatWasForgottenWhileDownCanStartOver(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, 2)
	values, primary, n := fillCluster(t, c, "kept"), c.Nodes[0], c.Nodes[2]
	n.Kill()
	primary.Must("CLUSTER", "FORGET", n.ID)
	n.Start()
	harness.Eventually(t, "the node has heard", func() bool { return strings.Contains(n.Do(primary.Meet()...).Text, "needs CLUSTER RESET") })
	n.Must("READONLY")
	expectRefusal(t, n, "CLUSTERDOWN", "GET", "key0")
	n.Must("CLUSTER", "RESET", "HARD")
	n.Expect("0", "DBSIZE")
	n.ID = n.Must("CLUSTER", "MYID").Text
	n.Must(primary.Meet()...)
	n.Must("CLUSTER", "REPLICATE", primary.ID)
	n.Must("CLUSTER", "FAILOVER")
	expectKept(t, c, values)
}

func TestAForgottenPrimaryCanBeFlushedAndReset(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, 2)
	values, old, other := fillCluster(t, c, "kept"), c.Nodes[0], c.Nodes[1]
	old.Kill()
	c.Settle()
	other.Must("CLUSTER", "FORGET", old.ID)
	old.Start()
	harness.Eventually(t, "the node has heard", func() bool { return strings.Contains(old.Do(other.Meet()...).Text, "needs CLUSTER RESET") })
	expectRefusal(t, old, "master nodes containing keys", "CLUSTER", "RESET")
	harness.Eventually(t, "it can be flushed", func() bool { return !old.Do("FLUSHALL").IsError() })
	expectRefusal(t, old, "CLUSTERDOWN", "SET", "key0", "lost")
	old.Must("CLUSTER", "RESET")
	old.Must(other.Meet()...)
	c.Settle()
	expectKept(t, c, values)
}

func TestASilentNodeHoldsUpNoMessageToAnother(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, 0, "--cluster-node-timeout", "100000")
	publisher, listener, silent := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	prompt, late := harness.Connect(t, listener.Process().Address), harness.Connect(t, silent.Process().Address)
	prompt.Must("SUBSCRIBE", "news")
	late.Must("SUBSCRIBE", "news")
	expectMessage := func(subscriber *harness.Client, want string) {
		if got := subscriber.Receive().Items[2].Text; got != want {
			t.Fatalf("got %.60q, want %.60q", got, want)
		}
	}
	payloads := []string{strings.Repeat("a", 300<<10), strings.Repeat("b", 300<<10), strings.Repeat("c", 300<<10)}
	c.Isolate(silent)
	for _, payload := range payloads {
		publisher.Must("PUBLISH", "news", payload)
		expectMessage(prompt, payload)
	}
	// Had the others waited for a call to the silent node to fail, it would now miss that message.
	c.Cut(nil)
	for _, payload := range payloads {
		expectMessage(late, payload)
	}
	if dropped := publisher.State("total_cluster_links_buffer_limit_exceeded"); dropped != "0" {
		t.Errorf("%s messages were dropped", dropped)
	}
}

func TestMessagesReachEveryNodeOnce(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, 1, "--notify-keyspace-events", "KEAm")
	var subscribers []*harness.Client
	for _, n := range c.Nodes {
		subscriber := harness.Connect(t, n.Process().Address)
		subscriber.Must("PSUBSCRIBE", "*")
		subscribers = append(subscribers, subscriber)
	}
	for _, n := range c.Nodes {
		var payloads []string
		for i := range 50 {
			payloads = append(payloads, n.ID+"\xff\x00"+strconv.Itoa(i)+strings.Repeat("x", 3*i*i*i))
			n.Expect("1", "PUBLISH", "news", payloads[i])
		}
		for _, subscriber := range subscribers {
			for _, want := range payloads {
				if got := subscriber.Receive().Items[3].Text; got != want {
					t.Fatalf("got %.60q, want %.60q", got, want)
				}
			}
		}
	}
	// Keyspace notifications stay where they arise.
	first, second := c.Nodes[0], c.Nodes[1]
	first.Must("GET", "b")
	first.Must("PUBLISH", "news", "last")
	if got := subscribers[1].Receive().Items[3].Text; got != "last" {
		t.Errorf("another shard's subscriber got %q", got)
	}
	if links := first.Must("CLUSTER", "LINKS"); !slices.Contains(links.Texts(), second.ID) {
		t.Errorf("CLUSTER LINKS gives %s", links)
	}
}

// postToBus is a stranger's call to a node's bus.
func postToBus(t *testing.T, n *harness.Node, adjust func(*http.Request)) int {
	t.Helper()
	request, err := http.NewRequest(http.MethodPost, "http://"+n.BusAddress()+"/hello", strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	request.Host, request.Close = "cairn-bus-1", true
	request.Header.Set("Cairn-From", strings.Repeat("0", 40))
	adjust(request)
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	return response.StatusCode
}

func TestTheBusNeedsCredentialsWheneverClientsDo(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "--requirepass", "secret")
	c.Password = "secret"
	c.Form(1, 1)
	member := c.Nodes[0]
	member.Must("ACL", "SETUSER", "app", "on", ">app", "+@all", "-@admin")
	stranger := newCluster(t).Add()
	expectRefusal(t, stranger, "masterauth are wrong or missing", member.Meet()...)
	stranger.Must("CONFIG", "SET", "masteruser", "app", "masterauth", "app")
	expectRefusal(t, stranger, "may not run CLUSTER MEET", member.Meet()...)

	for want, adjust := range map[int]func(*http.Request){
		http.StatusOK:        func(*http.Request) {},
		http.StatusForbidden: func(r *http.Request) { r.SetBasicAuth("", "wrong") },
		http.StatusNotFound:  func(r *http.Request) { r.Host = "localhost" },
		http.StatusConflict:  func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader("[]")) },
		// Only a MEET may come from outside the cluster.
		http.StatusMisdirectedRequest: func(r *http.Request) { r.URL.Path = "/offer" },
	} {
		if got := postToBus(t, member, func(r *http.Request) { r.SetBasicAuth("", "secret"); adjust(r) }); got != want {
			t.Errorf("the bus answers %d, want %d", got, want)
		}
	}
	stranger.Must("CONFIG", "SET", "masteruser", "", "masterauth", "secret")
	stranger.Must(member.Meet()...)
	if member.Line(stranger) == nil {
		t.Error("the node with the password has not joined")
	}
}

func TestTheBusUsesTLS(t *testing.T) {
	t.Parallel()
	authority, c := harness.IssueCertificate(t, "authority", nil), newCluster(t, "--tls-cluster", "yes")
	add := func(signer *harness.Identity) *harness.Node {
		own := harness.IssueCertificate(t, "node", signer)
		return c.Add("--tls-port", harness.UnusedPort(t), "--tls-cert-file", own.CertFile, "--tls-key-file", own.KeyFile, "--tls-ca-cert-file", authority.CertFile)
	}
	first, second, stranger := add(authority), add(authority), add(harness.IssueCertificate(t, "another authority", nil))
	stranger.Must(first.Meet()...)
	first.Must(stranger.Meet()...)
	first.Must(second.Meet()...)
	harness.Eventually(t, "the nodes have met", func() bool { return second.Line(first) != nil })
	if first.Line(stranger) != nil || postToBus(t, first, func(*http.Request) {}) == http.StatusOK {
		t.Error("the bus admits a caller without a good certificate")
	}
}

func TestClusterModeExplainsWhyItCannotStart(t *testing.T) {
	t.Parallel()
	dir := harness.TempDir(t)
	refuses := func(why string, args ...string) {
		t.Helper()
		p, err := harness.Launch(harness.Cairn(t), dir, append([]string{"--cluster-enabled", "yes", "--cluster-port", harness.UnusedPort(t)}, args...)...)
		if err == nil {
			p.Kill()
		}
		if err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("with %q the start gives %v, want %q", args, err, why)
		}
	}
	refuses("tls-cluster needs tls-port", "--tls-cluster", "yes")
	const redisFile = "vars currentEpoch 0 lastVoteEpoch 0\n"
	harness.WriteFile(t, filepath.Join(dir, "nodes.conf"), redisFile)
	refuses("not Redis's")
	if kept, _ := os.ReadFile(filepath.Join(dir, "nodes.conf")); string(kept) != redisFile {
		t.Errorf("the file now holds %.100q", kept)
	}
}

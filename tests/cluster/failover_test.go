package cluster

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

var (
	nodeTimeout   = flag.Duration("node-timeout", time.Second, "cluster-node-timeout of the tests' clusters")
	failoverKills = flag.Int("failovers", 0, "how many failovers of each kind are timed")
	clusterSize   = flag.Int("cluster-size", 10, "how many nodes the large cluster has")
)

func newCluster(t *testing.T, args ...string) *harness.Cluster {
	return harness.NewCluster(t, harness.Cairn(t), append([]string{"--cluster-node-timeout", strconv.FormatInt(nodeTimeout.Milliseconds(), 10)}, args...)...)
}

func startCluster(t *testing.T, primaries, replicasEach int, args ...string) *harness.Cluster {
	t.Helper()
	c := newCluster(t, args...)
	c.Form(primaries, replicasEach)
	return c
}

func anyRunning(c *harness.Cluster) *harness.Node {
	return c.Nodes[slices.IndexFunc(c.Nodes, func(n *harness.Node) bool { return n.Process() != nil })]
}

func leaderOf(t *testing.T, c *harness.Cluster) (leader *harness.Node) {
	t.Helper()
	harness.Eventually(t, "a node leads", func() bool {
		leader = c.Node(anyRunning(c).State("cluster_leader"))
		return leader != nil && leader.Process() != nil
	})
	return leader
}

func replicaOf(c *harness.Cluster, primary *harness.Node) *harness.Node {
	return c.Node(primary.Must("CLUSTER", "REPLICAS", primary.ID).Items[0].Text[:40])
}

// keyOn returns a key that a primary serves.
func keyOn(primary *harness.Node) string {
	for i := 0; ; i++ {
		if key := "key" + strconv.Itoa(i); !strings.HasPrefix(primary.Do("EXISTS", key).Text, "MOVED") {
			return key
		}
	}
}

// expectRouted retries for as long as the cluster refuses the command.
func expectRouted(t *testing.T, c *harness.Cluster, want string, command ...string) {
	t.Helper()
	conns := newNodeConns(c, time.Minute)
	defer conns.close()
	var reply harness.Reply
	harness.Eventually(t, strings.Join(command, " ")+" is served", func() bool {
		var err error
		reply, _, err = conns.route(anyRunning(c), command...)
		return err == nil && !reply.IsError()
	})
	if reply.Null && want != "" || !reply.Null && reply.Text != want {
		t.Fatalf("%q gives %s, want %q", command, reply, want)
	}
}

func expectKept(t *testing.T, c *harness.Cluster, values map[string]string) {
	t.Helper()
	for key, value := range values {
		expectRouted(t, c, value, "GET", key)
	}
}

// fillCluster writes a few keys to every shard.
func fillCluster(t *testing.T, c *harness.Cluster, value string) map[string]string {
	t.Helper()
	values := map[string]string{}
	for i := range 30 {
		key := "key" + strconv.Itoa(i)
		values[key] = value
		expectRouted(t, c, "OK", "SET", key, value)
	}
	return values
}

func awaitFailed(t *testing.T, observer, n *harness.Node) {
	t.Helper()
	harness.Eventually(t, "the node is seen to have failed", func() bool { return strings.HasSuffix(observer.Line(n)[2], ",fail") })
}

func expectRefusal(t *testing.T, n *harness.Node, part string, command ...string) {
	t.Helper()
	if reply := n.Do(command...); !reply.IsError() || !strings.Contains(reply.Text, part) {
		t.Fatalf("%q gives %s, want an error with %q", command, reply, part)
	}
}

// timeFailover ends a primary, and returns how soon its shard takes a write again.
func timeFailover(t *testing.T, c *harness.Cluster, primary *harness.Node, end func()) time.Duration {
	t.Helper()
	key, successor := keyOn(primary), replicaOf(c, primary)
	count := primary.Must("INCR", key+"{"+key+"}").Int()
	began := time.Now()
	end()
	var reply harness.Reply
	harness.Eventually(t, "the successor takes a write", func() bool {
		reply = successor.Do("INCR", key+"{"+key+"}")
		return !reply.IsError()
	})
	if reply.Int() != count+1 {
		t.Fatalf("the counter went from %d to %s", count, reply)
	}
	return time.Since(began)
}

// leadingPrimary makes the voters' leader a primary.
func leadingPrimary(t *testing.T, c *harness.Cluster) *harness.Node {
	leader := leaderOf(t, c)
	if !leader.IsPrimary() {
		leader.Must("CLUSTER", "FAILOVER")
		c.Settle()
	}
	return leader
}

func TestWritesResumeInTime(t *testing.T) {
	if *failoverKills == 0 {
		t.Skip("it measures time, and runs only with -failovers")
	}
	c := startCluster(t, 3, 1)
	for _, kind := range []string{"killed follower", "killed leader", "frozen leader"} {
		var times []time.Duration
		for range *failoverKills {
			primary := leadingPrimary(t, c)
			if leader := primary; kind == "killed follower" {
				primary = c.Nodes[slices.IndexFunc(c.Nodes, func(n *harness.Node) bool { return n != leader && n.IsPrimary() })]
			}
			end := primary.Kill
			if kind == "frozen leader" { // Like a dead machine, it does not even refuse connections.
				end = func() { primary.Signal(syscall.SIGSTOP) }
			}
			times = append(times, timeFailover(t, c, primary, end).Round(10*time.Millisecond))
			primary.Kill()
			primary.Start()
			c.Settle()
		}
		if t.Logf("%s: %v", kind, times); slices.Max(times) > *nodeTimeout+3*time.Second {
			t.Errorf("%s: writes resumed only after %v", kind, slices.Max(times))
		}
	}
}

func TestALargeClusterFailsOverWhenItsLeaderDies(t *testing.T) {
	t.Parallel()
	began := time.Now()
	c := startCluster(t, *clusterSize/2, 1)
	t.Logf("%d nodes formed in %v", len(c.Nodes), time.Since(began))
	shards := map[string]bool{}
	harness.Eventually(t, "the voters are spread over the shards", func() bool {
		clear(shards)
		for id := range strings.SplitSeq(c.Nodes[0].State("cluster_voters"), ",") {
			shards[c.Node(id).Must("CLUSTER", "MYSHARDID").Text] = true
		}
		return len(shards) == min(7, *clusterSize/2)
	})
	if *failoverKills > 0 {
		logIdleCost(t, c)
	}
	values, leader := fillCluster(t, c, "before"), leadingPrimary(t, c)
	t.Logf("writes resumed after %v", timeFailover(t, c, leader, leader.Kill))
	c.Settle() // Another node votes in its place.
	expectKept(t, c, values)
	leader.Move()
	leader.Start()
	c.Settle()
	if leader.IsPrimary() || !strings.HasPrefix(anyRunning(c).Line(leader)[1], "127.0.0.1:"+leader.Port()+"@") {
		t.Errorf("the old primary came back as %q", c.Nodes[1].Line(leader))
	}
}

func logIdleCost(t *testing.T, c *harness.Cluster) {
	used := func() (seconds float64) {
		for _, n := range c.Nodes {
			for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
				part, _ := strconv.ParseFloat(n.Info(field), 64)
				seconds += part
			}
		}
		return seconds
	}
	before := used()
	time.Sleep(10 * time.Second)
	t.Logf("idle, all nodes together use %.1f%% of a core", (used()-before)*10)
}

func TestACutOffPrimaryStopsBeforeItsSuccessorStarts(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, 1)
	old, successor := c.Nodes[0], c.Nodes[2]
	key := keyOn(old)
	old.Must("SET", key, "old")
	c.Isolate(old)
	harness.Eventually(t, "the successor takes a write", func() bool { return !successor.Do("SET", key, "new").IsError() })
	expectRefusal(t, old, "CLUSTERDOWN", "GET", key)
	expectRefusal(t, old, "CLUSTERDOWN", "SET", key, "lost")

	// Nor does a restart make it trust its old map.
	old.Kill()
	old.Start()
	expectRefusal(t, old, "CLUSTERDOWN", "GET", key)
	c.Cut(nil)
	c.Settle()
	expectRefusal(t, old, "MOVED", "GET", key)
	old.Must("READONLY")
	old.Expect(`"new"`, "GET", key)
}

func TestAFrozenPrimaryGivesNoStaleAnswerWhenItWakes(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, 1)
	old, successor := c.Nodes[1], c.Nodes[3]
	key := keyOn(old)
	old.Must("SET", key, "old")
	old.Signal(syscall.SIGSTOP)
	harness.Eventually(t, "the successor takes a write", func() bool { return !successor.Do("SET", key, "new").IsError() })
	c.Isolate(old)
	old.Send("GET", key)
	old.Signal(syscall.SIGCONT)
	if reply, err := old.Conn.Receive(); err == nil && !reply.IsError() {
		t.Fatalf("the replaced primary answered %s", reply)
	}
}

func TestAShardWaitsRatherThanPromoteAReplicaThatIsBehind(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, 1, "--cluster-require-full-coverage", "no")
	primary, replica, other := c.Nodes[1], c.Nodes[4], c.Nodes[0]
	key := keyOn(primary)
	primary.Must("SET", key, "both")
	replica.Kill()
	expectRouted(t, c, "OK", "SET", key, "only here")
	c.Settle()
	primary.Kill()
	replica.Start()
	awaitFailed(t, replica, primary)
	expectRefusal(t, replica, "Master is down or failed, please use CLUSTER FAILOVER FORCE", "CLUSTER", "FAILOVER")
	expectRefusal(t, replica, "may lack acknowledged writes", "CLUSTER", "FAILOVER", "FORCE")
	expectRefusal(t, other, "has slots and replicas", "CLUSTER", "FORGET", primary.ID)
	other.Expect("1", "CLUSTER", "COUNT-FAILURE-REPORTS", primary.ID)
	other.Must("SET", keyOn(other), "served")
	other.Must("CONFIG", "SET", "cluster-require-full-coverage", "yes")
	expectRefusal(t, other, "CLUSTERDOWN", "GET", "key0")

	// A primary that comes back empty must not erase what the replica has.
	eraseData(t, primary)
	primary.Start()
	harness.Eventually(t, "the primary is back", func() bool { return other.Must("CLUSTER", "COUNT-FAILURE-REPORTS", primary.ID).Int() == 0 })
	expectRefusal(t, primary, "CLUSTERDOWN", "GET", key)
	replica.Must("CLUSTER", "FAILOVER", "TAKEOVER")
	c.Settle()
	expectRouted(t, c, "both", "GET", key)
}

func TestAnAsynchronousReplicaIsOfferedToReadersAndKeepsItsCopy(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, 0)
	values, primary, replica := fillCluster(t, c, "kept"), c.Nodes[0], c.Add("--replica-ack", "async")
	replica.Must(primary.Meet()...)
	replica.Must("CLUSTER", "REPLICATE", primary.ID)
	harness.Eventually(t, "the replica has the keys", func() bool { return replica.Must("DBSIZE").Int() == int64(len(values)) })
	harness.Eventually(t, "CLUSTER SLOTS names it", func() bool { return slices.Contains(primary.Must("CLUSTER", "SLOTS").Texts(), replica.ID) })
	expectRefusal(t, replica, "may lack acknowledged writes", "CLUSTER", "FAILOVER", "FORCE")

	primary.Kill()
	eraseData(t, primary)
	primary.Start()
	awaitFailed(t, replica, primary)
	expectRefusal(t, primary, "CLUSTERDOWN", "GET", "key0")
	replica.Must("CLUSTER", "FAILOVER", "TAKEOVER")
	expectKept(t, c, values)
}

func TestAPrimaryWithOlderDataYieldsToItsReplica(t *testing.T) {
	t.Parallel()
	// With this timeout no failover comes to the rescue.
	c := startCluster(t, 1, 1, "--cluster-node-timeout", "100000", "--replica-ack-timeout", "100000")
	for _, putBack := range [][]string{{storage.Folder, "nodes.conf"}, {storage.Folder}} {
		primary := c.Nodes[slices.IndexFunc(c.Nodes, (*harness.Node).IsPrimary)]
		if leader := leaderOf(t, c); len(putBack) > 1 && leader == primary { // A voter's own file must never be put back.
			primary = replicaOf(c, leader)
			primary.Must("CLUSTER", "FAILOVER")
			c.Settle()
		}
		copied := t.TempDir()
		primary.Stop()
		if err := os.CopyFS(copied, os.DirFS(primary.Dir)); err != nil {
			t.Fatal(err)
		}
		primary.Start()
		values := fillCluster(t, c, strings.Join(putBack, " "))
		primary.Kill()
		for _, name := range putBack {
			if err := cmp.Or(os.RemoveAll(filepath.Join(primary.Dir, name)), os.Rename(filepath.Join(copied, name), filepath.Join(primary.Dir, name))); err != nil {
				t.Fatal(err)
			}
		}
		primary.Start()
		expectKept(t, c, values)
		if c.Settle(); primary.IsPrimary() {
			t.Fatalf("the node stayed the primary with an old %q", putBack)
		}
	}
}

func TestHandingOverLosesNoReplyAndCopiesNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, 2, "--cluster-node-timeout", "15000", "--replica-ack-timeout", "15000")
	fullSyncs := func() (count []string) {
		for _, n := range c.Nodes {
			count = append(count, n.Info("sync_full"))
		}
		return count
	}
	before, conns, at, counted := fullSyncs(), newNodeConns(c, time.Minute), c.Nodes[0], int64(0)
	defer conns.close()
	stop := workload.KeepBusy(t, func(stop *atomic.Bool) {
		for !stop.Load() {
			reply, next, err := conns.route(at, "INCR", "counter")
			if at, counted = next, counted+1; err != nil || reply.Int() != counted {
				t.Errorf("INCR gives %s (%v), want %d", reply, err, counted)
				stop.Store(true)
			}
		}
	})
	for _, i := range []int{1, 2, 0, 2} {
		c.Nodes[i].Must("CLUSTER", "FAILOVER")
		harness.ExpectInfo(t, c.Nodes[i].Client, "role", "master")
		c.Settle()
	}
	if stop(); !slices.Equal(fullSyncs(), before) {
		t.Errorf("the counts of full syncs went from %v to %v", before, fullSyncs())
	}
}

func TestASpareReplicaMovesToAnOrphanedPrimary(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, 1)
	spare := c.Add()
	spare.Must(c.Nodes[0].Meet()...)
	spare.Must("CLUSTER", "REPLICATE", c.Nodes[0].ID)
	c.Nodes[2].Must("CONFIG", "SET", "cluster-allow-replica-migration", "no")
	c.Settle()
	values := fillCluster(t, c, "moved")
	c.Nodes[3].Kill()
	harness.Eventually(t, "the spare has moved", func() bool { return spare.Line(spare)[3] == c.Nodes[1].ID })
	c.Settle()
	c.Nodes[1].Kill()
	expectKept(t, c, values)
}

func TestRecoveryFromALostQuorum(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, 2)
	values, survivor := fillCluster(t, c, "kept"), c.Nodes[2]
	expectRefusal(t, survivor, "has a quorum", "CAIRN.RECOVER")
	c.Nodes[0].Kill()
	c.Nodes[1].Kill()
	survivor.Must("CAIRN.RECOVER")
	expectKept(t, c, values)
	values = fillCluster(t, c, "later")

	// One that was given up for lost follows the new voters.
	c.Nodes[0].Start()
	survivor.Must("CLUSTER", "FORGET", c.Nodes[1].ID)
	c.Settle()
	c.Nodes[0].Must("CLUSTER", "FAILOVER")
	expectKept(t, c, values)
}

func TestNodesThatAllMovedFindEachOtherByMeet(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, 0)
	values := fillCluster(t, c, "kept")
	for _, n := range c.Nodes {
		n.Stop()
	}
	for _, n := range c.Nodes {
		n.Move()
		n.Start()
	}
	for _, n := range c.Nodes[1:] {
		c.Nodes[0].Must(n.Meet()...)
	}
	c.Settle()
	expectKept(t, c, values)
}

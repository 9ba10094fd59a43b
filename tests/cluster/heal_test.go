package cluster

import (
	"fmt"
	"math/rand/v2"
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

// contentsOf gives every string that a node holds, or why it cannot.
func contentsOf(n *harness.Node) (string, error) {
	n.Must("READONLY")
	defer n.Must("READWRITE")
	keys := n.Do("KEYS", "*")
	if keys.IsError() {
		return "", fmt.Errorf("KEYS: %s", keys)
	}
	var text strings.Builder
	var err error
	for batch := range slices.Chunk(slices.Sorted(slices.Values(keys.Texts())), 200) {
		for _, key := range batch {
			n.Send("GET", key)
		}
		for _, key := range batch {
			value := n.Receive()
			if fmt.Fprintln(&text, key, value.Text); value.IsError() {
				err = fmt.Errorf("GET %s: %s", key, value)
			}
		}
	}
	return text.String(), err
}

// expectEqualCopies waits until every running replica has just what its primary has.
func expectEqualCopies(t *testing.T, c *harness.Cluster) {
	t.Helper()
	for _, n := range c.Nodes {
		if n.Process() == nil {
			continue
		}
		harness.Eventually(t, n.ID+" equals its primary", func() bool {
			primary := c.Node(n.Line(n)[3])
			if primary == nil {
				return true
			}
			ours, ourErr := contentsOf(n)
			theirs, theirErr := contentsOf(primary)
			return ourErr == nil && theirErr == nil && ours == theirs
		})
	}
}

func primaryOfShard(c *harness.Cluster) *harness.Node {
	return c.Nodes[slices.IndexFunc(c.Nodes, func(n *harness.Node) bool { return n.Process() != nil && n.IsPrimary() })]
}

// writeBulk sets some of a thousand keys to values that do not compress, and notes them.
func writeBulk(t *testing.T, primary *harness.Node, rng *rand.Rand, values map[string]string, count int) {
	t.Helper()
	for _, i := range rng.Perm(1000)[:count] {
		key, value := "bulk"+strconv.Itoa(i), ""
		for range 16 {
			value += strconv.FormatUint(rng.Uint64(), 36)
		}
		values[key] = value
		primary.Send("SET", key, value)
	}
	for range count {
		if reply := primary.Receive(); reply.IsError() {
			t.Fatalf("SET: %s", reply)
		}
	}
}

// startFilledShard returns a shard whose nodes have their data in tables.
func startFilledShard(t *testing.T, replicas int, args ...string) (*harness.Cluster, map[string]string) {
	c, values := startCluster(t, 1, replicas, args...), map[string]string{}
	writeBulk(t, c.Nodes[0], rand.New(rand.NewPCG(*workload.Seed, 0)), values, 1000)
	for _, n := range c.Nodes {
		n.Must("SAVE")
	}
	return c, values
}

func storeFiles(t *testing.T, n *harness.Node, pattern string) []string {
	return harness.OrFail(filepath.Glob(filepath.Join(n.Dir, storage.Folder, pattern)))(t)
}

// loseAPage zeroes one in the middle of the node's largest table, and has the node find that out.
func loseAPage(t *testing.T, n *harness.Node) {
	t.Helper()
	size := func(path string) int64 { return harness.OrFail(os.Stat(path))(t).Size() }
	n.Signal(syscall.SIGSTOP)
	table := slices.MaxFunc(storeFiles(t, n, "tables/*.sst"), func(a, b string) int { return int(size(a) - size(b)) })
	harness.ZeroedPage.DealAt(t, table, size(table)/2)
	n.Signal(syscall.SIGCONT)
	n.Do("CAIRN.DAMAGE", "SCRUB") // The new copy may cut it short.
}

// manifests matches the manifest and its copy, but not the empty marker that names them.
const manifests = "tables/[Mc]*FEST-*"

func breakManifest(t *testing.T, n *harness.Node) {
	for _, path := range storeFiles(t, n, manifests) {
		harness.MissingFile.DealAt(t, path, 0)
	}
}

func hasLostData(n *harness.Node) bool { return n.Info("damage_status") != "ok" }

func expectHealed(t *testing.T, c *harness.Cluster, values map[string]string) {
	t.Helper()
	for _, n := range c.Nodes {
		harness.Eventually(t, n.ID+" has all its data", func() bool { return !hasLostData(n) })
	}
	c.Settle()
	expectEqualCopies(t, c)
	contents := harness.OrFail(contentsOf(primaryOfShard(c)))(t)
	for key, value := range values {
		if !strings.Contains(contents, key+" "+value+"\n") {
			t.Fatalf("%s has lost its value", key)
		}
	}
}

func TestADamagedPrimaryHandsOverAndTakesANewCopy(t *testing.T) {
	t.Parallel()
	// With this timeout no failover comes to the rescue.
	c, values := startFilledShard(t, 1, "--cluster-node-timeout", "100000", "--replica-ack-timeout", "100000")
	conns, at, counted := newNodeConns(c, time.Minute), c.Nodes[0], int64(0)
	defer conns.close()
	stop := workload.KeepBusy(t, func(stop *atomic.Bool) {
		reply, next, err := conns.route(at, "INCR", "counter")
		if at = next; err == nil && tellsOfDamage(reply) {
			return
		}
		if counted++; err != nil || reply.Int() != counted {
			t.Errorf("INCR gives %s (%v), want %d", reply, err, counted)
			stop.Store(true)
		}
	})
	loseAPage(t, c.Nodes[0])
	harness.Eventually(t, "the replica has taken over", c.Nodes[1].IsPrimary)
	c.Settle()
	stop()
	expectHealed(t, c, values)

	// The same goes for damage with which it cannot start.
	c.Nodes[1].Stop()
	breakManifest(t, c.Nodes[1])
	c.Nodes[1].Start()
	expectHealed(t, c, values)
	if c.Nodes[1].IsPrimary() {
		t.Error("the node that could not open its data is still the primary")
	}
}

func TestADamagedPrimaryServesWhatItCanUntilASoundReplicaIsBack(t *testing.T) {
	t.Parallel()
	c, values := startFilledShard(t, 2)
	for _, n := range c.Nodes { // What is in a cache is not lost.
		n.Stop()
	}
	for _, n := range c.Nodes {
		n.Start()
	}
	c.Settle()
	primary := primaryOfShard(c)
	replicas := slices.DeleteFunc(slices.Clone(c.Nodes), (*harness.Node).IsPrimary)
	damaged, sound := replicas[0], replicas[1]
	sound.Kill()
	damaged.Must("CONFIG", "SET", "cluster-replica-no-failover", "yes")
	harness.Eventually(t, "only one replica is in sync", func() bool { return primary.State("cluster_in_sync_replicas") == damaged.ID })
	c.Settle()
	loseAPage(t, primary)
	loseAPage(t, damaged)
	harness.Eventually(t, "the damaged replica has left the set", func() bool { return primary.State("cluster_in_sync_replicas") == "" })
	damaged.Must("CONFIG", "SET", "cluster-replica-no-failover", "no")
	expectRefusal(t, damaged, "damaged", "CLUSTER", "FAILOVER", "FORCE")
	expectRouted(t, c, "OK", "SET", "later", "written")
	failed := 0
	for key, value := range values {
		if reply := primary.Do("GET", key); tellsOfDamage(reply) {
			failed++
		} else if reply.Text != value {
			t.Fatalf("GET %s gives %s", key, reply)
		}
	}
	if failed == 0 || failed > len(values)/4 {
		t.Fatalf("%d of %d keys cannot be read", failed, len(values))
	}

	sound.Start()
	values["later"] = "written"
	if expectHealed(t, c, values); !sound.IsPrimary() {
		t.Error("the sound replica has not taken over")
	}
}

func TestDataThatWasSetAsideIsNeverServedAsEmpty(t *testing.T) {
	t.Parallel()
	c, values := startFilledShard(t, 2)
	primary, replicas := c.Nodes[0], c.Nodes[1:]
	for _, n := range c.Nodes {
		n.Kill()
	}
	breakManifest(t, primary)
	breakManifest(t, replicas[0])
	primary.Start()
	replicas[0].Start()
	awaitFailed(t, replicas[0], replicas[1])
	expectRefusal(t, primary, "CLUSTERDOWN", "GET", "bulk1")
	expectRefusal(t, primary, "", "DBSIZE")
	expectRefusal(t, primary, "", "CLUSTER", "RESET")
	expectRefusal(t, replicas[0], "", "CLUSTER", "FAILOVER", "TAKEOVER")
	if len(storeFiles(t, primary, "damaged/*/tables/*.sst")) == 0 {
		t.Error("the primary's tables are gone")
	}
	replicas[1].Start()
	expectHealed(t, c, values)
}

package cluster

import (
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

func nodeFile(n *harness.Node) string { return filepath.Join(n.Dir, "nodes.conf") }

// restartWithoutFile requires that the node comes back under its id.
func restartWithoutFile(t *testing.T, n *harness.Node, damage harness.Damage) {
	t.Helper()
	id := n.ID
	n.Kill()
	damage.DealAt(t, nodeFile(n), 100)
	if n.Start(); n.ID != id {
		t.Fatalf("after %s the node %s came back as %s", damage, id, n.ID)
	}
}

func expectNoStart(t *testing.T, dir, why string) {
	t.Helper()
	p, err := harness.Launch(harness.Cairn(t), dir, "--cluster-enabled", "yes", "--cluster-port", harness.UnusedPort(t))
	if err == nil {
		if err = p.Wait(); err == nil {
			t.Fatal("the node ended without an error")
		}
	}
	if log := harness.FileText(t, filepath.Join(dir, "output.log")); !strings.Contains(log, why) || !strings.Contains(log, filepath.Join(dir, "nodes.conf")) || strings.Contains(log, "panic") {
		t.Fatalf("want an error with the node's file and %q, got %v:\n%s", why, err, log)
	}
}

func TestALoneNodeKeepsItsSlotsWhateverBefallsItsFile(t *testing.T) {
	t.Parallel()
	n, rng := newCluster(t).Add("--cluster-require-full-coverage", "no"), rand.New(rand.NewPCG(*workload.Seed, 0))
	id := n.ID
	n.Must("CLUSTER", "ADDSLOTSRANGE", "1000", "16383")
	n.Must("SET", "key", "kept")
	for i := range 2 * harness.Damages {
		first := strconv.Itoa(999 - int(i))
		n.Must("CLUSTER", "ADDSLOTS", first)
		n.Kill()
		dealt := (i % harness.Damages).Deal(t, nodeFile(n), rng)
		if n.Start(); n.ID != id || !slices.Equal(n.Line(n)[8:], []string{first + "-16383"}) {
			t.Fatalf("after %s the node is %q", dealt, n.Line(n))
		}
		n.Expect(`"kept"`, "GET", "key")
	}
}

func TestANodeThatLostItsFileRejoinsWithoutItsVotes(t *testing.T) {
	t.Parallel()
	for _, replicas := range []int{1, 2} { // With one voter, and with three.
		c := startCluster(t, 1, replicas)
		for i, damage := range []harness.Damage{harness.MissingFile, harness.CutShort, harness.MissingFile} {
			values, n := fillCluster(t, c, strconv.Itoa(i)), leaderOf(t, c)
			if i == 1 {
				n = c.Nodes[slices.IndexFunc(c.Nodes, func(other *harness.Node) bool { return other != n })]
			}
			restartWithoutFile(t, n, damage)
			c.Settle()
			expectKept(t, c, values)
			expectEqualCopies(t, c)
		}
	}
}

func TestANodeThatLostItsFileMakesNoQuorumAsItsOldSelf(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, 0)
	values := fillCluster(t, c, "kept")
	behind, forgetful, other := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	behind.Kill()
	forgetful.Must("CLUSTER", "DELSLOTS", "16383")
	other.Kill()
	restartWithoutFile(t, forgetful, harness.MissingFile)
	behind.Start()
	harness.Eventually(t, "the two have tried for a while", func() bool { return strings.Contains(behind.Log(), "waiting for a majority") })
	expectRefusal(t, behind, "CLUSTERDOWN", "GET", "key0")

	other.Start()
	for _, n := range c.Nodes {
		harness.Eventually(t, "the change is known", func() bool { return n.State("cluster_slots_assigned") == "16383" })
	}
	other.Must("CLUSTER", "ADDSLOTS", "16383")
	c.Settle()
	expectKept(t, c, values)
}

func TestAPrimaryThatLostItsFileGoesOnIfNoReplicaIsInSync(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, 0)
	primary, replica := c.Nodes[0], c.Add("--replica-ack", "async")
	replica.Must(primary.Meet()...)
	replica.Must("CLUSTER", "REPLICATE", primary.ID)
	harness.Eventually(t, "the replica has a copy", func() bool { return slices.Contains(primary.Must("CLUSTER", "SLOTS").Texts(), replica.ID) })
	for _, replicaDies := range []bool{false, true} {
		if replicaDies {
			replica.Kill()
		}
		values := fillCluster(t, c, strconv.FormatBool(replicaDies))
		restartWithoutFile(t, primary, harness.MissingFile)
		expectKept(t, c, values)
		if !replicaDies {
			expectEqualCopies(t, c)
		}
	}
}

func TestAnOldFileThatIsPutBackGivesNoVote(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, 0)
	values, n := fillCluster(t, c, "kept"), c.Nodes[1]
	n.Stop()
	old := harness.FileText(t, nodeFile(n))
	n.Start()
	c.Settle()
	n.Stop()
	harness.WriteFile(t, nodeFile(n), old)
	n.Start()
	c.Settle()
	harness.RequireMatch(t, "rejoins its cluster without its votes.*older than the data", n.Log())
	expectKept(t, c, values)
}

func TestACopyOfANodesDataDoesNotTakeItsPlace(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, 0)
	values, n, dir := fillCluster(t, c, "kept"), c.Nodes[1], harness.TempDir(t)
	n.Stop()
	harness.OrFail(0, os.CopyFS(filepath.Join(dir, storage.Folder), os.DirFS(filepath.Join(n.Dir, storage.Folder))))(t)
	n.Start()
	expectNoStart(t, dir, "the data is a copy")
	c.Settle()
	expectKept(t, c, values)

	// The error says how to make it a node of its own.
	harness.OrFail(0, os.Remove(filepath.Join(dir, "nodes.conf")))(t)
	harness.OrFail(0, os.Remove(filepath.Join(dir, storage.Folder, storage.StampNote)))(t)
	if _, client := harness.StartLoneNode(t, dir); client.Must("CLUSTER", "MYID").Text == n.ID {
		t.Error("the copy has the node's id")
	}
}

func TestADamagedFileOfFormat1StopsTheStartWithItsName(t *testing.T) {
	t.Parallel()
	dir := harness.UnpackFormat1(t, "cluster.zip")
	path := filepath.Join(dir, "nodes.conf")
	sound := harness.FileText(t, path)
	for _, damaged := range []string{
		sound[:len(sound)/3],
		sound[:4096] + strings.Repeat("\x00", 4096) + sound[8192:],
		strings.ReplaceAll(sound, `0,"Slots":[{"First":0,"Last":16383}]`, `0,"Slots":[{"First":0,"Last":16283}]`),
	} {
		harness.WriteFile(t, path, damaged)
		if expectNoStart(t, dir, "is damaged"); harness.FileText(t, path) != damaged {
			t.Fatal("the refused start changed the file")
		}
	}
	harness.OrFail(0, os.Remove(path))(t)
	expectNoStart(t, dir, "is missing")
}

// startNodeOnVolume starts a lone node whose log goes to a file.
func startNodeOnVolume(t *testing.T) (client *harness.Client, volume *harness.Volume, logPath string) {
	log := harness.OrFail(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	t.Cleanup(func() { _ = log.Close() })
	e := harness.StartEmbedded(t, func(o *server.Options) {
		volume = harness.NewVolume(o.Config.Dir, 64<<20)
		o.FS, o.Log, o.Config.Bind = volume, slog.New(slog.NewTextHandler(log, nil)), []string{"127.0.0.1"}
		o.Config.Port, o.Config.Cluster.Port = harness.OrFail(strconv.Atoi(harness.UnusedPort(t)))(t), harness.OrFail(strconv.Atoi(harness.UnusedPort(t)))(t)
		o.Config.Cluster.Enabled, o.Config.Cluster.NodeTimeoutMillis = true, 1000
	})
	t.Cleanup(func() { volume.Leave(64 << 20) })
	return e.Connect(), volume, log.Name()
}

func TestTheBallastLetsANodesFileGrowOnAFullDisk(t *testing.T) {
	t.Parallel()
	client, volume, logPath := startNodeOnVolume(t)
	volume.Leave(0)
	everyOtherSlot := []string{"CLUSTER", "ADDSLOTS"}
	for slot := 0; slot < 6000; slot += 2 {
		everyOtherSlot = append(everyOtherSlot, strconv.Itoa(slot))
	}
	client.Must(everyOtherSlot...)
	client.Must("CLUSTER", "BUMPEPOCH")
	harness.RequireMatch(t, "a ballast file was given up.*nodes.conf", harness.FileText(t, logPath))
}

func TestAFailedWriteOfTheFileCostsNoVotes(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, 0)
	n := c.Nodes[0]
	// A file of an odd size is made anew, and a folder is in the way of that.
	size := harness.OrFail(os.Stat(nodeFile(n)))(t).Size()
	harness.OrFail(0, os.MkdirAll(filepath.Join(nodeFile(n)+".tmp", "obstacle"), 0o700))(t)
	harness.OrFail(0, os.Truncate(nodeFile(n), size+1))(t)
	c.Nodes[2].Must("CLUSTER", "DELSLOTS", "16383")
	c.Nodes[2].Must("CLUSTER", "ADDSLOTS", "16383")
	harness.Eventually(t, "the map cannot be saved", func() bool { return strings.Contains(n.Log(), "saving the cluster's map failed") })
	n.Kill()
	harness.OrFail(0, os.RemoveAll(nodeFile(n)+".tmp"))(t)
	if n.Start(); strings.Contains(n.Log(), "without its votes") {
		t.Fatalf("a sound file was taken for lost:\n%s", n.Log())
	}
	c.Settle()
}

func TestAVoterWhoseFileFailsSaysSoAndGoesOnOnceItWorks(t *testing.T) {
	t.Parallel()
	client, volume, logPath := startNodeOnVolume(t)
	var failing atomic.Bool
	failing.Store(true)
	volume.Inject(func(op errorfs.Op) error {
		if failing.Load() && op.Kind == errorfs.OpFileWriteAt && strings.HasSuffix(op.Path, "nodes.conf") {
			return syscall.EIO
		}
		return nil
	})
	client.Send("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	// By its next election Raft has failed to save a term too.
	harness.Eventually(t, "Raft's errors are logged", func() bool { return strings.Count(harness.FileText(t, logPath), `level=ERROR msg="raft: `) > 1 })
	harness.RequireMatch(t, "level=ERROR.*cannot vote.*nodes.conf: input/output error", harness.FileText(t, logPath))
	failing.Store(false)
	if client.Receive().IsError() {
		client.Do("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	}
	harness.AwaitClusterUp(t, client)
}

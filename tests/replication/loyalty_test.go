package replication

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

func TestAPromotedNodeKeepsItsWritesFromAStaleSetting(t *testing.T) {
	t.Parallel()
	primary := peers.StartPeer(t)
	primary.Must("SET", "k", "old")
	setting := strings.Replace(primary.TCPAddress, ":", " ", 1)
	for _, source := range []string{"flag", "file"} {
		dir := harness.TempDir(t)
		args := []string{"--replicaof", setting}
		if source == "file" {
			args = []string{filepath.Join(dir, "cairn.conf")}
			harness.WriteFile(t, args[0], "replicaof "+setting+"\n")
		}
		process := harness.StartBinary(t, dir, args...)
		c := harness.Connect(t, process.Address)
		restart := func() {
			process.Kill()
			process = harness.StartBinary(t, dir, args...)
			c = harness.Connect(t, process.Address)
		}
		peers.AwaitEqual(t, primary.Client, c, 1)
		c.Must("REPLICAOF", "NO", "ONE")
		restart() // It has taken no write, so it has none to lose.
		peers.AwaitEqual(t, primary.Client, c, 1)

		c.Must("REPLICAOF", "NO", "ONE")
		c.Must("SET", "k", "new")
		for range 2 {
			restart()
			peers.AwaitRefusal(t, c)
			c.Expect(`"new"`, "GET", "k")
		}
		peers.Follow(c, primary.TCPAddress)
		peers.AwaitEqual(t, primary.Client, c, 1)
		c.Expect(`"old"`, "GET", "k")
		c.Must("REPLICAOF", "NO", "ONE")
		process.Kill()
	}
}

func TestAPrimaryKeepsItsWritesFromANewSetting(t *testing.T) {
	t.Parallel()
	other, node := peers.StartPeer(t), peers.StartPeer(t)
	node.Must("SET", "k", "own")
	node.RestartFollowing(other.TCPAddress)
	peers.AwaitRefusal(t, node.Client)
	node.Must("REPLICAOF", "NO", "ONE")
	node.Expect(`"own"`, "GET", "k")
}

func TestACommandToFollowOutlastsARestart(t *testing.T) {
	t.Parallel()
	other, node := peers.StartPeer(t), peers.StartPeer(t)
	node.Must("SET", "k", "own")
	way := harness.StartProxy(t, other.TCPAddress)
	way.Cut(harness.BothWays)
	peers.Follow(node.Client, way.Address)
	node.RestartFollowing(way.Address)
	way.Heal()
	peers.AwaitEqual(t, other.Client, node.Client, 1)
}

func TestAReplicaObeysAChangedSettingButNotAStaleOne(t *testing.T) {
	t.Parallel()
	first, second, replica := peers.StartPeer(t), peers.StartPeer(t), peers.StartPeer(t)
	first.Must("SET", "k", "first")
	second.Must("SET", "k", "second")
	replica.RestartFollowing(first.TCPAddress)
	peers.AwaitEqual(t, first.Client, replica.Client, 1)
	peers.Follow(replica.Client, second.TCPAddress)
	peers.AwaitEqual(t, second.Client, replica.Client, 1)
	replica.RestartAndConnect()
	peers.AwaitRefusal(t, replica.Client)
	replica.Expect(`"second"`, "GET", "k")

	replica.RestartFollowing(second.TCPAddress)
	peers.AwaitEqual(t, second.Client, replica.Client, 1)
	replica.RestartFollowing(first.TCPAddress)
	peers.AwaitEqual(t, first.Client, replica.Client, 1)
}

func TestAnImportedSnapshotGivesWayToThePrimary(t *testing.T) {
	t.Parallel()
	primary := peers.StartPeer(t)
	primary.Must("SET", "k", "old")
	primary.Must("SAVE")
	primary.Must("SET", "k", "new")
	replica := peers.StartPeer(t, func(o *server.Options) {
		harness.WriteFile(t, filepath.Join(o.Config.Dir, "dump.rdb"), harness.FileText(t, primary.Options.Config.Dir, "dump.rdb"))
		o.Config = o.Config.WithPrimary(primary.TCPAddress)
	})
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
}

func TestAnOldPrimaryFollowsItsInSyncSuccessorBySetting(t *testing.T) {
	t.Parallel()
	old, successor, link := peers.StartPair(t)
	old.Must("SET", "k", "acknowledged")
	link.Cut(harness.BothWays)
	offset := old.Info("master_repl_offset")
	old.Connect().Send("SET", "k", "never acknowledged")
	harness.Eventually(t, "the write has run", func() bool { return old.Info("master_repl_offset") != offset })
	successor.Must("REPLICAOF", "NO", "ONE")
	goBack := old.CopyFolder() // As a crash leaves it.
	old.Must("CONFIG", "SET", "replica-ack-timeout", "250")
	old.Options.Config = old.Options.Config.WithPrimary(successor.TCPAddress)
	goBack()
	peers.AwaitEqual(t, successor.Client, old.Client, 1)
	old.Expect(`"acknowledged"`, "GET", "k")
}

func TestReplicasKeepTheirDataFromAnOlderCopyOfTheirPrimary(t *testing.T) {
	t.Parallel()
	for _, copied := range []string{"stopped", "running"} {
		for _, since := range []string{"quiet", "written to"} {
			t.Run(copied+", then "+since, func(t *testing.T) {
				t.Parallel()
				primary, replica, link := peers.StartPair(t)
				primary.Must("SET", "k", "old")
				if copied == "stopped" {
					primary.Stop()
				}
				goBack := primary.CopyFolder()
				if copied == "stopped" {
					primary.RestartAndConnect()
					harness.AwaitInfo(t, primary.Client, "in_sync_replicas", "1")
				}
				primary.Must("SET", "k", "newer")
				primary.Must("SET", "k", "newest")
				primary.Stop()
				harness.AwaitInfo(t, replica.Client, "master_link_status", "down")
				link.Cut(harness.BothWays)
				goBack()
				if since == "written to" {
					primary.Must("SET", "other", strings.Repeat("puts its log ahead", 100))
					replica.RestartAndConnect()
				}
				link.Heal()
				peers.AwaitRefusal(t, replica.Client)
				replica.Expect(`"newest"`, "GET", "k")
				peers.Follow(replica.Client, link.Address)
				peers.AwaitEqual(t, primary.Client, replica.Client, 1)
			})
		}
	}
}

func TestAReplicaGivesUpWhatItsPrimaryNeverSynced(t *testing.T) {
	t.Parallel()
	primary, replica, link := peers.StartPair(t, func(o *server.Options) { o.FS = harness.NewVolume(o.Config.Dir, harness.PlentyOfSpace) })
	primary.Must("SET", "k", "acknowledged")
	cutPower := primary.CopyFolder()
	synced := make(chan struct{})
	primary.Options.FS.(*harness.Volume).Inject(func(op errorfs.Op) error {
		if harness.IsSyncOf(op, ".log") {
			<-synced
		}
		return nil
	})
	primary.Connect().Send("SET", "k", "never synced")
	harness.Eventually(t, "the replica is ahead", func() bool { return replica.Must("GET", "k").Text == "never synced" })
	link.Cut(harness.BothWays)
	link.Reset()
	close(synced)
	primary.Must("CONFIG", "SET", "replica-ack-timeout", "250")
	cutPower()
	link.Heal()
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
	replica.Expect(`"acknowledged"`, "GET", "k")
}

// noteDamages are what can happen to the file REPLICATION.
var noteDamages = map[string]func(t *testing.T, path string){
	"missing": func(t *testing.T, path string) {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	},
	"empty": func(t *testing.T, path string) { harness.WriteFile(t, path, "") },
	"cut":   func(t *testing.T, path string) { harness.WriteFile(t, path, harness.FileText(t, path)[:20]) },
	"altered": func(t *testing.T, path string) {
		harness.WriteFile(t, path, strings.NewReplacer("watched", "vatched", "folder", "golder").Replace(harness.FileText(t, path)))
	},
}

func TestADamagedReplicationNoteCostsNoWrite(t *testing.T) {
	t.Parallel()
	for name, damage := range noteDamages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary, replica, link := peers.StartPair(t)
			primary.Must("PUBLISH", "__sentinel__:hello", "x")
			primary.Must("SET", "k", "v")
			replica.Stop()
			for range 2 { // The second time shows that the first has been mended.
				primary.Stop()
				damage(t, primary.File("REPLICATION"))
				primary.RestartAndConnect()
				harness.RequireMatch(t, "^-NOREPLICAS ", primary.Do("SET", "k", "its replica may have been promoted").String())
			}

			link.SetTarget(peers.StartPeer(t).TCPAddress)
			damage(t, replica.File("REPLICATION"))
			replica.RestartAndConnect()
			peers.AwaitRefusal(t, replica.Client)
			replica.Expect(`"v"`, "GET", "k")
		})
	}
}

func TestWithBothNotesDamagedAReplicaKeepsItsDataAndAPrimaryDoesNotStart(t *testing.T) {
	t.Parallel()
	primary, replica, link := peers.StartPair(t)
	primary.Must("SET", "k", "v")
	for _, p := range []*peers.Peer{replica, primary} {
		p.Stop()
		harness.WriteFile(t, p.File("REPLICATION"), "{")
		harness.WriteFile(t, p.File("REPLICATION.spare"), "\x00")
	}
	if _, err := server.Start(primary.Options); err == nil || !strings.Contains(err.Error(), "REPLICATION is damaged") {
		t.Fatalf("the primary's start gave %v", err)
	}
	link.SetTarget(peers.StartPeer(t).TCPAddress)
	replica.RestartAndConnect()
	peers.AwaitRefusal(t, replica.Client)
	replica.Expect(`"v"`, "GET", "k")
}

func TestTheLinksErrorGoesWithItsCause(t *testing.T) {
	t.Parallel()
	primary, replica := peers.StartPeer(t), peers.StartPeer(t)
	primary.Must("SET", "k", workload.Noise(0, 1<<20))
	primary.Must("CONFIG", "SET", "requirepass", "secret")
	link := harness.StartProxy(t, primary.TCPAddress)
	peers.Follow(replica.Client, link.Address)
	peers.AwaitFollowerInfo(t, replica.Client, "master_link_error", "NOAUTH")

	link.Cut(harness.ToClient)
	replica.Must("CONFIG", "SET", "masterauth", "secret")
	harness.AwaitInfo(t, replica.Client, "master_link_error", "the primary has yet to answer")
	link.Heal()
	link.CutAfter(harness.ToClient, 1<<19)
	harness.AwaitInfo(t, replica.Client, "master_sync_in_progress", "1")
	harness.ExpectInfo(t, replica.Client, "master_link_error", "")
	link.Heal()
}

package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
)

func (p *peer) file(names ...string) string {
	return filepath.Join(append([]string{p.Options.Config.Dir, storage.Folder}, names...)...)
}

// restartFollowing gives the peer the setting replicaof, or none for "".
func (p *peer) restartFollowing(address string) {
	p.t.Helper()
	p.Options.Config = p.Options.Config.WithPrimary(address)
	p.restart()
}

// copyFolder returns a function that stops the peer, and starts it on the folder as it is now.
func (p *peer) copyFolder() (goBack func()) {
	p.t.Helper()
	saved := p.t.TempDir()
	harness.Eventually(p.t, "the folder is copied", func() bool { // A running server may rename a file meanwhile.
		return os.RemoveAll(saved) == nil && os.CopyFS(saved, os.DirFS(p.file())) == nil
	})
	return func() {
		p.t.Helper()
		p.Stop()
		if err := os.RemoveAll(p.file()); err != nil {
			p.t.Fatal(err)
		}
		if err := os.CopyFS(p.file(), os.DirFS(saved)); err != nil {
			p.t.Fatal(err)
		}
		p.restart()
	}
}

// awaitRefusal is for a replica whose link is down, and must stay so.
func awaitRefusal(t *testing.T, replica *harness.Client) {
	t.Helper()
	harness.Eventually(t, "the replica refuses the full sync", func() bool {
		if replica.Info("master_link_status") == "up" {
			t.Fatal("the replica has given up its data")
		}
		return replica.Info("master_sync_refused") == "1"
	})
}

func TestAPromotedNodeKeepsItsWritesFromAStaleSetting(t *testing.T) {
	t.Parallel()
	primary := startPeer(t)
	primary.Must("SET", "k", "old")
	setting := strings.Replace(primary.address, ":", " ", 1)
	for _, source := range []string{"flag", "file"} {
		dir := harness.TempDir(t)
		args := []string{"--replicaof", setting}
		if source == "file" {
			args = []string{filepath.Join(dir, "cairn.conf")}
			writeFile(t, args[0], "replicaof "+setting+"\n")
		}
		process := startBinary(t, dir, args...)
		c := harness.Connect(t, process.Address)
		restart := func() {
			process.Kill()
			process = startBinary(t, dir, args...)
			c = harness.Connect(t, process.Address)
		}
		awaitEqual(t, primary.Client, c, 1)
		c.Must("REPLICAOF", "NO", "ONE")
		restart() // It has taken no write, so it has none to lose.
		awaitEqual(t, primary.Client, c, 1)

		c.Must("REPLICAOF", "NO", "ONE")
		c.Must("SET", "k", "new")
		for range 2 {
			restart()
			awaitRefusal(t, c)
			c.Expect(`"new"`, "GET", "k")
		}
		follow(c, primary.address)
		awaitEqual(t, primary.Client, c, 1)
		c.Expect(`"old"`, "GET", "k")
		c.Must("REPLICAOF", "NO", "ONE")
		process.Kill()
	}
}

func TestAPrimaryKeepsItsWritesFromANewSetting(t *testing.T) {
	t.Parallel()
	other, node := startPeer(t), startPeer(t)
	node.Must("SET", "k", "own")
	node.restartFollowing(other.address)
	awaitRefusal(t, node.Client)
	node.Must("REPLICAOF", "NO", "ONE")
	node.Expect(`"own"`, "GET", "k")
}

func TestACommandToFollowOutlastsARestart(t *testing.T) {
	t.Parallel()
	other, node := startPeer(t), startPeer(t)
	node.Must("SET", "k", "own")
	way := harness.StartProxy(t, other.address)
	way.Cut(harness.BothWays)
	follow(node.Client, way.Address)
	node.restartFollowing(way.Address)
	way.Heal()
	awaitEqual(t, other.Client, node.Client, 1)
}

func TestAReplicaObeysAChangedSettingButNotAStaleOne(t *testing.T) {
	t.Parallel()
	first, second, replica := startPeer(t), startPeer(t), startPeer(t)
	first.Must("SET", "k", "first")
	second.Must("SET", "k", "second")
	replica.restartFollowing(first.address)
	awaitEqual(t, first.Client, replica.Client, 1)
	follow(replica.Client, second.address)
	awaitEqual(t, second.Client, replica.Client, 1)
	replica.restart()
	awaitRefusal(t, replica.Client)
	replica.Expect(`"second"`, "GET", "k")

	replica.restartFollowing(second.address)
	awaitEqual(t, second.Client, replica.Client, 1)
	replica.restartFollowing(first.address)
	awaitEqual(t, first.Client, replica.Client, 1)
}

func TestAnImportedSnapshotGivesWayToThePrimary(t *testing.T) {
	t.Parallel()
	primary := startPeer(t)
	primary.Must("SET", "k", "old")
	primary.Must("SAVE")
	primary.Must("SET", "k", "new")
	replica := startPeer(t, func(o *server.Options) {
		writeFile(t, filepath.Join(o.Config.Dir, "dump.rdb"), fileText(t, primary.Options.Config.Dir, "dump.rdb"))
		o.Config = o.Config.WithPrimary(primary.address)
	})
	awaitEqual(t, primary.Client, replica.Client, 1)
}

func TestAnOldPrimaryFollowsItsInSyncSuccessorBySetting(t *testing.T) {
	t.Parallel()
	old, successor, link := startPair(t)
	old.Must("SET", "k", "acknowledged")
	link.Cut(harness.BothWays)
	offset := old.Info("master_repl_offset")
	old.Connect().Send("SET", "k", "never acknowledged")
	harness.Eventually(t, "the write has run", func() bool { return old.Info("master_repl_offset") != offset })
	successor.Must("REPLICAOF", "NO", "ONE")
	goBack := old.copyFolder() // As a crash leaves it.
	old.Must("CONFIG", "SET", "replica-ack-timeout", "250")
	old.Options.Config = old.Options.Config.WithPrimary(successor.address)
	goBack()
	awaitEqual(t, successor.Client, old.Client, 1)
	old.Expect(`"acknowledged"`, "GET", "k")
}

func TestReplicasKeepTheirDataFromAnOlderCopyOfTheirPrimary(t *testing.T) {
	t.Parallel()
	for _, copied := range []string{"stopped", "running"} {
		for _, since := range []string{"quiet", "written to"} {
			t.Run(copied+", then "+since, func(t *testing.T) {
				t.Parallel()
				primary, replica, link := startPair(t)
				primary.Must("SET", "k", "old")
				if copied == "stopped" {
					primary.Stop()
				}
				goBack := primary.copyFolder()
				if copied == "stopped" {
					primary.restart()
					awaitInfo(t, primary.Client, "in_sync_replicas", "1")
				}
				primary.Must("SET", "k", "newer")
				primary.Must("SET", "k", "newest")
				primary.Stop()
				awaitInfo(t, replica.Client, "master_link_status", "down")
				link.Cut(harness.BothWays)
				goBack()
				if since == "written to" {
					primary.Must("SET", "other", strings.Repeat("puts its log ahead", 100))
					replica.restart()
				}
				link.Heal()
				awaitRefusal(t, replica.Client)
				replica.Expect(`"newest"`, "GET", "k")
				follow(replica.Client, link.Address)
				awaitEqual(t, primary.Client, replica.Client, 1)
			})
		}
	}
}

func TestAReplicaGivesUpWhatItsPrimaryNeverSynced(t *testing.T) {
	t.Parallel()
	primary, replica, link := startPair(t, func(o *server.Options) { o.FS = harness.NewVolume(o.Config.Dir, plentyOfSpace) })
	primary.Must("SET", "k", "acknowledged")
	cutPower := primary.copyFolder()
	synced := make(chan struct{})
	primary.Options.FS.(*harness.Volume).Inject(func(op errorfs.Op) error {
		if isSyncOf(op, ".log") {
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
	awaitEqual(t, primary.Client, replica.Client, 1)
	replica.Expect(`"acknowledged"`, "GET", "k")
}

// noteDamages are what can happen to the file REPLICATION.
var noteDamages = map[string]func(t *testing.T, path string){
	"missing": func(t *testing.T, path string) {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	},
	"empty": func(t *testing.T, path string) { writeFile(t, path, "") },
	"cut":   func(t *testing.T, path string) { writeFile(t, path, fileText(t, path)[:20]) },
	"altered": func(t *testing.T, path string) {
		writeFile(t, path, strings.NewReplacer("watched", "vatched", "folder", "golder").Replace(fileText(t, path)))
	},
}

func TestADamagedReplicationNoteCostsNoWrite(t *testing.T) {
	t.Parallel()
	for name, damage := range noteDamages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary, replica, link := startPair(t)
			primary.Must("PUBLISH", "__sentinel__:hello", "x")
			primary.Must("SET", "k", "v")
			replica.Stop()
			for range 2 { // The second time shows that the first has been mended.
				primary.Stop()
				damage(t, primary.file("REPLICATION"))
				primary.restart()
				requireMatch(t, "^-NOREPLICAS ", primary.Do("SET", "k", "its replica may have been promoted").String())
			}

			link.SetTarget(startPeer(t).address)
			damage(t, replica.file("REPLICATION"))
			replica.restart()
			awaitRefusal(t, replica.Client)
			replica.Expect(`"v"`, "GET", "k")
		})
	}
}

func TestWithBothNotesDamagedAReplicaKeepsItsDataAndAPrimaryDoesNotStart(t *testing.T) {
	t.Parallel()
	primary, replica, link := startPair(t)
	primary.Must("SET", "k", "v")
	for _, p := range []*peer{replica, primary} {
		p.Stop()
		writeFile(t, p.file("REPLICATION"), "{")
		writeFile(t, p.file("REPLICATION.spare"), "\x00")
	}
	if _, err := server.Start(primary.Options); err == nil || !strings.Contains(err.Error(), "REPLICATION is damaged") {
		t.Fatalf("the primary's start gave %v", err)
	}
	link.SetTarget(startPeer(t).address)
	replica.restart()
	awaitRefusal(t, replica.Client)
	replica.Expect(`"v"`, "GET", "k")
}

func TestTheLinksErrorGoesWithItsCause(t *testing.T) {
	t.Parallel()
	primary, replica := startPeer(t), startPeer(t)
	primary.Must("SET", "k", noise(0, 1<<20))
	primary.Must("CONFIG", "SET", "requirepass", "secret")
	link := harness.StartProxy(t, primary.address)
	follow(replica.Client, link.Address)
	awaitFollowerInfo(t, replica.Client, "master_link_error", "NOAUTH")

	link.Cut(harness.ToClient)
	replica.Must("CONFIG", "SET", "masterauth", "secret")
	awaitInfo(t, replica.Client, "master_link_error", "the primary has yet to answer")
	link.Heal()
	link.CutAfter(harness.ToClient, 1<<19)
	awaitInfo(t, replica.Client, "master_sync_in_progress", "1")
	expectInfo(t, replica.Client, "master_link_error", "")
	link.Heal()
}

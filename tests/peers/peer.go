// Package peers sets up servers that replicate: a primary and its replica, a group under real sentinels, and a
// real Redis that cairn follows.
package peers

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"cairn/server"
	"cairn/storage"
	"cairn/tests/contents"
	"cairn/tests/harness"
)

// File is the path of a file within the peer's data.
func (p *Peer) File(names ...string) string {
	return filepath.Join(append([]string{p.Options.Config.Dir, storage.Folder}, names...)...)
}

// RestartFollowing gives the peer the setting replicaof, or none for "".
func (p *Peer) RestartFollowing(address string) {
	p.T.Helper()
	p.Options.Config = p.Options.Config.WithPrimary(address)
	p.RestartAndConnect()
}

// CopyFolder returns a function that stops the peer, and starts it on the folder as it is now.
func (p *Peer) CopyFolder() (goBack func()) {
	p.T.Helper()
	saved := p.T.TempDir()
	harness.Eventually(p.T, "the folder is copied", func() bool { // A running server may rename a file meanwhile.
		return os.RemoveAll(saved) == nil && os.CopyFS(saved, os.DirFS(p.File())) == nil
	})
	return func() {
		p.T.Helper()
		p.Stop()
		if err := os.RemoveAll(p.File()); err != nil {
			p.T.Fatal(err)
		}
		if err := os.CopyFS(p.File(), os.DirFS(saved)); err != nil {
			p.T.Fatal(err)
		}
		p.RestartAndConnect()
	}
}

// AwaitRefusal waits until a replica refuses a full sync. The test fails if its link comes up instead.
func AwaitRefusal(t *testing.T, replica *harness.Client) {
	t.Helper()
	harness.Eventually(t, "the replica refuses the full sync", func() bool {
		if replica.Info("master_link_status") == "up" {
			t.Fatal("the replica has given up its data")
		}
		return replica.Info("master_sync_refused") == "1"
	})
}

// LastChoice is the slave_priority of a replica that Sentinel is to promote only if there is no other.
const LastChoice = "2147483647"

// Peer is an embedded server that also listens on loopback.
type Peer struct {
	*harness.Embedded
	*harness.Client
	T          *testing.T
	TCPAddress string
}

// StartPeer starts a Peer, after letting adjust change its options, and connects to it.
func StartPeer(t *testing.T, adjust ...func(*server.Options)) *Peer {
	t.Helper()
	port := harness.UnusedPort(t)
	p := &Peer{T: t, TCPAddress: "127.0.0.1:" + port}
	p.Embedded = harness.StartEmbedded(t, append([]func(*server.Options){func(o *server.Options) {
		o.Config.Bind = []string{"127.0.0.1"}
		o.Config.Port, _ = strconv.Atoi(port)
		o.Config.Replication.AckTimeout = time.Minute // A busy machine must not drop a replica.
	}}, adjust...)...)
	p.Client = p.Connect()
	return p
}

// RestartAndConnect restarts the peer, and replaces its connection.
func (p *Peer) RestartAndConnect() {
	p.T.Helper()
	p.Restart()
	p.Client = p.Connect()
}

// Follow tells a server to become a replica of the one at address.
func Follow(replica *harness.Client, address string) {
	host, port, _ := net.SplitHostPort(address)
	replica.Must("REPLICAOF", host, port)
}

// StartPair returns a primary and its in-sync replica, which follows it through the proxy.
func StartPair(t *testing.T, adjust ...func(*server.Options)) (primary, replica *Peer, link *harness.Proxy) {
	t.Helper()
	primary, replica = StartPeer(t, adjust...), StartPeer(t, adjust...)
	link = harness.StartProxy(t, primary.TCPAddress)
	Follow(replica.Client, link.Address)
	replica.Options.Config = replica.Options.Config.WithPrimary(link.Address)
	harness.AwaitInfo(t, replica.Client, "slave_priority", "100")
	return primary, replica, link
}

// AwaitEqual waits until the replica's log is the primary's, and the databases read the same.
func AwaitEqual(t *testing.T, primary, replica *harness.Client, databases int) {
	t.Helper()
	harness.Eventually(t, "the replica has caught up", func() bool {
		return replica.Info("master_link_status") == "up" && replica.Info("master_repl_offset") == primary.Info("master_repl_offset")
	})
	for db := databases - 1; db >= 0; db-- {
		primary.Must("SELECT", strconv.Itoa(db))
		replica.Must("SELECT", strconv.Itoa(db))
		if difference := contents.Difference(contents.Read(replica), contents.Read(primary)); difference != "" {
			t.Fatalf("database %d: %s", db, difference)
		}
	}
}

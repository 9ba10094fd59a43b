package backup

import (
	"context"
	"net"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"cairn/server"
	"cairn/storage"
	"cairn/tests/harness"
)

// node is a server that can replicate, on a clock that it shares with others, give or take its skew.
type node struct {
	*harness.Client
	t      *testing.T
	server *harness.Embedded
	port   string
	skew   atomic.Int64
}

func startNode(t *testing.T, clock *atomic.Int64, adjust ...func(*server.Options)) *node {
	port, err := harness.FreePort()
	must(t, err)
	n := &node{t: t, port: port}
	n.server = harness.StartEmbedded(t, append([]func(*server.Options){func(o *server.Options) {
		o.Config.Bind, o.FS = []string{"127.0.0.1"}, harness.NewDisk(t, o.Config.Dir)
		o.Config.Port, _ = strconv.Atoi(port)
		o.Now = func() time.Time { return time.UnixMilli(clock.Load() + n.skew.Load()) }
	}}, adjust...)...)
	n.Client = n.server.Connect()
	return n
}

func (n *node) start() {
	n.server.Start()
	n.Client = n.server.Connect()
}

// crash leaves the folder as kill -9 does while nothing is being written.
func (n *node) crash() {
	n.server.Stop()
	options := n.server.Options
	must(n.t, ignoreMissing(options.FS.Remove(filepath.Join(options.Config.Dir, storage.Folder, "CLEAN"))))
}

func (n *node) promote() {
	n.Must("REPLICAOF", "NO", "ONE")
	n.server.Options.Config = n.server.Options.Config.WithPrimary("")
}

func (n *node) follow(primary *node) {
	n.Must("REPLICAOF", "127.0.0.1", primary.port)
	n.server.Options.Config = n.server.Options.Config.WithPrimary(net.JoinHostPort("127.0.0.1", primary.port))
	n.catchUp(primary)
}

func (n *node) catchUp(primary *node) {
	harness.Eventually(n.t, "the replica has caught up", func() bool {
		return n.Info("master_link_status") == "up" && n.offset() == primary.offset()
	})
}

func (n *node) offset() int {
	offset, err := strconv.Atoi(n.Info("master_repl_offset"))
	must(n.t, err)
	return offset
}

// pair is a fixture whose server is the primary a, with the replica b.
type pair struct {
	*fixture
	a, b *node
}

func newPair(t *testing.T) pair {
	f := &fixture{t: t, dest: directory(t.TempDir())}
	f.clock.Store(1_700_000_000_000)
	async := func(o *server.Options) {
		o.Config.Replication.Ack, o.Config.Replication.AckTimeout = "async", time.Minute
	}
	p := pair{f, startNode(t, &f.clock, async), startNode(t, &f.clock, async)}
	p.use(p.a)
	f.fill("filler", 100)
	p.b.follow(p.a)
	return p
}

// use has the fixture write to a node, and back it up.
func (p pair) use(n *node) { p.Client, p.server = n.Client, n.server }

// follow runs the job until the returned function is called.
func (f *fixture) follow(job Job) (stop func() *record) {
	var r record
	ctx, cancel := context.WithCancel(f.t.Context())
	f.t.Cleanup(cancel)
	ended := make(chan error, 1)
	go func() { ended <- job.Follow(ctx, 2*time.Millisecond, &r) }()
	return func() *record {
		f.t.Helper()
		cancel()
		must(f.t, <-ended)
		return &r
	}
}

func (f *fixture) awaitShipped(n *node) {
	f.t.Helper()
	harness.Eventually(f.t, "the log has been shipped", func() bool {
		r, err := Open(f.t.Context(), f.dest)
		return err == nil && r.head != nil && r.head.Chain.End.Position == int64(n.offset())
	})
}

func (f *fixture) covers(at Time) bool {
	for _, span := range f.open().Covered() {
		if span.From <= at && at <= span.To {
			return true
		}
	}
	return false
}

// awaitCovered moves the clock on far enough for an idle step. A step that took the write within
// its own millisecond cannot vouch for that millisecond, and the tests' clock stands still.
func (f *fixture) awaitCovered(at Time) {
	f.t.Helper()
	f.clock.Add(idleInterval.Milliseconds())
	harness.Eventually(f.t, "the write is covered", func() bool { return f.covers(at) })
}

func (f *fixture) now() Time { return Time(f.clock.Load()) }

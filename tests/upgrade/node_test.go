package upgrade

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"cairn/tests/harness"
)

// pause is the repl-timeout of the servers, and so how long a primary waits before it raises the format.
const pause = 2 * time.Second

var (
	commonFlags = []string{"--maxmemory", "64mb", "--repl-timeout", "2"}
	holdBack    = []string{"--storage-format", "1"}
)

// node is a standalone server, which keeps its directory and its address through all its processes.
type node struct {
	*harness.Client
	t                  *testing.T
	dir, port, address string
	process            *harness.Process
}

func startNode(t *testing.T, program string, flags ...string) *node {
	t.Helper()
	n := &node{t: t, dir: harness.TempDir(t), port: harness.UnusedPort(t)}
	n.address = "127.0.0.1:" + n.port
	t.Cleanup(func() {
		if t.Failed() && n.process != nil {
			t.Logf("the last log of %s:\n%s", n.address, harness.FileText(t, n.process.LogPath))
		}
	})
	n.start(program, flags...)
	return n
}

func (n *node) start(program string, flags ...string) {
	n.t.Helper()
	n.process = harness.OrFail(harness.LaunchAt(n.port, program, n.dir, slices.Concat(commonFlags, flags)...))(n.t)
	n.t.Cleanup(n.process.Kill)
	n.Client = harness.Connect(n.t, n.address)
	harness.ExpectInfo(n.t, n.Client, "process_id", strconv.Itoa(n.process.PID()))
}

func (n *node) restart(program string, flags ...string) {
	n.t.Helper()
	harness.StopCleanly(n.t, n.process)
	n.start(program, flags...)
}

// asPrimary is the flags of a replica of the node.
func (n *node) asPrimary() []string { return []string{"--replicaof", "127.0.0.1 " + n.port} }

func (n *node) await(field, want string) {
	n.t.Helper()
	harness.AwaitInfo(n.t, n.Client, field, want)
}

func (n *node) awaitInSync() {
	n.t.Helper()
	n.await("master_link_status", "up")
	n.await("slave_priority", "100")
}

// expectHeldBack requires that a primary stays at format 1 for longer than it would without a reason, and names that.
func expectHeldBack(t *testing.T, primary *harness.Client, by string) {
	t.Helper()
	harness.AwaitInfo(t, primary, "storage_format_waits_for", by)
	time.Sleep(pause + pause/4)
	harness.ExpectInfo(t, primary, "storage_format", "1")
}

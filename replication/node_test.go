package replication

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage"
)

// change is a call of the Arbiter, which waits for its answer.
type change struct {
	what   string
	answer chan error
}

type testNode struct {
	*Node
	t       *testing.T
	address string
	changes chan change
	disk    testDisk
}

// testDisk does not know its free space, until it is said to be full.
type testDisk struct {
	vfs.FS
	full atomic.Bool
}

func (d *testDisk) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	if d.full.Load() {
		return vfs.DiskUsage{AvailBytes: 1, TotalBytes: 1 << 30}, nil
	}
	return d.FS.GetDiskUsage(path)
}

func (n *testNode) ask(ctx context.Context, what string) error {
	c := change{what, make(chan error, 1)}
	select {
	case n.changes <- c:
		return <-c.answer
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *testNode) Add(ctx context.Context, _ uint64, id string) error { return n.ask(ctx, "add "+id) }

func (n *testNode) Remove(ctx context.Context, _ uint64, id string) error {
	return n.ask(ctx, "remove "+id)
}

func (n *testNode) require(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

var patient = Settings{AckTimeout: time.Minute, LinkTimeout: time.Minute, Heartbeat: 5 * time.Millisecond, Lease: 300 * time.Millisecond}

// startNode makes a node with an Arbiter, behind the least of a server.
func startNode(t *testing.T, id string, mode storage.Mode) *testNode {
	n := &testNode{t: t, changes: make(chan change), disk: testDisk{FS: vfs.NewMem()}}
	log := slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", id)
	store, err := storage.Open(storage.Options{Dir: "/", FS: &n.disk, Log: log, Mode: mode, Upkeep: storage.NoUpkeep})
	n.require(err)
	n.Node, err = New(Options{Store: store, Log: log, ID: id, Arbiter: n, Settings: patient})
	n.require(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	n.require(err)
	n.address = listener.Addr().String()
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() {
				for in, lines := bufio.NewReader(conn), 0; lines < 3; lines++ {
					_, _ = in.ReadString('\n')
				}
				_, _ = conn.Write([]byte("+OK\r\n"))
				n.Serve(t.Context(), conn)
			})
		}
	})
	t.Cleanup(func() {
		n.require(listener.Close())
		serving.Wait()
		n.Close()
		n.require(store.Close())
	})
	return n
}

func (n *testNode) expectChange(what string) chan<- error {
	n.t.Helper()
	c := <-n.changes
	if c.what != what {
		c.answer <- nil
		n.t.Fatalf("the arbiter was asked to %s, not to %s", c.what, what)
	}
	return c.answer
}

// write commits, and gives the outcome of Confirm when that comes.
func (n *testNode) write() <-chan error {
	n.t.Helper()
	tx, ticket, outcome := n.store.NewTx(), n.Ticket(), make(chan error, 1)
	n.require(tx.Run(storage.Write, 0, nil, func() error {
		tx.Key([]byte("k")).SetBytes(1, []byte(time.Now().String()), 0)
		return nil
	}))
	go func() { outcome <- n.Confirm(ticket, tx.TakePosition()) }()
	return outcome
}

func (n *testNode) expectWaiting(outcome <-chan error) {
	n.t.Helper()
	select {
	case err := <-outcome:
		n.t.Fatalf("a write did not wait for its replica: %v", err)
	case <-time.After(100 * time.Millisecond):
	}
}

func (n *testNode) eventually(what string, happened func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestAReplicaIsAwaitedFromBeforeItIsAddedUntilItIsRemoved(t *testing.T) {
	primary, replica := startNode(t, "p", storage.Cluster), startNode(t, "r", storage.Cluster)
	primary.Promote(3)
	primary.require(<-primary.write())
	replica.Follow(primary.address, 3)
	adding := primary.expectChange("add r")
	if replica.store.LogEnd() != primary.store.LogEnd() {
		t.Error("a replica that lacks a confirmed write was offered")
	}
	replica.Detach()
	outcome := primary.write()
	primary.expectWaiting(outcome)

	primary.Evict("r")
	adding <- errors.New("the outcome is unknown")
	primary.expectChange("remove r") <- errors.New("there is no quorum")
	removing := primary.expectChange("remove r")
	if primary.expectWaiting(outcome); !errors.Is(primary.AdmitWrite(), ErrNoReplicas) {
		t.Error("writes are admitted though the set cannot change")
	}
	removing <- nil
	primary.require(errors.Join(<-outcome, primary.AdmitWrite()))
}

func TestALeaseEndsBeforeTheReplicaThinksSo(t *testing.T) {
	primary, replica := startNode(t, "p", storage.Cluster), startNode(t, "r", storage.Cluster)
	primary.Promote(1, "r")
	outcome := primary.write()
	if primary.expectWaiting(outcome); primary.Leased() {
		t.Error("there is a lease without a required replica")
	}
	replica.Follow(primary.address, 1)
	primary.require(errors.Join(<-outcome, primary.AwaitLease(t.Context())))

	replica.Detach()
	time.Sleep(time.Until(replica.GrantedLeaseEnd()))
	if primary.Leased() || replica.PrimarySilence() < patient.Lease/2 {
		t.Errorf("the lease holds after %v of silence", replica.PrimarySilence())
	}
	outcome = primary.write()
	replica.Promote(2)
	primary.Follow(replica.address, 2)
	if err := <-outcome; !errors.Is(err, ErrUnconfirmed) {
		t.Errorf("a write that the successor lacks gave %v", err)
	}
	replica.expectChange("add p") <- nil
	if err := primary.AwaitLease(t.Context()); !errors.Is(err, ErrReadOnly) {
		t.Errorf("a replica's wait for a lease gave %v", err)
	}
}

func TestAFullSyncThatCannotFitIsNotBegun(t *testing.T) {
	primary, replica := startNode(t, "p", storage.Cluster), startNode(t, "r", storage.Cluster)
	primary.Promote(1)
	replica.disk.full.Store(true)
	replica.Follow(primary.address, 1)
	replica.eventually("the link fails for lack of room", func() bool { return strings.Contains(replica.Status().Upstream.Failure, "too full") })
	if read := replica.Status().Upstream.SyncReadBytes; read != 0 {
		t.Errorf("it took %d bytes", read)
	}
}

func TestNodesPairOnlyInOneEpochAndMode(t *testing.T) {
	primary := startNode(t, "p", storage.Cluster)
	primary.Promote(2)
	for _, c := range []struct {
		mode  storage.Mode
		epoch uint64
		cause string
	}{{storage.Cluster, 1, "epoch"}, {storage.Cluster, 3, "epoch"}, {storage.Standalone, 2, "cluster mode"}} {
		replica := startNode(t, "r", c.mode)
		replica.Follow(primary.address, c.epoch)
		replica.eventually("the link fails for its "+c.cause, func() bool { return strings.Contains(replica.Status().Upstream.Failure, c.cause) })
	}
}

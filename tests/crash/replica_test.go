package crash

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/server"
	"cairn/tests/harness"
	"cairn/tests/peers"
	"cairn/tests/workload"
)

var pairCutCount = flag.Int("pair-cuts", 12, "how many times the power of a primary and its replica is cut")

// pairCuts is a primary and its in-sync replica, whose power fails at one moment.
type pairCuts struct {
	t                *testing.T
	primary, replica *powerCuts
	link             *harness.Proxy
}

func newPairCuts(t *testing.T, adjust, adjustReplica func(*server.Options)) *pairCuts {
	port := harness.UnusedPort(t)
	p := &pairCuts{t: t, link: harness.StartProxy(t, "127.0.0.1:"+port)}
	p.primary = newPowerCuts(t, func(o *server.Options, _ *harness.Disk) {
		o.Config.Bind, o.Config.Replication.AckTimeout = []string{"127.0.0.1"}, time.Minute
		o.Config.Port, _ = strconv.Atoi(port)
		adjust(o)
	})
	p.replica = &powerCuts{t: t}
	p.replica.server = harness.StartEmbedded(t, adjust, adjustReplica, func(o *server.Options) {
		p.replica.disk = harness.NewDisk(t, o.Config.Dir)
		o.FS, o.Now, o.Config = p.replica.disk, p.primary.server.Options.Now, o.Config.WithPrimary(p.link.Address)
	})
	return p
}

// cutUnderLoad counts the changes to one node's disk, and leaves both running on what survived, with their link cut.
func (p *pairCuts) cutUnderLoad(counted, other *powerCuts, cut *harness.Cut) {
	primary := p.primary.server.Connect()
	harness.Eventually(p.t, "the replica is in sync", func() bool { return strings.Contains(primary.Info("slave0"), "in_sync=1") })
	counted.disk.SharePowerWith(other.disk)
	counted.disk.Plan(cut)
	failed := counted.disk.HasFailed
	p.primary.load.run(p.primary.server.Address(), func() { harness.Eventually(p.t, "the power fails", failed) }, failed)
	p.primary.stopOnSurvivor()
	p.replica.stopOnSurvivor()
	p.link.Cut(harness.BothWays)
	p.link.Reset()
	p.primary.server.Start()
	p.replica.server.Start()
}

// verifyReplica requires what clients were told of, before the primary could send it again. It leaves the model
// alone, since the replica may be ahead of the primary. Its data is compared once it has caught up.
func (p *pairCuts) verifyReplica() error {
	replica := p.replica.server.Connect()
	for _, w := range p.primary.load.writers {
		if _, err := w.survivingMark(replica); err != nil {
			return fmt.Errorf("seed %d, on the replica: %w", *workload.Seed, err)
		}
	}
	return nil
}

func TestPowerCutsOfPrimaryAndReplicaTogether(t *testing.T) {
	const loadChanges = 250
	rng := rand.New(rand.NewPCG(*workload.Seed, 3))
	p := newPairCuts(t, func(o *server.Options) {
		o.Config.MaxMemory, o.Config.ReplBacklogSize = harness.TinyMemory, harness.TinyMemory/4
	}, func(*server.Options) {})
	fullSyncs := 0
	for round := range *pairCutCount {
		nodes := []*powerCuts{p.primary, p.replica}
		p.cutUnderLoad(nodes[round%2], nodes[1-round%2], randomCut(rng, loadChanges))
		if err := errors.Join(p.verifyReplica(), p.primary.load.verify(p.primary.server.Address())); err != nil {
			t.Fatal(err)
		}
		p.link.Heal()
		primary := p.primary.server.Connect()
		peers.AwaitEqual(t, primary, p.replica.server.Connect(), crashWriters)
		fullSyncs += harness.InfoNumber(primary, "sync_full")
	}
	t.Logf("%d commands survived %d cuts, with %d full syncs", p.primary.load.commandsKept(), *pairCutCount, fullSyncs)
}

// TestPowerCutsNoticeAnAcknowledgementBeforeTheSync shows that the test above can fail. With
// appendfsync everysec, a replica acknowledges what it has written, and syncs that later.
func TestPowerCutsNoticeAnAcknowledgementBeforeTheSync(t *testing.T) {
	p := newPairCuts(t, func(o *server.Options) { o.Config.MaxMemory = 1 << 30 }, func(o *server.Options) { o.Config.RelaxedSync = true })
	requireLostWrite(t, func(cut *harness.Cut) error {
		p.link.Heal()
		p.cutUnderLoad(p.primary, p.replica, cut)
		onReplica := p.verifyReplica()
		if err := p.primary.load.verify(p.primary.server.Address()); err != nil {
			t.Fatal(err)
		}
		return onReplica
	})
}

func TestAReplicaWhoseSyncFailsAcknowledgesNothingMore(t *testing.T) {
	t.Parallel()
	primary, dir := peers.StartPeer(t), harness.TempDir(t)
	options := harness.DoomedOptions(dir)
	options.Config = options.Config.WithPrimary(primary.TCPAddress)
	replica := harness.OrFail(server.Start(options))(t)
	t.Cleanup(replica.Shutdown)
	harness.AwaitInfo(t, harness.Connect(t, filepath.Join(dir, "socket")), "slave_priority", "100")
	primary.Must("SET", "k", "old")

	var failed atomic.Bool // Only once, as on Linux, where the next sync would succeed without the data.
	options.FS.(*harness.Volume).Inject(func(op errorfs.Op) error {
		if harness.IsSyncOf(op, ".log") && !failed.Swap(true) {
			return syscall.EIO
		}
		return nil
	})
	writer := primary.Connect()
	writer.Send("SET", "k", "new")
	if err := replica.Wait(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("the replica stopped with %v", err)
	}
	harness.AwaitInfo(t, primary.Client, "connected_slaves", "0")
	harness.ExpectNoReplyYet(t, writer)

	primary.Must("CONFIG", "SET", "replica-ack-timeout", "250")
	harness.RequireMatch(t, "OK", writer.Receive().String())
	harness.ExpectInfo(t, primary.Client, "in_sync_replicas", "0")
}

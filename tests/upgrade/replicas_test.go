package upgrade

import (
	"slices"
	"strings"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/peers"
)

func failOver(from, to *node) {
	from.t.Helper()
	to.awaitInSync()
	peers.AwaitFollowerInfo(from.t, from.Client, "slave0", "state=online") // A replica that has restarted says so before its first acknowledgement.
	from.Must("FAILOVER", "TO", "127.0.0.1", to.port)
	to.await("role", "master")
	from.await("role", "slave")
	from.awaitInSync()
}

func (n *node) awaitRefusedAsTooOld() {
	n.t.Helper()
	harness.Eventually(n.t, "the replica is refused", func() bool { return strings.Contains(n.Info("master_link_error"), tooNew) })
}

func TestAPairIsUpgradedOneNodeAtATime(t *testing.T) {
	release, current := binaries(t)
	a := startNode(t, release)
	b := startNode(t, release, a.asPrimary()...)
	b.awaitInSync()
	l := startLoad(t, fixed(a.address, b.address))

	b.restart(current, a.asPrimary()...)
	harness.ExpectInfo(t, b.Client, "storage_format_waits_for", "primary")
	failOver(a, b)
	expectHeldBack(t, b.Client, a.address)

	failOver(b, a) // Both the roles and the binary can still go back.
	b.restart(release, a.asPrimary()...)
	b.awaitInSync()
	l.awaitMore()
	b.restart(current, a.asPrimary()...)
	failOver(a, b)

	a.process.Kill()
	expectHeldBack(t, b.Client, a.address)
	a.start(current, b.asPrimary()...)
	a.await("storage_format", "2")
	l.awaitMore()
	harness.ExpectInfo(t, b.Client, "sync_full", "0")
	failOver(b, a)
	l.awaitMore()
	l.stop()
	l.expectWhole(a.Client)
	peers.AwaitEqual(t, a.Client, b.Client, 1)
	b.process.Kill()
	expectRefusal(t, release, b.dir, tooNew)
}

func TestANewNodeTakesTheFormatOfItsPrimaryAndWaitsForThatAfterAPromotion(t *testing.T) {
	release, current := binaries(t)
	primary := startNode(t, release)
	l := startLoad(t, fixed(primary.address))
	replica := startNode(t, current, primary.asPrimary()...)
	replica.awaitInSync()
	harness.ExpectInfo(t, replica.Client, "storage_format", "1")
	l.awaitMore()
	primary.process.Kill()
	replica.Must("REPLICAOF", "NO", "ONE")
	expectHeldBack(t, replica.Client, primary.address)
	l.stop()
	replica.restart(release)
	l.expectWhole(replica.Client)
}

func TestAReplicaThatIsGoneHoldsTheFormatBackUntilItIsGivenUp(t *testing.T) {
	release, current := binaries(t)
	primary := startNode(t, release)
	replica := startNode(t, release, primary.asPrimary()...)
	replica.awaitInSync()
	l := startLoad(t, fixed(primary.address))
	primary.process.Kill()
	replica.process.Kill()

	// The release's note has only the replica's id.
	primary.start(current)
	harness.Eventually(t, "the primary waits for an id", func() bool { return len(primary.Info("storage_format_waits_for")) == 40 })
	replica.start(release, primary.asPrimary()...)
	replica.awaitInSync()
	late := startNode(t, release, primary.asPrimary()...) // It gets a full sync from today's code.
	late.awaitInSync()
	late.restart(current, primary.asPrimary()...)
	replica.process.Kill()
	primary.await("in_sync_replicas", "1")
	primary.restart(current)
	expectHeldBack(t, primary.Client, replica.address)

	primary.Must("CONFIG", "SET", "storage-format", "2")
	late.await("storage_format", "2")
	replica.start(release, primary.asPrimary()...)
	replica.awaitRefusedAsTooOld()
	replica.restart(current, primary.asPrimary()...)
	replica.await("storage_format", "2")
	l.stop()
	l.expectWhole(primary.Client)
	peers.AwaitEqual(t, primary.Client, replica.Client, 1)
	harness.ExpectInfo(t, primary.Client, "sync_full", "0")
}

func TestAReplicaHoldsTheFormatBackForItselfAndForItsOwnReplicas(t *testing.T) {
	release, current := binaries(t)
	primary := startNode(t, current, holdBack...)
	middle := startNode(t, current, slices.Concat(holdBack, primary.asPrimary())...)
	middle.awaitInSync()
	primary.Must("CONFIG", "SET", "storage-format", "auto")
	expectHeldBack(t, primary.Client, middle.address)
	last := startNode(t, release, middle.asPrimary()...)
	last.await("master_link_status", "up")
	middle.Must("CONFIG", "SET", "storage-format", "auto")
	expectHeldBack(t, primary.Client, middle.address)
	last.restart(current, middle.asPrimary()...)
	last.await("storage_format", "2")
}

func TestAnOldReplicaKeepsItsDataWhenTheFormatIsRaisedWithoutIt(t *testing.T) {
	release, current := binaries(t)
	primary := startNode(t, current, holdBack...)
	replica := startNode(t, release, primary.asPrimary()...)
	replica.awaitInSync()
	l := startLoad(t, fixed(primary.address))
	l.stop()
	primary.Must("CONFIG", "SET", "storage-format", "2")
	replica.awaitRefusedAsTooOld()
	startNode(t, release, primary.asPrimary()...).awaitRefusedAsTooOld()
	replica.restart(release)
	l.expectWhole(replica.Client)
}

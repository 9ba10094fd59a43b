package backup

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cairn/tests/harness"
)

func TestFollowingAcrossAFullSyncTakesANewBase(t *testing.T) {
	for name, longerBy := range map[string]int{"shorter": -50, "equal": 0, "longer": 50} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			p.set("common")
			p.b.catchUp(p.a)
			stop := p.follow(p.job())
			p.b.promote()
			p.set(strings.Repeat("x", 700))
			p.awaitShipped(p.a)

			p.use(p.b)
			p.set("kept")
			before := p.b.offset()
			p.Must("SET", "pad0", strings.Repeat("p", 130))
			cost := p.b.offset() - before - 130
			p.Must("SET", "pad1", strings.Repeat("p", p.a.offset()+longerBy-p.b.offset()-cost))
			if longerBy == 0 && p.b.offset() != p.a.offset() {
				t.Fatalf("the logs end at %d and %d", p.a.offset(), p.b.offset())
			}
			p.a.follow(p.b)
			if r := stop(); len(p.open().Chains) != 2 {
				t.Fatalf("took no new base: %+v\n%s", p.open().Chains, r.warnings)
			}
			must(t, p.verify())
			p.expectAt(Latest, "kept")
		})
	}
}

func TestARestartedPrimaryDoesNotCoverWhatItsSuccessorTook(t *testing.T) {
	p := newPair(t)
	before := p.set("before")
	p.b.catchUp(p.a)
	p.backUp(p.job(), "base")
	p.a.crash()
	p.b.promote()
	p.use(p.b)
	taken := p.set("taken by b")
	p.a.start()
	p.use(p.a)
	if p.backUp(p.job(), "log"); p.covers(taken) {
		t.Errorf("%s is covered by a node that has not seen its write", taken)
	}
	p.a.follow(p.b)
	p.use(p.b)
	p.set("later")
	p.a.catchUp(p.b)
	p.use(p.a)
	p.backUp(p.job(), "log")
	p.expectAt(before+1000, "before")
	p.expectAt(taken, "taken by b")
}

func TestExpiryDoesNotShowThatAPrimaryIsInUse(t *testing.T) {
	p := newPair(t)
	p.Must("SET", "brief", "v", "PX", "1500")
	p.b.catchUp(p.a)
	p.backUp(p.job(), "base")
	p.b.promote()
	p.use(p.b)
	taken := p.set("taken by b")
	p.use(p.a)
	harness.Eventually(t, "the key is deleted", func() bool { return p.Info("expired_keys") == "1" })
	if p.backUp(p.job(), "log"); p.covers(taken) {
		t.Errorf("%s is covered by a primary whose replica has left", taken)
	}
}

func TestAQuietReplicaCoversNothingAfterItsLastRecord(t *testing.T) {
	p := newPair(t)
	p.b.skew.Store(time.Hour.Milliseconds())
	p.use(p.b)
	job := p.job()
	p.backUp(job, "base")
	p.b.skew.Store(0)
	p.clock.Add(time.Hour.Milliseconds())
	p.use(p.a)
	first, last := p.set("1"), p.set("2")
	p.b.catchUp(p.a)
	p.b.skew.Store(time.Hour.Milliseconds())
	p.backUp(job, "log")
	if next := p.set("3"); !p.covers(last-1) || p.covers(next) {
		t.Errorf("covers %v, with writes at %s and %s", p.open().Covered(), last, next)
	}
	p.expectAt(first, "1")
	p.expectAt(Latest, "2")
}

func TestAnIdlePrimaryWithItsReplicaIsCoveredUpToTheLastStep(t *testing.T) {
	p := newPair(t)
	p.set("1")
	p.backUp(p.job(), "base")
	p.clock.Add(time.Hour.Milliseconds())
	p.backUp(p.job(), "log")
	p.expectAt(p.now(), "1")
}

func TestAPrimaryThatGoesOnWithoutItsReplicaIsCoveredAgain(t *testing.T) {
	p := newPair(t)
	p.backUp(p.job(), "base")
	p.b.server.Stop()
	harness.Eventually(t, "the replica is missed", func() bool { return p.Info("connected_slaves") == "0" })
	first := p.set("1")
	p.backUp(p.job(), "log")
	p.expectAt(first, "1")
	p.clock.Add(time.Hour.Milliseconds())
	p.set("2")
	p.backUp(p.job(), "log")
	p.expectAt(p.now(), "2")
}

func TestTimesAreTakenBackFromANodeThatProvesToHaveBeenSuperseded(t *testing.T) {
	p := newPair(t)
	p.backUp(p.job(), "base")
	before := p.set("before")
	p.b.catchUp(p.a)
	p.b.promote()
	p.use(p.b)
	taken := p.set("taken by b")
	p.use(p.a)
	p.set("taken by a")
	p.backUp(p.job(), "log")
	p.use(p.b)
	if p.backUp(p.job(), "base"); p.covers(taken) {
		t.Errorf("%s is covered by the chain of a node that had been superseded", taken)
	}
	p.expectAt(before, "before")
	p.expectAt(taken-1, "before")
	p.expectAt(Latest, "taken by b")

	only, err := p.open().Only(1)
	must(t, err)
	p.expectIn(only, taken, "before")
	p.expectIn(only, Latest, "taken by a")
}

func TestASuccessorWithASlowClockIsRestoredByItsOwnTimes(t *testing.T) {
	p := newPair(t)
	p.set("before")
	p.backUp(p.job(), "base")
	p.clock.Add(10_000)
	p.backUp(p.job(), "log")
	p.b.catchUp(p.a)
	p.b.skew.Store(-5000)
	p.b.promote()
	p.use(p.b)
	taken := p.set("taken by b") - 5000
	p.backUp(p.job(), "log")
	p.expectAt(taken, "taken by b")
}

func TestAReplicaThatIsBehindDoesNotDisplaceANewerBackup(t *testing.T) {
	p := newPair(t)
	p.b.server.Stop()
	p.set("newer")
	p.backUp(p.job(), "base")
	p.a.server.Stop()
	p.b.start()
	p.use(p.b)
	job := p.job()
	job.Keep.Bases = 1
	expectError(t, job.Run(t.Context(), &record{}), "yet to reach")
	p.expectAt(Latest, "newer")
}

func TestAPrimaryThatWasReplacedDoesNotDisplaceItsSuccessorsBackup(t *testing.T) {
	for name, hasOwnEnd := range map[string]bool{"behind": false, "with writes of its own": true} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			p.set("before")
			p.b.catchUp(p.a)
			if p.b.promote(); hasOwnEnd {
				p.set("taken by a")
			}
			p.a.crash()
			p.use(p.b)
			p.set("taken by b")
			p.backUp(p.job(), "base")

			p.a.start()
			p.use(p.a)
			job := p.job()
			job.Keep.Bases = 1
			err := job.Run(t.Context(), &record{})
			p.expectAt(Latest, "taken by b")
			expectError(t, err, "yet to reach")
		})
	}
}

func TestAServerIsKnownAfterManyCrashes(t *testing.T) {
	harness.SkipUnderRace(t, "it only repeats a start")
	f := &fixture{t: t, dest: directory(t.TempDir())}
	f.clock.Store(1_700_000_000_000)
	n := startNode(t, &f.clock)
	f.Client, f.server = n.Client, n.server
	f.backUp(f.job(), "base")
	for range 66 {
		n.crash()
		n.start()
		f.Client = n.Client
		f.set("last")
	}
	must(t, f.job().Run(t.Context(), &record{}))
	f.expectAt(Latest, "last")
}

func TestTheLogIsShippedWhileABaseIsCopied(t *testing.T) {
	f := newFixture(t)
	f.backUp(f.job(), "base")
	job := f.job()
	job.Full = true
	var waiting, catchingUp atomic.Bool
	release := make(chan struct{})
	job.To = intercepted{f.dest, func(action, name string) error {
		if step, _ := stepOf(name); step > 2 && action == "create" && strings.HasPrefix(name, pieceFolder) && waiting.CompareAndSwap(false, true) {
			<-release
		}
		if head := f.open().head; action == "create" && head.Chain.First > 1 && head.Chain.First == head.Chain.Last && !catchingUp.Swap(true) {
			f.expectAt(Latest, "during the copy") // The new base is older than the old chain's end.
		}
		return nil
	}}
	stop := f.follow(job)
	harness.Eventually(t, "the base is on its way", waiting.Load)
	at := f.set("during the copy")
	f.awaitCovered(at)
	close(release)
	harness.Eventually(t, "the new chain catches up", catchingUp.Load)
	stop()
	must(t, f.verify())
	f.expectAt(at, "during the copy")
	if r := f.open(); len(r.Chains) != 2 || len(r.Covered()) != 1 {
		t.Errorf("%d chains cover %v", len(r.Chains), r.Covered())
	}
}

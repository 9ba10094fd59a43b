package backup

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"cairn/storage"
	"cairn/tests/harness"
)

// breakages spoil a chain of a base and two log steps.
func breakages() map[string]func(*fixture) {
	objects := map[string]func(f *fixture, base, log *manifest) string{
		"the base's manifest": func(*fixture, *manifest, *manifest) string { return manifestName(1) },
		"a log's manifest":    func(*fixture, *manifest, *manifest) string { return manifestName(2) },
		"a base's piece":      func(_ *fixture, base, _ *manifest) string { return largestPiece(base, ".sst").name() },
		"a log's piece":       func(_ *fixture, _, log *manifest) string { return log.Log[0].name() },
	}
	harms := map[string]func(string) error{"removed": os.Remove, "cut": func(path string) error { return os.Truncate(path, 20) }}
	all := map[string]func(*fixture){}
	for object, nameOf := range objects {
		for harm, deal := range harms {
			all[object+" "+harm] = func(f *fixture) {
				r := f.open()
				base, err := r.manifest(f.t.Context(), 1)
				must(f.t, err)
				log, err := r.manifest(f.t.Context(), 2)
				must(f.t, err)
				must(f.t, deal(f.dest.(directory).path(nameOf(f, base, log))))
			}
		}
	}
	return all
}

func newChain(t *testing.T) *fixture {
	f := newFixture(t)
	f.backUp(f.job(), "base")
	for i := range 2 {
		f.set(fmt.Sprint(i))
		f.backUp(f.job(), "log")
	}
	return f
}

func TestABrokenChainGetsANewBase(t *testing.T) {
	for name, spoil := range breakages() {
		t.Run(name, func(t *testing.T) {
			f := newChain(t)
			spoil(f)
			f.set("after")
			var r record
			if must(t, f.job().Run(t.Context(), &r)); !strings.Contains(r.warnings, "damaged") {
				t.Errorf("warned %q", r.warnings)
			}
			f.expectAt(Latest, "after")
			f.backUp(f.job(), "log")
		})
	}
}

func TestFollowingNoticesThatItsChainHasBroken(t *testing.T) {
	for name, spoil := range breakages() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newChain(t)
			stop := f.follow(f.job())
			at := f.set("before")
			f.awaitCovered(at)
			spoil(f)
			harness.Eventually(t, "there is a new base", func() bool {
				head := f.open().head
				return head != nil && head.Chain.First > 1
			})
			f.set("after")
			if r := stop(); !strings.Contains(r.warnings, "damaged") {
				t.Errorf("warned %q", r.warnings)
			}
			f.expectAt(Latest, "after")
		})
	}
}

func TestASoundChainIsExtendedWithoutReadingItsPieces(t *testing.T) {
	onEachDestination(t, func(t *testing.T, dest Destination) {
		f := newFixture(t)
		f.dest = dest
		f.backUp(f.job(), "base")
		job := f.job()
		job.To = intercepted{dest, func(action, name string) error {
			if action == "read" && strings.HasPrefix(name, pieceFolder) {
				t.Errorf("%s was read", name)
			}
			return nil
		}}
		for i := range 2 {
			f.set(fmt.Sprint(i))
			f.backUp(job, "log")
		}
	})
}

func TestFollowingGoesOnWhenItsServerTakesACopyOfAnotherLog(t *testing.T) {
	p := newPair(t)
	p.set("before")
	before := Time(p.clock.Load())
	job := p.job()
	job.Keep.Bases = 1
	stop := p.follow(job)
	p.awaitShipped(p.a)
	p.clock.Add(1000)
	other := startNode(t, &p.clock)
	other.Must("SET", "k", "copied")
	p.a.follow(other)
	harness.Eventually(t, "there is a new base", func() bool { return len(p.open().Chains) == 2 })
	stop()
	p.expectAt(Latest, "copied")
	p.expectAt(before, "before")
}

func TestALostFormatFileIsExplained(t *testing.T) {
	f := newChain(t)
	path := f.dest.(directory).path(formatObject)
	for _, spoil := range []func() error{func() error { return os.Truncate(path, 3) }, func() error { return os.Remove(path) }} {
		must(t, spoil())
		_, err := Open(t.Context(), f.dest)
		expectError(t, err, "has manifests", `"cairn backup 1"`)
	}
	if r := f.backUp(f.job(), "log"); !strings.Contains(r.warnings, formatObject) {
		t.Errorf("warned %q", r.warnings)
	}
	f.expectAt(Latest, "1")
}

func TestAStandInAdvisesRepairWhenItRefusesACopy(t *testing.T) {
	p := newPair(t)
	p.b.Must("CAIRN.BACKUP", "BASE")
	p.b.server.Stop()
	p.a.server.Stop()
	a, b := p.a.server.Options, p.b.server.Options
	must(t, a.FS.RemoveAll(a.FS.PathJoin(a.Config.Dir, storage.Folder)))
	must(t, b.FS.RemoveAll(b.FS.PathJoin(b.Config.Dir, storage.Folder, "tables")))
	p.a.start()
	p.b.start()
	harness.Eventually(t, "the replica refuses", func() bool { return strings.Contains(p.b.Info("master_link_error"), "lacks data") })
	if advice := p.b.Info("master_link_error"); !strings.Contains(advice, "cairn repair") || strings.Contains(advice, "NO ONE") {
		t.Errorf("it advises %q", advice)
	}
	p.b.follow(p.a)
}

package backup

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cairn/server"
	"cairn/storage"
	"cairn/tests/contents"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

func TestEveryMomentOfAChainIsRestored(t *testing.T) {
	onEachDestination(t, func(t *testing.T, dest Destination) {
		f := newFixture(t)
		f.dest = dest
		early := f.set("0")
		f.backUp(f.job(), "base")
		first, second := f.set("1"), f.set("2")
		f.backUp(f.job(), "log")
		f.server.Restart()
		f.Client = f.server.Connect()
		f.set("3")
		f.backUp(f.job(), "log")
		for at, want := range map[Time]string{first - 1: "0", first: "1", second: "2", Latest: "3"} {
			f.expectAt(at, want)
		}
		must(t, f.verify())
		for _, at := range []Time{early, Time(f.clock.Load() + 1)} {
			_, err := f.restore(at)
			expectError(t, err, at.String()+" cannot be restored", Span{early + 1000, Time(f.clock.Load())}.String())
		}
	})
}

func TestLooseLeavesAreRestoredFromABaseAndItsLog(t *testing.T) {
	f, rng := newFixture(t, harness.AllowDebug), rand.New(rand.NewPCG(*workload.Seed, 0))
	f.fill("more", 1000)
	harness.Loosen(f.Client)
	for _, step := range []string{"base", "log"} {
		before := harness.MemberWrites(f.Client)
		workload.EditCollections(t, f.Client, rng)
		harness.RequireLoosened(t, harness.MemberWrites(f.Client)-before)
		f.clock.Add(1000)
		f.backUp(f.job(), step)
	}
	dir, err := f.restore(Latest)
	must(t, err)
	if difference := contents.Difference(contents.Read(harness.StartIn(t, dir)), contents.Read(f.Client)); difference != "" {
		t.Error(difference)
	}
}

func TestASmallChangeAddsLittle(t *testing.T) {
	f := newFixture(t)
	f.fill("key", 3000)
	first := f.backUp(f.job(), "base").steps[0]
	f.fill("key", 30)
	if second := f.backUp(f.job(), "log").steps[0]; second.StoredBytes > first.StoredBytes/20 {
		t.Errorf("stored %d bytes after %d", second.StoredBytes, first.StoredBytes)
	}
}

func TestALogLargerThanTheDataBringsABaseButNoGap(t *testing.T) {
	f := newFixture(t)
	f.backUp(f.job(), "base")
	large := strings.Repeat("a record that takes several pieces ", 2*pieceBytes/30)
	at := f.set(large)
	f.set("small")
	f.Must("CAIRN.BACKUP", "BASE") // Its checkpoint leaves only the small value.
	f.backUp(f.job(), "log base")
	f.expectAt(at, large)
	f.expectAt(Latest, "small")
	if spans := f.open().Covered(); len(spans) != 1 {
		t.Errorf("covers %v", spans)
	}
}

func withShortLog(o *server.Options) {
	o.Config.MaxMemory, o.Config.ReplBacklogSize = 4*harness.TinyMemory, 1
}

func TestATrimmedLogBringsABaseThatReusesTablesAndAGap(t *testing.T) {
	f := newFixture(t, withShortLog)
	before := f.set("before")
	tables := f.backUp(f.job(), "base").steps[0].Bytes
	lost := f.set("lost")
	for range 20 {
		f.Must("SET", "padding", strings.Repeat("x", 100_000))
	}
	f.Must("CAIRN.BACKUP", "BASE")
	f.Must("RESET")
	f.set("after")
	r := f.backUp(f.job(), "base")
	if want := (before + 1000).String() + " and " + Time(f.clock.Load()).String() + " cannot be restored"; !strings.Contains(r.warnings, want) {
		t.Errorf("warned %q, want %q", r.warnings, want)
	}
	if r.steps[0].ReusedBytes < tables*9/10 {
		t.Errorf("reused %d bytes of %d", r.steps[0].ReusedBytes, tables)
	}
	_, err := f.restore(lost)
	expectError(t, err, "cannot be restored")
	f.expectAt(before+1000, "before")

	job := f.job()
	job.Keep.Bases = 1
	f.backUp(job, "log")
	must(t, f.verify()) // The pieces of the pruned base that are still in use have stayed.
	f.expectAt(Latest, "after")
}

func TestAnotherServerIsRefusedUnlessItWasRestoredFromHere(t *testing.T) {
	f, other := newFixture(t), newFixture(t)
	f.backUp(f.job(), "base")
	at := f.set("1")
	f.set("2")
	f.backUp(f.job(), "log")
	other.dest = f.dest
	if err := other.job().Run(t.Context(), &record{}); !errors.Is(err, ErrUnrelated) || f.open().last != 2 {
		t.Fatalf("an unrelated server: %v", err)
	}
	dir, err := f.restore(at)
	must(t, err)
	restored := newFixture(t, inDir(dir))
	restored.dest = f.dest
	restored.clock.Store(f.clock.Load() + 1000)
	restored.backUp(restored.job(), "base")
	f.expectAt(Latest, "1")
	f.expectAt(Time(f.clock.Load()), "2")
}

func TestACopyOfTheDirectoryDoesNotContinueTheLog(t *testing.T) {
	f, dir := newFixture(t), t.TempDir()
	f.server.Stop()
	must(t, os.CopyFS(filepath.Join(dir, storage.Folder), os.DirFS(filepath.Join(f.server.Options.Config.Dir, storage.Folder))))
	f.server.Start()
	f.Client = f.server.Connect()
	f.set("original")
	f.backUp(f.job(), "base")
	copied := newFixture(t, inDir(dir))
	copied.dest = f.dest
	copied.set("copy")
	copied.backUp(copied.job(), "base")
	f.expectAt(Latest, "copy")
}

func TestPruningByAgeKeepsWhatReachesIntoIt(t *testing.T) {
	f := newFixture(t)
	job := f.job()
	job.Keep.Age = time.Hour
	f.backUp(job, "base")
	for range 3 {
		f.clock.Add(61 * time.Minute.Milliseconds())
		f.backUp(job, "log base")
	}
	if r := f.open(); len(r.Chains) != 2 || r.Chains[0].First != 5 || len(f.names(manifestFolder)) != 3 {
		t.Errorf("kept %+v", r.Chains)
	}
	must(t, f.verify())
}

func TestParseRetention(t *testing.T) {
	for text, want := range map[string]Retention{
		"3": {Bases: 3}, "7d": {Age: 168 * time.Hour}, "90m": {Age: 90 * time.Minute},
		"0": {}, "-1": {}, "0d": {}, "-1h": {}, "": {}, "week": {}, "999999999d": {},
	} {
		if got, err := ParseRetention(text); got != want || (err != nil) != (want == Retention{}) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	f := newFixture(t)
	must(t, f.dest.Create(t.Context(), formatObject, []byte("cairn backup 2\n")))
	expectError(t, f.job().Run(t.Context(), &record{}), "upgrade cairn")
}

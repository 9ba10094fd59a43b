package storage

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/storage/crashfs"
	"cairn/storage/datadir"
	"cairn/storage/format"
)

// Every binary opens a folder whose format file says the first, and the first release refuses the second.
const openToAll, closedToFirstRelease = "cairn standalone 1\n", "cairn standalone 2\n"

func newFirstFormatFixture(t *testing.T) *fixture {
	f := &fixture{t: t, fs: crashfs.New()}
	options := f.options()
	options.Format = format.First
	store, err := Open(options)
	f.require(err)
	f.require(store.Close())
	f.open()
	t.Cleanup(f.close)
	return f
}

func (f *fixture) formatFile() string { return f.filesUnder(datadir.Folder)[datadir.FormatFile] }

func (f *fixture) raise() {
	f.t.Helper()
	if raised, err := f.RaiseFormat(format.Newest); !raised {
		f.t.Fatalf("the format was not raised: %v", err)
	}
}

func (f *fixture) setDurably(text string) {
	f.write(func(tx *Tx) { tx.Key([]byte("k")).setText(text) })
	f.require(f.WaitDurable(f.end()))
}

// cutEverywhere runs work and a clean stop. It returns what a power cut before each write to the disk
// would have left, with none, some and all of what was not synced.
func (f *fixture) cutEverywhere(work func()) (survivors []*crashfs.FS) {
	f.close()
	var mu sync.Mutex
	rng, options := rand.New(rand.NewPCG(1, 2)), f.options()
	options.FS = errorfs.Wrap(f.fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		for percent := 0; percent <= 100 && op.Kind.ReadOrWrite() == errorfs.OpIsWrite; percent += 50 {
			survivors = append(survivors, f.fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rng}))
		}
		return nil
	}))
	var err error
	f.Store, err = Open(options)
	f.require(err)
	f.tx = f.NewTx()
	mu.Lock()
	survivors = nil // Other tests cut a start.
	mu.Unlock()
	work()
	f.require(f.Close())
	f.Store = nil
	return survivors
}

// state is what a start finds.
type state struct {
	text       string
	format     format.Version
	formatFile string
}

// expectStates requires that the cuts leave each of the states, and no other.
func expectStates(t *testing.T, survivors []*crashfs.FS, want ...state) {
	t.Helper()
	found := map[state]bool{}
	for _, survivor := range survivors {
		after := &fixture{t: t, fs: survivor}
		file := after.formatFile()
		after.open()
		found[state{after.text("k"), after.Format(), file}] = true
		after.close()
	}
	if len(found) != len(want) || slices.ContainsFunc(want, func(s state) bool { return !found[s] }) {
		t.Errorf("the cuts left %#v, want %#v", found, want)
	}
}

var statesOfARaise = []state{
	{"before", 1, openToAll}, {"before", 1, closedToFirstRelease}, {"before", 2, closedToFirstRelease}, {"after", 2, closedToFirstRelease},
}

func TestAPowerCutInARaiseLosesNothing(t *testing.T) {
	f := newFirstFormatFixture(t)
	f.setDurably("before")
	expectStates(t, f.cutEverywhere(func() {
		f.raise()
		if survivor := (&fixture{t: t, fs: f.fs.CrashClone(vfs.CrashCloneCfg{})}); survivor.formatFile() != closedToFirstRelease {
			t.Error("the format file is not durable")
		}
		f.setDurably("after")
	}), statesOfARaise...)
}

func TestAPowerCutInAFollowersRaiseLosesNothing(t *testing.T) {
	primary, f := newFirstFormatFixture(t), newFixture(t)
	base := primary.baseWith("before")
	primary.raise()
	raising := primary.logSince(base)
	primary.setDurably("after")
	f.Follow()
	f.require(f.Replace(t.Context(), copyOf(base)))
	expectStates(t, f.cutEverywhere(func() {
		f.Follow()
		applier := f.NewApplier()
		for _, log := range [][]byte{raising, primary.logSince(base)} {
			_, err := applier.Write(log)
			f.require(errors.Join(err, f.WaitDurable(f.end())))
		}
	}), statesOfARaise...)
}

func TestAPowerCutInAFullSyncNeverShowsTheFirstReleaseANewerFormat(t *testing.T) {
	replace := func(f *fixture, base *Base) []*crashfs.FS {
		f.setDurably("old")
		return f.cutEverywhere(func() {
			f.Follow()
			f.require(f.Replace(t.Context(), copyOf(base)))
		})
	}
	expectStates(t, replace(newFirstFormatFixture(t), newFixture(t).baseWith("new")),
		state{"old", 1, openToAll}, state{"old", 1, closedToFirstRelease}, state{"new", 2, closedToFirstRelease})
	expectStates(t, replace(newFixture(t), newFirstFormatFixture(t).baseWith("new")),
		state{"old", 2, closedToFirstRelease}, state{"new", 1, closedToFirstRelease}, state{"new", 1, openToAll})
}

func TestAStoreThatMayWriteNothingUnaskedKeepsItsFormat(t *testing.T) {
	f := newFirstFormatFixture(t)
	for _, restrain := range []func(){f.Follow, func() { f.Lead(); f.SetUpkeep(NoUpkeep) }} {
		restrain()
		if raised, err := f.RaiseFormat(format.Newest); raised || err != nil || f.Format() != format.First || f.formatFile() != openToAll {
			t.Errorf("a raise gave %v and %v, and the format file says %q", raised, err, f.formatFile())
		}
	}
}

func TestDamageKeepsTheFirstReleaseOut(t *testing.T) {
	for name, pattern := range map[string]string{"data that is set aside": "log/*.log", "a table that is rewritten": "tables/*.sst"} {
		t.Run(name, func(t *testing.T) {
			f := newFirstFormatFixture(t)
			f.write(func(tx *Tx) { fill(tx.Key([]byte("large"))) })
			f.require(f.Checkpoint())
			survivor := f.fs.CrashClone(vfs.CrashCloneCfg{})
			f.close()
			f.fs = survivor
			f.removeAll(pattern)
			for range 2 {
				f.require(f.openWithCopyElsewhere(f.fs).Close())
				if f.formatFile() != closedToFirstRelease {
					t.Fatalf("the format file says %q", f.formatFile())
				}
			}
		})
	}
}

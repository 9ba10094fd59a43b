package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/storage/crashfs"
	"cairn/storage/format"
	"cairn/storage/oplog"
)

// copyOf is what Replace needs to take a base.
func copyOf(base *Base) func(Options) error {
	return func(side Options) error {
		return Copy(side, func(add func(string, io.Reader) error) error {
			for _, file := range base.Files {
				content, err := base.Open(file.Name)
				if err != nil {
					return err
				}
				if err := errors.Join(add(file.Name, content), content.Close()); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func (f *fixture) baseWith(text string) *Base {
	f.write(func(tx *Tx) { tx.Key([]byte("k")).setText(text) })
	base, err := f.Base()
	f.require(err)
	f.t.Cleanup(func() { f.require(base.Close()) })
	return base
}

func TestAPowerCutInAReplacementLeavesEitherStoreWhole(t *testing.T) {
	base := newFixture(t).baseWith("new")
	f := newFixture(t)
	f.write(func(tx *Tx) { tx.Key([]byte("k")).setText("old") })
	f.close()

	var mu sync.Mutex
	var survivors []*crashfs.FS
	rng := rand.New(rand.NewPCG(1, 2))
	options := f.options()
	options.FS = errorfs.Wrap(f.fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			mu.Lock()
			defer mu.Unlock()
			survivors = append(survivors, f.fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * rng.IntN(3), RNG: rng}))
		}
		return nil
	}))
	store, err := Open(options)
	f.require(err)
	store.Follow()
	f.require(errors.Join(store.Replace(t.Context(), copyOf(base)), store.Close()))

	found := map[string]int{}
	for _, survivor := range survivors {
		after := &fixture{t: t, fs: survivor}
		after.open()
		found[after.text("k")]++
		after.close()
	}
	if len(found) != 2 || found["old"] == 0 || found["new"] == 0 {
		t.Errorf("the cuts left %v", found)
	}
}

func TestAReplacementEndsWhatReadsTheOldContents(t *testing.T) {
	base := newFixture(t).baseWith("new")
	f := newFixture(t)
	f.write(func(tx *Tx) { fill(tx.Key([]byte("large"))) })
	old := f.tx.TakePosition()
	oldBase := f.baseWith("old")
	snapshot, err := f.Snapshot()
	f.require(err)

	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if err := f.Replace(impatient, copyOf(base)); !errors.Is(err, context.Canceled) || f.text("k") != "old" {
		t.Fatalf("a replacement that was called off gave %v, and left %q", err, f.text("k"))
	}
	replaced := make(chan error)
	go func() { replaced <- f.Replace(t.Context(), copyOf(base)) }()
	for err == nil {
		err = snapshot.Keys(0, func([]byte, Key) error { return nil })
	}
	if f.require(errors.Join(snapshot.Close(), <-replaced)); !errors.Is(err, ErrReplaced) {
		t.Errorf("the snapshot ended with %v", err)
	}
	if _, err := oldBase.Log.Next(); !errors.Is(err, ErrLogTrimmed) {
		t.Errorf("the old log's reader gave %v", err)
	}
	if end := f.LogEnd(); end != base.Position || end >= old || f.text("k") != "new" {
		t.Fatalf("the log ends at %d, and k is %q", end, f.text("k"))
	}
	f.require(f.WaitDurable(old))
	f.write(func(tx *Tx) { tx.Key([]byte("k")).setText("own") })
	if f.crash(); f.text("k") != "own" || f.PlaceOf(f.LogEnd()).History == base.History {
		t.Errorf("k is %q, in the histories %v", f.text("k"), f.Histories())
	}
}

// following returns a store that is at the base's place, and what adds to its log.
func following(t testing.TB, base *Base) (*fixture, *Applier) {
	f := newFixture(t)
	f.Follow()
	f.require(f.Replace(t.Context(), copyOf(base)))
	return f, f.NewApplier()
}

func (f *fixture) logSince(base *Base) []byte {
	_, _, err := f.SyncLog()
	f.require(err)
	log, err := io.ReadAll(base.Log)
	f.require(err)
	return log
}

func TestReadersOfAFollowerSeeOnlyWholeRecords(t *testing.T) {
	primary := newFixture(t)
	base := primary.baseWith("0")
	for i := range 2000 {
		primary.write(func(tx *Tx) {
			if i%500 == 250 {
				tx.Flush(0)
			}
			tx.Key([]byte("k")).setText(fmt.Sprint(i))
			tx.Key([]byte("twin")).setText(fmt.Sprint(i))
		})
	}
	log := primary.logSince(base)
	f, applier := following(t, base)
	applied := make(chan error, 1)
	go func() {
		var err error
		for rng := rand.New(rand.NewPCG(1, 2)); len(log) > 0 && err == nil; {
			part := min(len(log), 1+rng.IntN(200))
			_, err = applier.Write(log[:part])
			log = log[part:]
		}
		applied <- err
	}()
	for len(applied) == 0 {
		f.read(func(tx *Tx) {
			if k, twin := tx.Key([]byte("k")), tx.Key([]byte("twin")); twin.Exists() && k.text() != twin.text() {
				t.Errorf("read %q beside %q", k.text(), twin.text())
			}
		})
	}
	f.require(<-applied)
	err := f.tx.Run(Write, 0, nil, func() error { f.tx.Key([]byte("k")).Delete(); return nil })
	if !errors.Is(err, ErrFollowing) || f.text("k") != "1999" {
		t.Errorf("a write gave %v, and k is %q", err, f.text("k"))
	}
}

func TestAReadersLargeDraftStaysOutOfTheLogAndOfMemory(t *testing.T) {
	f := newFixture(t)
	end := f.LogEnd()
	f.read(func(tx *Tx) {
		draft := tx.Draft()
		if fill(draft); tx.PendingBytes() > 200<<10 || draft.Tree(0).Len() != 20_000 {
			t.Errorf("%d entries take %d bytes", draft.Tree(0).Len(), tx.PendingBytes())
		}
		f.require(checkTestKey(draft))
	})
	if left, _ := f.fs.List(f.ScratchDir()); f.LogEnd() != end || len(left) > 0 {
		t.Errorf("the log grew by %d bytes, and %v are left", f.LogEnd()-end, left)
	}
}

func TestABadRecordStaysOutOfAFollowersLog(t *testing.T) {
	base := newFixture(t).baseWith("0")
	f, _ := following(t, base)
	for name, ops := range map[string][]byte{
		"an unknown operation": {99},
		"an empty key":         {oplog.Put, 0, 0, 0},
		"the catalog":          {oplog.Put, 0, 1, format.TagCatalog, 0},
		"a short root key":     {oplog.Put, 0, 1, format.TagRoot, 0},
		"a short hint":         {oplog.Put, 0, 2, format.TagHint, 0, 0},
		"an unnamed record":    {oplog.Delete, 5, 0},
		"a cut value":          {oplog.Put, 0, 2, format.TagGlobal, 'g', 9, 1},
	} {
		if _, err := f.NewApplier().Write(format.AppendBytes(nil, append([]byte{1, 1}, ops...))); err == nil || f.LogEnd() != base.Position {
			t.Errorf("a record with %s gave %v", name, err)
		}
	}
}

package wal

import (
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// promise is what the log's user relies on after a crash.
type promise struct {
	checkpoint Position
	first      int // The number of the record at the checkpoint.
	synced     int // Of the first record that may be lost.
}

type crash struct {
	promise
	disk *vfs.MemFS
}

// crashesOf recovers a log, and then appends, rotates and trims. It returns
// what a power cut would have left before each change to the disk.
func crashesOf(t *testing.T, rng *rand.Rand, start crash, records int) []crash {
	var mu sync.Mutex
	var crashes []crash
	promised := start.promise
	update := func(change func()) {
		mu.Lock()
		defer mu.Unlock()
		change()
	}
	fs := hooked(start.disk, func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			update(func() {
				kept := vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * rng.IntN(3), RNG: rng}
				crashes = append(crashes, crash{promised, start.disk.CrashClone(kept)})
			})
		}
		return nil
	})

	check(t, Verify(fs, testDir))
	next, end := requireRecords(t, fs, start.checkpoint, start.first)
	if next < start.synced {
		t.Fatalf("%d records were synced, and %d kept", start.synced, next)
	}
	update(func() { promised.synced = next })
	log, err := Open(fs, testDir, end, testSegmentBytes*3/2)
	check(t, err)
	l := &testLog{log, t, next}
	for n := range records {
		if n%20 == 0 {
			check(t, l.Sync(l.End()))
			update(func() { promised = promise{l.End(), l.next, l.next} })
			check(t, l.Trim(l.End(), 0))
		}
		if n%4 != 0 {
			check(t, l.add(l.Write))
			continue
		}
		l.addSynced(1)
		update(func() { promised.synced = l.next })
	}
	check(t, l.Close())
	return crashes
}

// TestPowerCutAtEveryStep cuts each recovery again, at each of its own steps.
func TestPowerCutAtEveryStep(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for _, first := range crashesOf(t, rng, crash{disk: vfs.NewCrashableMem()}, 130) {
		for _, second := range crashesOf(t, rng, first, 1) {
			crashesOf(t, rng, second, 0)
		}
	}
}

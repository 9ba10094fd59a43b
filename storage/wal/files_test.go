package wal

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func TestSegmentsDoubleUpToTheLimit(t *testing.T) {
	const first = firstSegmentBytes
	disk := vfs.NewMem()
	l := openLog(t, disk, 3*first)
	for l.End() < 7*first {
		check(t, l.add(l.Write))
	}
	_, total := l.Extent()
	check(t, l.Close())
	var sizes []int64
	for _, s := range segmentsOf(t, disk) {
		sizes = append(sizes, s.bytes)
	}
	if want := []int64{first, 2 * first, 3 * first, 3 * first}; !slices.Equal(sizes, want) || total != 9*first {
		t.Fatalf("segments of %v, %d in all, want %v", sizes, total, want)
	}
	requireCount(t, disk, l.next)
}

func TestRestartsLeaveNoEmptySegments(t *testing.T) {
	disk, _ := closedLog(t, 3)
	for range 5 {
		check(t, openLog(t, disk, testSegmentBytes).Close())
	}
	if names, err := disk.List(testDir); err != nil || len(names) != 3 {
		t.Fatalf("got %q and %v, want the records' segment, an empty one and the witness", names, err)
	}
	requireCount(t, disk, 3)
}

func TestTrimKeepsTheBacklog(t *testing.T) {
	disk := vfs.NewMem()
	l := openLog(t, disk, testSegmentBytes)
	l.addSynced(200)
	checkpoint := l.End()
	l.addSynced(100)
	for _, backlog := range []int{3, 1, 0} {
		check(t, l.Trim(checkpoint, int64(backlog)*testSegmentBytes))
		segments := segmentsOf(t, disk)
		if segments[backlog].start > checkpoint || segments[backlog+1].start <= checkpoint {
			t.Fatalf("want %d segments before that of position %d, got %v", backlog, checkpoint, segments)
		}
		if first, bytes := l.Extent(); first != segments[0].start || bytes != int64(len(segments))*testSegmentBytes {
			t.Fatalf("the extent is %d bytes from %d, but the segments are %v", bytes, first, segments)
		}
		if next, _ := requireRecords(t, disk, checkpoint, 200); next != 300 {
			t.Fatalf("the log ends before record %d", next)
		}
	}
	check(t, errors.Join(l.Close(), Verify(disk, testDir)))
}

// TestSegmentsAreReused also shows that the frames left in a reused file are not replayed.
func TestSegmentsAreReused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewCrashableMem()
		var created atomic.Int64
		l := openLog(t, hooked(disk, func(op errorfs.Op) error {
			if op.Kind == errorfs.OpCreate {
				created.Add(1)
			}
			return nil
		}), testSegmentBytes)
		for n := range 500 {
			checkpoint := l.End()
			l.addSynced(1)
			synctest.Wait()
			check(t, l.Trim(checkpoint, 0))
			if next, _ := requireRecords(t, syncedPart(disk), checkpoint, n); next != n+1 {
				t.Fatalf("%d records follow record %d", next-n-1, n)
			}
		}
		if check(t, l.Close()); created.Load() != 3 {
			t.Fatalf("created %d files, want the current, the spare and the retired one", created.Load())
		}
	})
}

func TestFailedTrimLeavesNoGap(t *testing.T) {
	disk, _ := closedLog(t, 200)
	var failing atomic.Bool
	l := openLog(t, hooked(disk, func(op errorfs.Op) error {
		if (op.Kind == errorfs.OpRename || op.Kind == errorfs.OpRemove) && failing.Load() {
			return errorfs.ErrInjected
		}
		return nil
	}), testSegmentBytes)
	failing.Store(true)
	if err := l.Trim(l.End(), 0); !errors.Is(err, errorfs.ErrInjected) {
		t.Fatalf("got %v, want the failure", err)
	}
	failing.Store(false)
	check(t, errors.Join(l.Trim(l.End(), 0), l.Close(), Verify(disk, testDir)))
}

// TestDiskThatWasFullStopsNothing fills the disk only while the spare is being made.
func TestDiskThatWasFullStopsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		var spares atomic.Int64
		l := openLog(t, hooked(disk, func(op errorfs.Op) error {
			if op.Kind == errorfs.OpCreate && spares.Add(1) == 2 {
				return errorfs.ErrInjected
			}
			return nil
		}), testSegmentBytes)
		l.addSynced(100)
		check(t, l.Close())
		requireCount(t, disk, 100)
	})
}

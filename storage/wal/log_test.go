package wal

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func TestWaitersShareOneSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waiters = 50
		disk, release := vfs.NewCrashableMem(), make(chan struct{})
		l := openLog(t, hooked(disk, func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileSyncData {
				<-release
			}
			return nil
		}), 1<<20)
		var acknowledged atomic.Int64
		for n := range waiters {
			end, err := l.Append(nil, testRecord(n))
			check(t, err)
			go func() {
				if l.Sync(end) == nil {
					acknowledged.Add(1)
				}
			}()
			synctest.Wait()
		}
		// The first sync began before the others' records were there.
		for syncs, want := range []int64{0, 1, waiters} {
			if got := acknowledged.Load(); got != want || l.Syncs() != int64(syncs) {
				t.Errorf("%d syncs acknowledged %d records, want %d and %d", l.Syncs(), got, syncs, want)
			}
			if want < waiters {
				release <- struct{}{}
				synctest.Wait()
			}
		}
		close(release)
		requireCount(t, syncedPart(disk), waiters)
		check(t, l.Close())
	})
}

func TestConcurrentAppends(t *testing.T) {
	const writers, each = 16, 200
	disk := vfs.NewCrashableMem()
	l := openLog(t, disk, testSegmentBytes)
	var appended sync.Map // The records, by the position after them.
	var running sync.WaitGroup
	for w := range writers {
		running.Go(func() {
			for n := range each {
				wait, reached := l.Sync, l.Synced
				if (w+n)%3 == 0 {
					wait, reached = l.Write, l.Written
				}
				record := fmt.Appendf(nil, "%d/%s", w, testRecord(n))
				end, err := l.Append(record, nil)
				if err = errors.Join(err, wait(end)); err != nil || reached() < end {
					t.Errorf("waited for %d, and reached %d: %v", end, reached(), err)
				}
				appended.Store(end, string(record))
			}
		})
	}
	running.Wait()
	check(t, l.Close())
	count := 0
	end, err := Replay(syncedPart(disk), testDir, 0, func(record []byte, end Position) error {
		if want, _ := appended.Load(end); want != string(record) {
			return fmt.Errorf("the record before %d is %q, want %q", end, record, want)
		}
		count++
		return nil
	}, refuse)
	if check(t, err); count != writers*each || end != l.End() {
		t.Fatalf("replayed %d records up to %d, want %d up to %d", count, end, writers*each, l.End())
	}
}

func TestWrittenRecordsAreSyncedWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewCrashableMem()
		l := openLog(t, disk, testSegmentBytes)
		check(t, l.add(l.Write))
		requireCount(t, syncedPart(disk), 0)
		time.Sleep(time.Second)
		synctest.Wait()
		requireCount(t, syncedPart(disk), 1)
		check(t, l.Close())
	})
}

func TestRecordsOfAnySize(t *testing.T) {
	disk := vfs.NewMem()
	l := openLog(t, disk, testSegmentBytes)
	var want [][]byte
	for i, size := range []int{0, 1, testSegmentBytes, 10, keptBufferBytes + 1, 0, 10} {
		want = append(want, bytes.Repeat([]byte{byte(i)}, size))
		end, err := l.Append(nil, want[i])
		check(t, errors.Join(err, l.Sync(end)))
	}
	check(t, l.Close())
	got, _, err := replayAll(disk, 0)
	if check(t, err); len(got) != len(want) || !bytes.Equal(bytes.Join(got, []byte("|")), bytes.Join(want, []byte("|"))) {
		t.Fatalf("the %d records replayed differ from the %d appended", len(got), len(want))
	}
}

func TestClosedLogTakesNothing(t *testing.T) {
	l := openLog(t, vfs.NewMem(), testSegmentBytes)
	check(t, l.Close())
	if err := l.add(l.Sync); !errors.Is(err, ErrClosed) || !errors.Is(l.Err(), ErrClosed) {
		t.Fatalf("got %v and %v, want ErrClosed", err, l.Err())
	}
}

// TestFailureIsNeverAcknowledged fails one operation in turn. The disk then works
// again, as Linux's does after it has dropped the pages that it could not write.
func TestFailureIsNeverAcknowledged(t *testing.T) {
	const records = 60 // Enough for two rotations.
	for step := int64(1); ; step++ {
		disk := vfs.NewCrashableMem()
		var left atomic.Int64
		var hitGroup atomic.Bool
		l := openLog(t, hooked(disk, func(op errorfs.Op) error {
			if op.Kind == errorfs.OpGetDiskUsage || left.Add(-1) != 0 { // That is only advice.
				return nil
			}
			hitGroup.Store(op.Path != testDir+spareName)
			return errorfs.ErrInjected
		}), testSegmentBytes)
		left.Store(step)
		acknowledged := 0
		for acknowledged < records && l.add(l.Sync) == nil {
			acknowledged++
		}
		if left.Swap(0) > 0 {
			check(t, l.Close())
			return
		}
		if acknowledged < records {
			requireStopped(t, l)
		} else if hitGroup.Load() {
			t.Fatalf("step %d failed, and all was acknowledged", step)
		}
		if kept, _ := requireRecords(t, syncedPart(disk), 0, 0); kept < acknowledged {
			t.Fatalf("step %d: %d records were acknowledged, and %d kept", step, acknowledged, kept)
		}
		if err := l.Close(); acknowledged < records && err == nil {
			t.Fatalf("step %d: Close hid the failure", step)
		}
	}
}

func requireStopped(t *testing.T, l *testLog) {
	t.Helper()
	<-l.Stopped()
	for _, err := range []error{l.Err(), l.Sync(l.End()), l.add(l.Write)} {
		if !errors.Is(err, errorfs.ErrInjected) {
			t.Fatalf("after a failure, got %v", err)
		}
	}
	check(t, l.Sync(l.Synced()))
}

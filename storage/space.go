package storage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

var (
	// ErrLowSpace is why the data may not grow: the free space is down to the reserve.
	ErrLowSpace = errors.New("the disk is nearly full")
	// errNoRoom refuses a commit that the log could not take.
	errNoRoom = fmt.Errorf("the log has no room for this write: %w", syscall.ENOSPC)
)

const (
	spaceInterval = time.Second
	// minLogRoomBytes lets the log begin another segment, and Pebble add to its manifest.
	minLogRoomBytes = 512 << 10
	// A record of largeRecordBytes could pass the reserve at one stroke, so it is checked by itself.
	largeRecordBytes = 64 << 10
)

// Space is the state of the data's file system. Sizes are 0 if it does not tell them.
type Space struct {
	// FreeBytes includes what the ballast and running compactions are going to give back.
	FreeBytes int64
	// ReserveBytes of them are kept for deletions, a checkpoint and a compaction.
	ReserveBytes int64
	// Low is whether the data may not grow, and Exhausted whether even a deletion may find no room.
	Low, Exhausted bool

	tableBytes, dirtyBytes int64
	// cramped is set for a small store without the room for as many checkpoints as Pebble gathers.
	cramped bool
}

// spaceWatch keeps Space up to date: at intervals, and sooner if the log grows fast.
type spaceWatch struct {
	mu      sync.Mutex // Held for measuring.
	last    atomic.Pointer[Space]
	nextAt  atomic.Uint64 // The log position that calls for the next measurement.
	metrics atomic.Pointer[pebble.Metrics]

	keeper, compactor worker
	compactAfter      time.Time
}

// watchSpace ends a store's start. From here on, its essential writes wait for space.
func (s *Store) watchSpace() {
	if s.disk.Start() {
		s.space.compactor = newWorker()
		s.holdBallast(s.measureSpace())
	}
	s.start("keep space free", s.space.keeper, spaceInterval, s.keepSpaceFree)
	s.start("compact for space", s.space.compactor, spaceInterval, s.compactForSpace)
}

// StopWaitingForSpace makes writes fail that would wait for space, so that a shutdown cannot hang.
func (s *Store) StopWaitingForSpace() { s.disk.StopWaiting() }

// Space returns the last measurement.
func (s *Store) Space() (space Space) {
	if last := s.space.last.Load(); last != nil {
		space = *last
	}
	if s.disk.IsStalled() {
		space.Low, space.Exhausted = true, true
	}
	return space
}

// measureIfDue is cheap, and leaves the work to one caller.
func (s *Store) measureIfDue() {
	if s.space.last.Load() != nil && uint64(s.end()) >= s.space.nextAt.Load() && s.space.mu.TryLock() {
		defer s.space.mu.Unlock()
		s.measureSpaceLocked()
	}
}

// AdmitGrowth returns ErrLowSpace if a write that adds data must be refused.
func (s *Store) AdmitGrowth() error {
	if s.measureIfDue(); s.Space().Low {
		return ErrLowSpace
	}
	return nil
}

// AwaitRoom returns once so many bytes of log may be added, or ctx has ended. It is
// for a replica, which can only put off its primary's writes. It may use half of the
// reserve, so as to get as far as the deletions of a primary whose disk is as full.
func (s *Store) AwaitRoom(ctx context.Context, bytes int) error {
	for {
		s.measureIfDue()
		if space := s.Space(); space.FreeBytes >= space.ReserveBytes/2 && s.admitRecord(bytes) == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(spaceInterval / 10):
		}
	}
}

// admitRecord refuses what would leave the log waiting for space, and with it whoever reads what was written.
func (s *Store) admitRecord(bytes int) error {
	last := s.space.last.Load()
	switch {
	case last == nil:
	case s.disk.IsStalled():
		return errNoRoom
	case last.Exhausted:
		if int64(bytes)+largeRecordBytes > s.wal.Room() {
			return errNoRoom
		}
	case bytes >= largeRecordBytes:
		// It is written twice, the second time by a checkpoint.
		unwritten := int64(s.end()) - int64(s.wal.Written())
		if free, known := s.FreeBytes(); known && 2*int64(bytes)+unwritten+last.dirtyBytes+minLogRoomBytes > free {
			return errNoRoom
		}
	}
	return nil
}

// FreeBytes asks the file system now. It counts the ballast as free.
func (s *Store) FreeBytes() (bytes int64, known bool) { return s.disk.FreeBytes() }

// tableMetrics are old ones while a write waits for space, since Pebble's wait for its manifest.
func (s *Store) tableMetrics() *pebble.Metrics {
	if last := s.space.metrics.Load(); last != nil && s.disk.IsStalled() {
		return last
	}
	metrics := s.tables.db.Metrics()
	s.space.metrics.Store(metrics)
	return metrics
}

func (s *Store) measureSpace() *Space {
	s.space.mu.Lock()
	defer s.space.mu.Unlock()
	return s.measureSpaceLocked()
}

func (s *Store) measureSpaceLocked() *Space {
	end, wasLow := s.end(), s.space.last.Load() != nil && s.space.last.Load().Low
	s.role.contents.RLock()
	metrics := s.tableMetrics()
	s.role.contents.RUnlock()
	free, known := s.FreeBytes()
	if !known {
		s.space.nextAt.Store(math.MaxUint64)
		s.space.last.Store(&Space{})
		return &Space{}
	}
	passing := metrics.Compact.InProgressBytes + int64(metrics.Table.ObsoleteSize)
	space := &Space{FreeBytes: free + passing, Exhausted: free < minLogRoomBytes, tableBytes: max(0, int64(metrics.DiskSpaceUsage())-passing)}
	space.dirtyBytes, _ = s.awaitingCheckpoint()
	space.ReserveBytes = s.reserveFor(space)
	spare := space.FreeBytes - space.ReserveBytes
	space.Low = space.Exhausted || spare < 0 || wasLow && spare < space.ReserveBytes/32

	space.cramped = space.tableBytes < baseLevelBytes && space.tableBytes > spare/2 && metrics.Levels[0].TablesCount > 0

	// A byte of log may take three more: in a checkpoint, and twice in the reserve.
	s.space.nextAt.Store(uint64(end) + uint64(max(spare/8, largeRecordBytes)))
	s.space.last.Store(space)
	if _, logBytes := s.wal.Extent(); logBytes > spare && !wasLow {
		s.space.keeper.wake()
	}
	if space.cramped {
		s.space.compactor.wake()
	}
	if space.Low && !wasLow {
		s.log.Warn("the disk is nearly full: refusing writes that add data", "free_bytes", space.FreeBytes, "reserve_bytes", space.ReserveBytes)
	} else if wasLow && !space.Low {
		s.log.Warn("the disk has room again: accepting all writes", "free_bytes", space.FreeBytes, "reserve_bytes", space.ReserveBytes)
	}
	return space
}

// reserveFor follows the data's size, so that a small volume is of use too. One
// compaction may rewrite all of a small store, but only a part of a large one.
func (s *Store) reserveFor(space *Space) int64 {
	data := space.tableBytes + space.dirtyBytes
	forLog := 4*minLogRoomBytes + min((space.FreeBytes+data)/32, 64<<20)
	forCompaction := min(data, baseLevelBytes+mergedCheckpoints*s.limits().epochBytes+data/16)
	return forLog + space.dirtyBytes + forCompaction
}

// awaitingCheckpoint returns the size of the dirty records, and the position of the last checkpoint.
func (s *Store) awaitingCheckpoint() (dirtyBytes int64, since Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.epochs() {
		dirtyBytes, since = dirtyBytes+p.Bytes, p.Start
	}
	return dirtyBytes, since
}

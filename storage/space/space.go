// Package space measures a store's free disk space, and decides when writes must be refused so that
// a reserve is left for deletions, a checkpoint and a compaction.
package space

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"cairn/storage/disk"
	"cairn/storage/tables"
	"cairn/storage/wal"
	"cairn/storage/worker"
)

var (
	// ErrLow is why the data may not grow: the free space is down to the reserve.
	ErrLow = errors.New("the disk is nearly full")
	// errNoRoom refuses a commit that the log could not take.
	errNoRoom = fmt.Errorf("the log has no room for this write: %w", syscall.ENOSPC)
)

// State is the state of the data's file system. Sizes are 0 if it does not tell them.
type State struct {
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

const (
	// Interval is how often the space should be measured even if the log does not grow.
	Interval = time.Second
	// minLogRoomBytes lets the log begin another segment, and Pebble add to its manifest.
	minLogRoomBytes = 512 << 10
	// A record of largeRecordBytes could pass the reserve at one stroke, so it is checked by itself.
	largeRecordBytes = 64 << 10
)

// NeedsCompaction reports whether deletions should be pushed to where they free space, however little is gained.
func (s State) NeedsCompaction() bool { return s.Low || s.cramped }

// IsCramped reports whether a small store lacks the room for as many checkpoints as Pebble gathers.
func (s State) IsCramped() bool { return s.cramped }

// Use is what a store takes of its disk, and is about to.
type Use struct {
	LogEnd   wal.Position
	LogBytes int64
	Tables   tables.Usage
	// DirtyBytes awaits a checkpoint, and EpochBytes is the usual size of one.
	DirtyBytes, EpochBytes int64
}

// Gauge keeps a State up to date. It is safe for concurrent use.
type Gauge struct {
	// LogTooLarge is given when the log takes more than is to spare, and Cramped when State.IsCramped.
	LogTooLarge, Cramped worker.Signal

	disk *disk.Disk
	log  *slog.Logger
	use  func() Use

	mu     sync.Mutex // Held for measuring.
	last   atomic.Pointer[State]
	nextAt atomic.Uint64 // The log position that calls for the next measurement.
}

// NewGauge returns a gauge that admits everything until its first Measure. Each measurement calls use.
func NewGauge(files *disk.Disk, log *slog.Logger, use func() Use) *Gauge {
	return &Gauge{LogTooLarge: worker.NewSignal(), Cramped: worker.NewSignal(), disk: files, log: log, use: use}
}

// State returns the last measurement.
func (g *Gauge) State() (state State) {
	if last := g.last.Load(); last != nil {
		state = *last
	}
	if g.disk.IsStalled() {
		state.Low, state.Exhausted = true, true
	}
	return state
}

// MeasureIfDue measures if the log has grown enough to matter. It is cheap, and leaves the work to one caller.
func (g *Gauge) MeasureIfDue(logEnd wal.Position) {
	if g.last.Load() != nil && uint64(logEnd) >= g.nextAt.Load() && g.mu.TryLock() {
		defer g.mu.Unlock()
		g.measure()
	}
}

// Measure asks the file system and the store now.
func (g *Gauge) Measure() State {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.measure()
}

func (g *Gauge) measure() State {
	use, wasLow := g.use(), g.last.Load() != nil && g.last.Load().Low
	free, known := g.disk.FreeBytes()
	if !known {
		g.nextAt.Store(math.MaxUint64)
		g.last.Store(&State{})
		return State{}
	}
	passing := use.Tables.PassingBytes
	state := State{FreeBytes: free + passing, Exhausted: free < minLogRoomBytes, tableBytes: max(0, use.Tables.DiskBytes-passing), dirtyBytes: use.DirtyBytes}
	state.ReserveBytes = state.reserve(use.EpochBytes)
	spare := state.FreeBytes - state.ReserveBytes
	state.Low = state.Exhausted || spare < 0 || wasLow && spare < state.ReserveBytes/32
	state.cramped = state.tableBytes < tables.BaseLevelBytes && state.tableBytes > spare/2 && use.Tables.HasUnmerged
	// A byte of log may take three more: in a checkpoint, and twice in the reserve.
	g.nextAt.Store(uint64(use.LogEnd) + uint64(max(spare/8, largeRecordBytes)))
	g.last.Store(&state)
	if use.LogBytes > spare && !wasLow {
		g.LogTooLarge.Wake()
	}
	if state.cramped {
		g.Cramped.Wake()
	}
	if state.Low && !wasLow {
		g.log.Warn("the disk is nearly full: refusing writes that add data", "free_bytes", state.FreeBytes, "reserve_bytes", state.ReserveBytes)
	} else if wasLow && !state.Low {
		g.log.Warn("the disk has room again: accepting all writes", "free_bytes", state.FreeBytes, "reserve_bytes", state.ReserveBytes)
	}
	return state
}

// reserve follows the data's size, so that a small volume is of use too. One
// compaction may rewrite all of a small store, but only a part of a large one.
func (s State) reserve(epochBytes int64) int64 {
	data := s.tableBytes + s.dirtyBytes
	forLog := 4*minLogRoomBytes + min((s.FreeBytes+data)/32, 64<<20)
	forCompaction := min(data, tables.BaseLevelBytes+tables.MergedCheckpoints*epochBytes+data/16)
	return forLog + s.dirtyBytes + forCompaction
}

// AdmitRecord refuses a record that would leave the log waiting for space, and with it whoever reads what was written.
func (g *Gauge) AdmitRecord(log *wal.Log, bytes int) error {
	last := g.last.Load()
	switch {
	case last == nil:
	case g.disk.IsStalled():
		return errNoRoom
	case last.Exhausted:
		if int64(bytes)+largeRecordBytes > log.Room() {
			return errNoRoom
		}
	case bytes >= largeRecordBytes:
		// It is written twice, the second time by a checkpoint.
		unwritten := int64(log.End()) - int64(log.Written())
		if free, known := g.disk.FreeBytes(); known && 2*int64(bytes)+unwritten+last.dirtyBytes+minLogRoomBytes > free {
			return errNoRoom
		}
	}
	return nil
}

// HoldBallast keeps about the space that a checkpoint takes from other programs, if a measurement allows it.
func (g *Gauge) HoldBallast(state State, epochBytes int64) {
	g.disk.HoldEssentialBallast(state.FreeBytes)
	if state.ReserveBytes > 0 && !state.Low && g.disk.SinceShortage() > Interval {
		g.disk.HoldCheckpointBallast(min(state.tableBytes+state.dirtyBytes, epochBytes))
	}
}

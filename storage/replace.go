package storage

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"cairn/storage/gap"
	"cairn/storage/tables"
)

// ErrReplaced ends the reading of a snapshot whose store is getting other contents.
var ErrReplaced = errors.New("the data is being replaced by a full sync")

// snapshotCount lets the open snapshots be ended, since they read tables that are to be closed.
type snapshotCount struct {
	open    atomic.Int64
	refusal atomic.Pointer[error]
}

func (c *snapshotCount) add() error {
	c.open.Add(1)
	err := c.check()
	if err != nil {
		c.open.Add(-1)
	}
	return err
}

func (c *snapshotCount) check() error {
	if refusal := c.refusal.Load(); refusal != nil {
		return *refusal
	}
	return nil
}

// whilePaused runs change with no snapshot, worker or transaction running. Snapshots fail with refusal.
func (s *Store) whilePaused(ctx context.Context, refusal error, change func() error) error {
	snapshots := &s.role.snapshots
	snapshots.refusal.Store(&refusal)
	defer snapshots.refusal.Store(nil)
	for snapshots.open.Load() > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
	s.stopWorkers()
	defer s.startWorkers()
	s.locks.LockAll()
	defer s.locks.UnlockAll()
	s.mu.Lock()
	s.workers.Reset()
	s.mu.Unlock()
	return change()
}

// Replace has build make a store with the given options, through Build or Copy,
// and then makes that one's contents and log the store's own. Until then the old
// ones are served, and a crash leaves either whole. OnCommit hears that every
// database was rebound. Snapshots fail, and so do readers of the log.
//
// Only one goroutine at a time may call it, and not during Close. Positions may go backwards.
func (s *Store) Replace(ctx context.Context, build func(Options) error) error {
	side := s.options
	side.Dir, side.Format, side.OnCommit = s.dir.SidePath(), s.Format(), nil
	if err := s.dir.FS.RemoveAll(side.Dir); err != nil {
		return err
	}
	// The two stores share the budget.
	side.MemoryBytes = s.limits().cacheBytes
	s.cache.SetLimit(s.limits().cacheBytes / 4)
	s.cache.Shrink()
	defer func() { s.cache.SetLimit(s.limits().cacheBytes) }()
	err := cmp.Or(build(side), ctx.Err())
	if err == nil {
		s.containment.swapping.Lock()
		err = s.whilePaused(ctx, ErrReplaced, s.moveIn)
		s.containment.swapping.Unlock()
	}
	if err != nil {
		return errors.Join(err, s.dir.FS.RemoveAll(side.Dir))
	}
	return nil
}

// moveIn needs the store to be paused.
func (s *Store) moveIn() error {
	err := s.dir.BeginReplacing()
	if err == nil {
		err = s.swapContents()
	} else if s.dir.CancelReplacing() == nil {
		return err
	}
	if err != nil { // The old contents can no longer be served. The next start finishes the move.
		s.fatalf("replacing the data failed: %v", err)
	}
	if err := s.dir.SetFormat(s.Format()); err != nil { // It then only keeps out more binaries than it must.
		s.logFailure("write the format file", err)
	}
	if s.onCommit != nil {
		all := make([]int, s.databases)
		for db := range all {
			all[db] = db
		}
		s.onCommit(Commit{Rebound: all})
	}
	return nil
}

// swapContents needs all key locks, and no workers.
func (s *Store) swapContents() error {
	s.checkpoints.mu.Lock()
	defer s.checkpoints.mu.Unlock()
	s.role.contents.Lock()
	defer s.role.contents.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checkpoints.frozen, s.gaps, s.checkpoints.err, s.reclaimer = nil, gap.Set{}, nil, tables.Reclaimer{}
	s.role.needsHistory = true
	s.stopAnyEcho(ErrReplaced)
	s.role.reservation.Store(reservationUnknown)
	s.lastChange.Store(0)
	s.locks.ForgetWrites()
	return s.wal.Restart(func() (Position, error) {
		s.dir.IsNew = false
		for _, step := range []func() error{
			s.tables.Close,
			s.dir.FinishReplacing,
			func() error { return s.openContents(false) },
			s.loadCatalog,
		} {
			if err := step(); err != nil {
				return 0, err
			}
		}
		s.damage.MarkReplaced()
		s.updatePressure()
		return s.catalog.Position, nil
	})
}

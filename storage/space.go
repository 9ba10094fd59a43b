package storage

import (
	"cmp"
	"context"
	"time"

	"cairn/storage/format"
	"cairn/storage/space"
)

// watchSpace ends a store's start. From here on, its essential writes wait for space.
func (s *Store) watchSpace() {
	if first := s.disk.Start(); first {
		s.space.HoldBallast(s.space.Measure(), s.epochBytes())
	}
	s.workers.Repeat("keep space free", s.space.LogTooLarge, space.Interval, s.keepSpaceFree)
	var notBefore time.Time
	s.workers.Repeat("compact for space", s.space.Cramped, space.Interval, func() error { return s.compactForSpace(&notBefore) })
}

// StopWaitingForSpace makes writes fail that would wait for space, so that a shutdown cannot hang.
func (s *Store) StopWaitingForSpace() { s.disk.StopWaiting() }

// Space returns the last measurement of the data's file system.
func (s *Store) Space() Space { return s.space.State() }

// FreeBytes asks the file system now. It counts the ballast as free.
func (s *Store) FreeBytes() (bytes int64, known bool) { return s.disk.FreeBytes() }

// AdmitGrowth returns ErrLowSpace if a write that adds data must be refused.
func (s *Store) AdmitGrowth() error {
	s.space.MeasureIfDue(s.end())
	if s.Space().Low {
		return ErrLowSpace
	}
	return nil
}

// AwaitRoom returns once so many bytes of log may be added, or ctx has ended. It is
// for a replica, which can only put off its primary's writes. It may use half of the
// reserve, so as to get as far as the deletions of a primary whose disk is as full.
func (s *Store) AwaitRoom(ctx context.Context, bytes int) error {
	for {
		s.space.MeasureIfDue(s.end())
		if state := s.Space(); state.FreeBytes >= state.ReserveBytes/2 && s.space.AdmitRecord(s.wal, bytes) == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(space.Interval / 10):
		}
	}
}

func (s *Store) spaceUse() space.Use {
	use := space.Use{LogEnd: s.end(), EpochBytes: s.epochBytes()}
	s.role.contents.RLock()
	use.Tables = s.tables.Usage(s.disk.IsStalled())
	s.role.contents.RUnlock()
	use.DirtyBytes, _ = s.awaitingCheckpoint()
	_, use.LogBytes = s.wal.Extent()
	return use
}

// keepSpaceFree lets the log take at most half of the space beyond the reserve,
// whatever the backlog's setting, and gets deletions to Pebble once space is low.
func (s *Store) keepSpaceFree() error {
	state := s.space.Measure()
	if state.ReserveBytes == 0 {
		return nil
	}
	s.space.HoldBallast(state, s.epochBytes())
	_, logBytes := s.wal.Extent()
	spare := state.FreeBytes - state.ReserveBytes
	if logBytes <= spare && !state.Low {
		return nil
	}
	keep := max(0, (spare+logBytes)/4) // Less than half, so that this is not due again at once.
	trim := func() error {
		_, checkpointed := s.awaitingCheckpoint()
		return s.wal.Trim(checkpointed, keep)
	}
	defer s.space.Measure()
	s.checkpoints.mu.Lock()
	defer s.checkpoints.mu.Unlock()
	if err := trim(); err != nil { // This may be the room that the checkpoint needs.
		return err
	}
	if _, checkpointed := s.awaitingCheckpoint(); !state.Low && int64(s.end()-checkpointed) <= keep {
		return nil
	}
	return cmp.Or(s.checkpoint(), trim())
}

// compactForSpace pushes every deletion and overwrite to the bottom of the tables, where it frees space.
// It sets notBefore so that a trickle of deletions cannot keep the disk busy for good.
func (s *Store) compactForSpace(notBefore *time.Time) error {
	began := time.Now()
	if state := s.Space(); !state.IsCramped() && (!state.Low || began.Before(*notBefore)) {
		return nil
	}
	defer s.space.Measure()
	defer func() { *notBefore = time.Now().Add(min(time.Since(began), time.Minute)) }()
	everything := format.Span{Start: format.CatalogKey, End: []byte{format.TagCount}}
	return s.tables.Compact(s.workers.Context(), everything, func() bool { return !s.Space().NeedsCompaction() })
}

// reclaimInterval is how often the store looks for space that the tables could give back.
const reclaimInterval = 5 * time.Second

// reclaimSpace is the task that does so.
func (s *Store) reclaimSpace() error {
	s.mu.Lock()
	s.gaps.ForgetOld()
	due, quiet := s.reclaimer.Look(s.catalog.Position, s.dirty)
	s.mu.Unlock()
	if due {
		if err := s.Checkpoint(); err != nil {
			return err
		}
	}
	return s.reclaimer.Run(s.workers.Context(), s.tables, quiet)
}

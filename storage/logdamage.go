package storage

import (
	"cmp"
	"context"
	"errors"
	"time"

	"cairn/storage/disk"
	"cairn/storage/fault"
	"cairn/storage/wal"
)

// A running store needs none of its log once it has taken a checkpoint. So damage
// there costs no data, only a new start for the replicas and backups that were behind it.

// readerGrace is how long readers that are past the damage get to leave its segment.
const readerGrace = 2 * time.Second

// scrubLog reads the log from the disk. It notes each damaged segment, and fails only if it cannot tell.
func (s *Store) scrubLog(ctx context.Context, pace func(bytes int) error) error {
	return s.wal.Scrub(func(bytes int) error { return cmp.Or(ctx.Err(), pace(bytes)) })
}

// mendFile deals with noted damage in any file but a table. It needs no lock.
func (s *Store) mendFile(ctx context.Context, path string) error {
	if s.dir.FS.PathDir(path) == s.dir.TablesDir() {
		return s.scrubManifest()
	}
	end, listed, err := s.wal.Seal(path)
	if err != nil || !listed {
		return err
	}
	for began := time.Now(); s.wal.IsReadBefore(end) && time.Since(began) < readerGrace && ctx.Err() == nil; {
		time.Sleep(readerGrace / 200)
	}
	s.checkpoints.mu.Lock()
	defer s.checkpoints.mu.Unlock()
	if err := s.checkpoint(); err != nil {
		return err
	}
	return s.wal.Drop(path)
}

// dropLogBehind ends a start that has met damage in log which it did not need.
func (s *Store) dropLogBehind(gaps []*wal.Gap) error {
	if len(gaps) == 0 {
		return nil
	}
	for _, gap := range gaps {
		s.NoteDamage(gapError(gap))
	}
	if err := s.Checkpoint(); disk.IsDiskFull(err) {
		return nil // It has been noted, and is tried again.
	} else if err != nil {
		return err
	}
	return s.wal.Trim(s.catalog.Position, 0)
}

// gapError makes a gap in the log a DamageError, and leaves other errors as they are.
func gapError(err error) error {
	if gap, ok := errors.AsType[*wal.Gap](err); ok {
		return &fault.DamageError{Path: gap.Path, Err: gap.Cause()}
	}
	return err
}

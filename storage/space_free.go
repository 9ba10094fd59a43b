package storage

import (
	"cmp"
	"strings"
	"time"

	"cairn/storage/disk"
	"cairn/storage/format"
)

// keepSpaceFree lets the log take at most half of the space beyond the reserve,
// whatever the backlog's setting, and gets deletions to Pebble once space is low.
func (s *Store) keepSpaceFree() error {
	space := s.measureSpace()
	if space.ReserveBytes == 0 {
		return nil
	}
	s.holdBallast(space)
	_, logBytes := s.wal.Extent()
	spare := space.FreeBytes - space.ReserveBytes
	if logBytes <= spare && !space.Low {
		return nil
	}
	keep := max(0, (spare+logBytes)/4) // Less than half, so that this is not due again at once.
	trim := func() error {
		_, checkpointed := s.awaitingCheckpoint()
		return s.wal.Trim(checkpointed, keep)
	}
	defer s.measureSpace()
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	if err := trim(); err != nil { // This may be the room that the checkpoint needs.
		return err
	}
	if _, checkpointed := s.awaitingCheckpoint(); !space.Low && int64(s.end()-checkpointed) <= keep {
		return nil
	}
	return cmp.Or(s.checkpoint(), trim())
}

// holdBallast keeps about what a checkpoint takes.
func (s *Store) holdBallast(space *Space) {
	s.disk.HoldEssentialBallast(space.FreeBytes)
	if space.ReserveBytes > 0 && !space.Low && s.disk.SinceShortage() > spaceInterval {
		s.disk.HoldCheckpointBallast(min(space.tableBytes+space.dirtyBytes, s.limits().epochBytes))
	}
}

// removeCheckpointFiles frees what a failed checkpoint wrote. The next start removes what it cannot.
func (s *Store) removeCheckpointFiles() {
	names, _ := s.dir.FS.List(s.ScratchDir())
	for _, name := range names {
		if strings.HasPrefix(name, "checkpoint-") {
			_ = s.dir.FS.Remove(s.dir.FS.PathJoin(s.ScratchDir(), name))
		}
	}
}

// checkpointInReplay keeps a start within the budget, unless the disk is too full for that.
func (s *Store) checkpointInReplay() error {
	if !s.overfull.Load() || disk.IsDiskFull(s.checkpointErr) {
		return nil
	}
	if err := s.Checkpoint(); !disk.IsDiskFull(err) {
		return err
	}
	return nil
}

// compactForSpace pushes every deletion and overwrite to the bottom of the tables, where it frees space.
func (s *Store) compactForSpace() error {
	began := time.Now()
	if space := s.Space(); !space.cramped && (!space.Low || began.Before(s.space.compactAfter)) {
		return nil
	}
	defer s.measureSpace()
	// A trickle of deletions must not keep the disk busy for good.
	defer func() { s.space.compactAfter = time.Now().Add(min(time.Since(began), time.Minute)) }()
	return s.tables.compact(s.closing, format.Span{Start: []byte{0}, End: []byte{format.TagCount}}, func() bool {
		space := s.Space()
		return !space.Low && !space.cramped
	})
}

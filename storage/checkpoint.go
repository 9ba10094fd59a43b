package storage

import (
	"fmt"
	"slices"
	"time"

	"cairn/storage/cache"
	"cairn/storage/format"
)

const (
	// maxUnwrittenLogBytes bounds the log's buffer.
	maxUnwrittenLogBytes = 4 << 20
	retryInterval        = time.Second
)

// frozenEpoch is an epoch on its way to Pebble.
type frozenEpoch struct {
	*cache.Epoch
	end     Position
	catalog []byte
}

// Checkpoint moves everything committed so far to Pebble, and trims the log.
func (s *Store) Checkpoint() error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	return s.checkpoint()
}

func (s *Store) checkpoint() error {
	if s.frozen != nil { // An earlier attempt failed.
		if err := s.writeBack(); err != nil {
			return err
		}
	}
	if !s.freeze() {
		return nil
	}
	return s.writeBack()
}

// freeze starts a new epoch, unless the current one is empty.
func (s *Store) freeze() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.catalog.Position == s.dirty.Start && !s.dirty.Unlogged {
		return false
	}
	s.catalog.NextID = s.nextID.Load()
	s.epochFirstID.Store(s.catalog.NextID)
	s.frozen = &frozenEpoch{s.dirty, s.catalog.Position, s.catalog.Encode()}
	s.dirty = s.dirty.Next(s.catalog.Position)
	s.updatePressure()
	return true
}

func (s *Store) writeBack() error {
	frozen := s.frozen
	err := s.ingest(frozen)

	s.mu.Lock()
	s.checkpointErr = err
	if err == nil {
		s.frozen = nil
		s.checkpoints++
		s.cache.MarkClean(frozen.Epoch)
	}
	s.roomMade.Broadcast()
	s.mu.Unlock()
	if err != nil {
		s.removeCheckpointFiles()
		return err
	}
	s.lendCache()
	s.cache.Shrink()
	if s.wal == nil {
		return nil
	}
	return s.wal.Trim(frozen.end, s.backlogBytes.Load())
}

func (s *Store) ingest(frozen *frozenEpoch) error {
	// The log goes first: Pebble must never hold a write that a crash could take from it.
	if s.wal != nil {
		if err := s.wal.Sync(frozen.end); err != nil {
			return err
		}
	}
	if err := s.saveLosses(); err != nil {
		return err
	}
	drops, lost := format.NewSpanSet(frozen.Drops), s.losses.load()
	records := []*cache.Record{cache.NewRecord(format.CatalogKey, frozen.catalog, true)}
	for tag := range format.TagCount {
		list, sorted := frozen.Records(tag), len(records)
		records = slices.Grow(records, len(list))
		for _, r := range list {
			if (r.Exists() || r.ShadowsTables() || lost.cover(r.Key())) && !drops.Contains(r.Key()) {
				records = append(records, r)
			}
		}
		cache.Sort(records[sorted:])
	}
	s.noteStale(frozen.Epoch, records, drops)
	if err := s.tables.ingest(lost.withMarks(records), drops); err != nil {
		return fmt.Errorf("write a checkpoint: %w", err)
	}
	return nil
}

// updatePressure asks for a checkpoint once the epoch is full, and holds writers
// back once it is overfull. It needs s.mu.
func (s *Store) updatePressure() {
	limits := s.limits()
	logBytes := int64(s.catalog.Position - s.dirty.Start)
	weight := s.dirty.Bytes + s.dirty.LargeBytes // Writing a large record to a table takes copies of it.
	full := weight > limits.epochBytes || logBytes > limits.epochLogBytes
	overfull := weight > limits.epochBytes*3/2 || logBytes > limits.epochLogBytes*3/2
	if full != s.full {
		s.full = full
		if full {
			s.checkpointer.wake()
		}
	}
	if overfull != s.overfull.Load() {
		s.overfull.Store(overfull)
		s.roomMade.Broadcast()
	}
}

// admitWrite waits until the log and the cache have room.
func (s *Store) admitWrite() error {
	if end := s.end(); end > 0 && end > s.wal.Written()+Position(min(maxUnwrittenLogBytes, s.limits().segmentBytes/8)) {
		if err := s.wal.Write(end); err != nil {
			return err
		}
	}
	if !s.overfull.Load() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.overfull.Load() {
		if s.checkpointErr != nil {
			return s.checkpointErr
		}
		if s.closing.Err() != nil {
			return s.whyStopped()
		}
		s.roomMade.Wait()
	}
	return nil
}

// whyStopped tells a pause of the workers, after which a writer can try again, from their end.
func (s *Store) whyStopped() error {
	if pause := s.role.snapshots.check(); pause != nil {
		return fmt.Errorf("%w for a moment: %w", ErrClosed, pause)
	}
	return ErrClosed
}

// checkpointIfDue is the checkpointer's task.
func (s *Store) checkpointIfDue() error {
	s.mu.Lock()
	due := s.full || s.checkpointErr != nil
	s.mu.Unlock()
	if !due {
		return nil
	}
	for s.tables.behind() {
		select {
		case <-s.closing.Done():
			return nil
		case <-time.After(10 * time.Millisecond):
		}
	}
	return s.Checkpoint()
}

// epochs returns those not yet in Pebble, newest first. It needs s.mu.
func (s *Store) epochs() []*cache.Epoch {
	if s.frozen != nil {
		return []*cache.Epoch{s.dirty, s.frozen.Epoch}
	}
	return []*cache.Epoch{s.dirty}
}

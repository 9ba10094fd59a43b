package storage

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cairn/storage/cache"
	"cairn/storage/format"
	"cairn/storage/worker"
)

const (
	// maxUnwrittenLogBytes bounds the log's buffer.
	maxUnwrittenLogBytes = 4 << 20
	retryInterval        = time.Second
)

// checkpoints is the state of the checkpoints that move dirty records to the tables.
type checkpoints struct {
	mu       sync.Mutex    // Held for taking one, or to keep the next from beginning.
	due      worker.Signal // Wakes the task that takes them.
	overfull atomic.Bool   // Writers must wait for one.
	nextID   atomic.Uint64 // What Store.nextID was at the last.
	// beyondMemory says that the cache has had to evict, and that dirty records called for the last checkpoint.
	beyondMemory atomic.Bool
	// indexLoan is what the tables' indexes and filters take of the cache's share.
	indexLoan atomic.Int64

	// Store.mu guards the rest.
	frozen   *frozenEpoch // Changed only with mu held as well.
	full     bool         // The current epoch calls for one.
	count    int64
	err      error     // Of the last attempt.
	roomMade sync.Cond // Writers wait on it while overfull is set.
}

// frozenEpoch is an epoch on its way to Pebble.
type frozenEpoch struct {
	*cache.Epoch
	end     Position
	catalog []byte
}

// Checkpoint moves everything committed so far to Pebble, and trims the log.
func (s *Store) Checkpoint() error {
	s.checkpoints.mu.Lock()
	defer s.checkpoints.mu.Unlock()
	return s.checkpoint()
}

// EmptyCache is Checkpoint, after which the cache forgets all that has not changed since.
func (s *Store) EmptyCache() error {
	s.checkpoints.mu.Lock()
	defer s.checkpoints.mu.Unlock()
	if err := s.checkpoint(); err != nil {
		return err
	}
	s.cache.SetLimit(0)
	s.cache.Shrink()
	s.cache.SetLimit(s.limits().cacheBytes)
	s.cache.Shrink() // It tells the shards that they have room again.
	return nil
}

func (s *Store) checkpoint() error { return s.checkpointWith(nil) }

// checkpointWith calls atMoment, if that is set, between the last commit that the checkpoint has and the next.
func (s *Store) checkpointWith(atMoment func()) error {
	if s.checkpoints.frozen != nil { // An earlier attempt failed.
		if err := s.writeBack(); err != nil {
			return err
		}
	}
	if !s.freeze(atMoment) {
		return nil
	}
	return s.writeBack()
}

// freeze starts a new epoch, unless the current one is empty.
func (s *Store) freeze(atMoment func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if atMoment != nil {
		atMoment()
	}
	if s.catalog.Position == s.dirty.Start && !s.dirty.Unlogged {
		return false
	}
	s.catalog.NextID = s.nextID.Load()
	s.checkpoints.nextID.Store(s.catalog.NextID)
	s.checkpoints.beyondMemory.Store(s.dirty.Bytes > s.limits().epochBytes && s.cache.HasEvicted())
	s.checkpoints.frozen = &frozenEpoch{s.dirty, s.catalog.Position, s.catalog.Encode()}
	s.dirty = s.dirty.Next(s.catalog.Position)
	s.updatePressure()
	return true
}

func (s *Store) writeBack() error {
	frozen := s.checkpoints.frozen
	err := s.ingest(frozen)

	s.mu.Lock()
	s.checkpoints.err = err
	if err == nil {
		s.checkpoints.frozen = nil
		s.checkpoints.count++
		s.cache.MarkClean(frozen.Epoch)
		s.updatePressure()
	}
	s.checkpoints.roomMade.Broadcast()
	s.mu.Unlock()
	if err != nil {
		s.tables.RemoveFailedIngest()
		return err
	}
	s.lendCache()
	s.cache.Shrink()
	if s.wal == nil {
		return nil
	}
	return s.wal.Trim(frozen.end, s.settings.backlogBytes.Load())
}

func (s *Store) ingest(frozen *frozenEpoch) error {
	// The log goes first: Pebble must never hold a write that a crash could take from it.
	if s.wal != nil {
		if err := s.wal.Sync(frozen.end); err != nil {
			return err
		}
	}
	if err := s.losses.Save(&s.dir); err != nil {
		return err
	}
	drops, lost := format.NewSpanSet(frozen.Drops), s.losses.Load()
	records := []*cache.Record{cache.NewRecord(format.CatalogKey, frozen.catalog, true)}
	for tag := range format.TagCount {
		list, sorted := frozen.Records(tag), len(records)
		records = slices.Grow(records, len(list))
		for _, r := range list {
			// A lost root leaves its hint in the tables, unknown to the key's next writer.
			mayShadow := r.ShadowsTables() || lost.Cover(r.Key()) || tag == format.TagHint && len(lost) > 0
			if (r.Exists() || mayShadow) && !drops.Contains(r.Key()) {
				records = append(records, r)
			}
		}
		cache.Sort(records[sorted:])
	}
	s.reclaimer.NoteCheckpoint(s.tables, frozen.Epoch, records, drops)
	if err := s.tables.Ingest(lost.WithMarks(records, &frozen.Members), &frozen.Members, drops); err != nil {
		return fmt.Errorf("write a checkpoint: %w", err)
	}
	return nil
}

// epochBytes is the size of the dirty records that calls for a checkpoint. Beyond memory it is most of
// the cache, since larger checkpoints are merged less often.
func (s *Store) epochBytes() int64 {
	limits := s.limits()
	if !s.checkpoints.beyondMemory.Load() {
		return limits.epochBytes
	}
	return max(limits.epochBytes, min((limits.cacheBytes-s.checkpoints.indexLoan.Load())*3/4, maxEpochBytes))
}

// updatePressure asks for a checkpoint once the epoch is full, and holds writers
// back once it is overfull. It needs s.mu.
func (s *Store) updatePressure() {
	limits := s.limits()
	logBytes := int64(s.catalog.Position - s.dirty.Start)
	weight := s.dirty.Bytes + s.dirty.LargeBytes // Writing a large record to a table takes copies of it.
	fullAt := s.epochBytes()
	full := weight > fullAt || logBytes > limits.epochLogBytes
	overfull := weight > fullAt*3/2 || logBytes > limits.epochLogBytes*3/2
	if fullAt > limits.epochBytes { // Two such epochs do not fit in the cache.
		if frozen := s.checkpoints.frozen; frozen != nil {
			weight += frozen.Bytes
		}
		overfull = overfull || weight > max(fullAt*4/3, limits.cacheBytes-s.checkpoints.indexLoan.Load())
	}
	if full != s.checkpoints.full {
		s.checkpoints.full = full
		if full {
			s.checkpoints.due.Wake()
		}
	}
	if overfull != s.checkpoints.overfull.Load() {
		s.checkpoints.overfull.Store(overfull)
		s.checkpoints.roomMade.Broadcast()
	}
}

// admitWrite waits until the log and the cache have room.
func (s *Store) admitWrite() error {
	if end := s.end(); end > 0 && end > s.wal.Written()+Position(min(maxUnwrittenLogBytes, s.limits().segmentBytes/8)) {
		if err := s.wal.Write(end); err != nil {
			return err
		}
	}
	if !s.checkpoints.overfull.Load() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.checkpoints.overfull.Load() {
		if s.checkpoints.err != nil {
			return s.checkpoints.err
		}
		if s.workers.Context().Err() != nil {
			return s.whyStopped()
		}
		s.checkpoints.roomMade.Wait()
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
	err := s.tables.MergeIfWide(s.workers.Context(), s.limits().mergeBytes)
	if err != nil && s.workers.Context().Err() == nil { // Writers may be waiting for the checkpoint, so it goes ahead.
		s.logFailure("merge", err)
	}
	loan := s.tables.IndexBytes() - s.limits().indexBytes
	s.checkpoints.indexLoan.Store(max(0, min(loan, s.limits().cacheBytes/2))) // The budget may have shrunk since the tables were opened.
	s.mu.Lock()
	due := s.checkpoints.full || s.checkpoints.err != nil
	s.mu.Unlock()
	s.lendCache()
	if !due {
		return nil
	}
	for s.tables.IsBehind() {
		select {
		case <-s.workers.Context().Done():
			return nil
		case <-time.After(10 * time.Millisecond):
		}
	}
	return s.Checkpoint()
}

// epochs returns those not yet in Pebble, newest first. It needs s.mu.
func (s *Store) epochs() []*cache.Epoch {
	if s.checkpoints.frozen != nil {
		return []*cache.Epoch{s.dirty, s.checkpoints.frozen.Epoch}
	}
	return []*cache.Epoch{s.dirty}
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

package storage

import (
	"bytes"
	"cmp"
	"sync"
	"time"
)

const (
	reclaimInterval = 5 * time.Second
	// minReclaimBytes is less than is worth a compaction.
	minReclaimBytes = 1 << 20
)

// reclaimer gets space back that Pebble would keep. Pebble compacts as data is
// written, so it may never reach what a last burst deleted or overwrote.
type reclaimer struct {
	mu sync.Mutex
	// stale covers, for each tag, the keys replaced or deleted since it was compacted.
	stale [tagCount]span
	// staleBytes estimates the space that they hold.
	staleBytes int64
	lastEnd    Position // Of the log, at the last look.
}

// noteStale records what a checkpoint is about to make obsolete.
func (s *Store) noteStale(records []*record, drops spanSet) {
	var stale [tagCount]span
	var staleBytes int64
	var deletions [tagCount]int64
	for _, r := range records {
		if key := r.key(); r.shadowsTables() {
			if stale[key[0]].start == nil {
				stale[key[0]].start = key
			}
			stale[key[0]].end = key
			if staleBytes += int64(len(key) + len(r.value())); !r.exists() {
				deletions[key[0]]++
			}
		}
	}
	// A deletion does not say how much it frees, so take the mean.
	staleBytes += deletions[tagPage]*nodeBytes + deletions[tagRoot]*s.meanRootBytes(deletions[tagRoot])
	for i, keys := range drops {
		const sampled = 64
		if stride := max(1, len(drops)/sampled); i%stride == 0 {
			staleBytes += s.tables.diskBytes(keys) * int64(stride)
		}
		stale[keys.start[0]] = stale[keys.start[0]].union(keys)
	}

	r := &s.reclaimer
	r.mu.Lock()
	defer r.mu.Unlock()
	r.staleBytes += staleBytes
	for tag, keys := range stale {
		if keys.start != nil {
			r.stale[tag] = r.stale[tag].union(span{bytes.Clone(keys.start), keyAfter(keys.end)})
		}
	}
}

func (s *Store) meanRootBytes(deleted int64) int64 {
	if deleted == 0 {
		return 0
	}
	keys := deleted
	s.mu.Lock()
	for _, space := range s.catalog.spaces {
		keys += space.Keys
	}
	s.mu.Unlock()
	return s.tables.diskBytes(tagSpan(tagRoot)) / keys
}

// reclaimSpace is the reclaimer's task. It leaves a busy store to Pebble's own
// compactions, apart from handing over dropped ranges.
func (s *Store) reclaimSpace() error {
	r := &s.reclaimer
	s.mu.Lock()
	s.forgetOldGaps()
	end, dirty := s.catalog.position, s.dirty
	quiet := end-r.lastEnd < minReclaimBytes
	due := len(dirty.drops) > 0 || quiet && (dirty.bytes > minReclaimBytes || dirty.deletions*ChunkBytes > minReclaimBytes)
	s.mu.Unlock()
	r.lastEnd = end
	if due {
		if err := s.Checkpoint(); err != nil {
			return err
		}
	}
	if !quiet {
		return nil
	}
	for _, keys := range r.takeIfWorthwhile(s.tables) {
		if err := s.tables.db.Compact(s.closing, keys.start, keys.end, false); err != nil {
			return cmp.Or(s.closing.Err(), err)
		}
	}
	return nil
}

// takeIfWorthwhile returns the stale spans if a tenth of their space is to be gained.
func (r *reclaimer) takeIfWorthwhile(t *tables) []span {
	r.mu.Lock()
	defer r.mu.Unlock()
	var spans []span
	var spanBytes int64
	for _, keys := range r.stale {
		if keys.start != nil {
			spans, spanBytes = append(spans, keys), spanBytes+t.diskBytes(keys)
		}
	}
	if r.staleBytes < max(minReclaimBytes, spanBytes/10) {
		return nil
	}
	r.stale, r.staleBytes = [tagCount]span{}, 0
	return spans
}

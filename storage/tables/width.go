package tables

import (
	"context"
	"sync"

	"cairn/storage/cache"
)

// mergeWidth estimates the memory that it takes to merge or scan the unmerged checkpoints. Pebble
// holds a block of each at once, whatever its cache's size, and a block holds a record whole.
type mergeWidth struct {
	mu sync.Mutex
	// These are the sum and the greatest of each checkpoint's largest record. They
	// may include checkpoints that Pebble has merged by itself.
	sumBytes, maxBytes int64
}

func (w *mergeWidth) noteCheckpoint(records []*cache.Record) {
	var largest int64
	for _, r := range records {
		largest = max(largest, int64(r.StoredBytes()))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sumBytes, w.maxBytes = w.sumBytes+largest, max(w.maxBytes, largest)
}

// resetIfAbove reports whether the checkpoints that overlap pass the limit, and then starts anew.
// The largest record is left out, since no merge can do without it.
func (w *mergeWidth) resetIfAbove(limitBytes int64, depth func() int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sumBytes-w.maxBytes > limitBytes { // Asking Pebble costs more, and an idle store should rest.
		w.sumBytes = min(w.sumBytes, depth()*w.maxBytes)
	}
	if w.sumBytes-w.maxBytes <= limitBytes {
		return false
	}
	w.sumBytes, w.maxBytes = 0, 0
	return true
}

// MergeIfWide merges the checkpoints once a block of each takes more than limitBytes, which only
// large records bring about. The next checkpoint should wait for it, or the next merge is wider.
func (t *Tables) MergeIfWide(ctx context.Context, limitBytes int64) error {
	if !t.width.resetIfAbove(limitBytes, t.depth) {
		return nil
	}
	return t.mergeCheckpoints(ctx)
}

// depth is how many unmerged checkpoints overlap.
func (t *Tables) depth() int64 { return int64(t.db.Metrics().Levels[0].Sublevels) }

// Package watch keeps the keys that clients WATCH, and tells them of writes.
package watch

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/storage"
	"cairn/types/event"
	"cairn/types/kinds"
)

const (
	shardCount = 64
	// keptWatches is the longest list of watches that a client keeps for its next ones.
	keptWatches = 8
)

var hashSeed = maphash.MakeSeed()

// Table is a server's watches. A watch is added, touched and checked only under
// its key's lock, so no write can slip between those. The zero value is ready for use.
type Table struct {
	watchers atomic.Int64
	shards   [shardCount]shard
}

type shard struct {
	_      [48]byte // One shard to a cache line.
	mu     sync.Mutex
	byHash map[uint64]*watch // The first of a list.
}

// Watcher is one client's watches.
type Watcher struct {
	watches   []*watch
	nameBytes int64
	changed   atomic.Bool
}

type watch struct {
	watcher *Watcher
	db      int
	name    string
	hash    uint64
	existed bool
	rebound atomic.Bool // Its database was flushed or swapped.

	previous, next *watch // Among those with its hash. They need the shard's lock.
}

func (w *watch) isOf(db int, name []byte) bool { return w.db == db && w.name == string(name) }

func hashOf(db int, name []byte) uint64 { return maphash.Bytes(hashSeed, name) + uint64(db) }

// lock returns the shard of a hash, which the caller must unlock.
func (t *Table) lock(hash uint64) *shard {
	s := &t.shards[hash%shardCount]
	s.mu.Lock()
	return s
}

// Sizes counts the clients that watch, and the keys that they watch.
func (t *Table) Sizes() (watchers, keys int64) {
	for i := range uint64(shardCount) {
		s := t.lock(i)
		keys += int64(len(s.byHash))
		s.mu.Unlock()
	}
	return t.watchers.Load(), keys
}

// Add needs the key's lock.
func (t *Table) Add(w *Watcher, db int, name []byte, exists bool) {
	added := &watch{watcher: w, db: db, name: string(name), hash: hashOf(db, name), existed: exists}
	s := t.lock(added.hash)
	defer s.mu.Unlock()
	first := s.byHash[added.hash]
	if w.isAmong(first, db, name) {
		return
	}
	if s.byHash == nil {
		s.byHash = map[uint64]*watch{}
	}
	if first != nil {
		added.next, first.previous = first, added
	}
	if len(w.watches) == 0 {
		t.watchers.Add(1)
	}
	s.byHash[added.hash], w.watches = added, append(w.watches, added)
	w.nameBytes += int64(len(name))
}

// isAmong reports whether the client watches a key, given the first of that key's list.
// Such a watch is in the client's list too, so the search ends with the shorter one.
func (w *Watcher) isAmong(listed *watch, db int, name []byte) bool {
	for _, own := range w.watches {
		if listed == nil {
			break
		}
		if own.isOf(db, name) || listed.watcher == w && listed.isOf(db, name) {
			return true
		}
		listed = listed.next
	}
	return false
}

// Forget ends all of a client's watches.
func (t *Table) Forget(w *Watcher) {
	if len(w.watches) == 0 {
		return
	}
	for _, watch := range w.watches {
		t.remove(watch)
	}
	t.watchers.Add(-1)
	clear(w.watches)
	if w.watches, w.nameBytes = w.watches[:0], 0; cap(w.watches) > keptWatches {
		w.watches = nil
	}
	w.changed.Store(false)
}

func (t *Table) remove(w *watch) {
	s := t.lock(w.hash)
	defer s.mu.Unlock()
	if w.next != nil {
		w.next.previous = w.previous
	}
	switch {
	case w.previous != nil:
		w.previous.next = w.next
	case w.next != nil:
		s.byHash[w.hash] = w.next
	default:
		delete(s.byHash, w.hash)
	}
}

// Touch follows a commit, whose keys are locked.
func (t *Table) Touch(commit storage.Commit) {
	if t.watchers.Load() == 0 {
		return
	}
	for _, e := range commit.Events {
		if kind := kinds.OfEvent(e); !kind.Is(event.Unwatched) {
			t.touchKey(e.DB, e.Key(), kind.Is(event.KeyExpiry))
		}
	}
	if len(commit.Rebound) > 0 {
		t.touchDatabases(commit.Rebound)
	}
}

func (t *Table) touchKey(db int, name []byte, expired bool) {
	hash := hashOf(db, name)
	s := t.lock(hash)
	defer s.mu.Unlock()
	for w := s.byHash[hash]; w != nil; w = w.next {
		// A key that had expired before it was watched was missing already.
		if w.isOf(db, name) && (w.existed || !expired) {
			w.watcher.changed.Store(true)
		}
	}
}

func (t *Table) touchDatabases(rebound []int) {
	for i := range uint64(shardCount) {
		s := t.lock(i)
		for _, first := range s.byHash {
			for w := first; w != nil; w = w.next {
				if slices.Contains(rebound, w.db) {
					w.rebound.Store(true)
				}
			}
		}
		s.mu.Unlock()
	}
}

// Size counts the watched keys, and the bytes of their names.
func (w *Watcher) Size() (keys int, nameBytes int64) { return len(w.watches), w.nameBytes }

// Touched reports whether a write is known to have changed a watched key. Any goroutine may ask.
func (w *Watcher) Touched() bool { return w.changed.Load() }

// AppendKeys appends the names of the watched keys.
func (w *Watcher) AppendKeys(keys [][]byte) [][]byte {
	for _, watch := range w.watches {
		keys = append(keys, []byte(watch.name))
	}
	return keys
}

// SawChange also counts expiry and flushes. It needs a transaction that has declared the watched keys.
func (w *Watcher) SawChange(tx *storage.Tx) bool {
	return w.Touched() || slices.ContainsFunc(w.watches, func(watch *watch) bool {
		exists := tx.KeyIn(watch.db, []byte(watch.name)).Exists()
		return exists != watch.existed || exists && watch.rebound.Load()
	})
}

// Package watch keeps the keys that clients WATCH, and tells them of writes.
package watch

import (
	"slices"
	"sync"
	"sync/atomic"

	"cairn/storage"
	"cairn/types/event"
	"cairn/types/kinds"
)

// Table is a server's watches. A watch is added, touched and checked only under
// its key's lock, so no write can slip between those. The zero value is ready for use.
type Table struct {
	watchers atomic.Int64
	mu       sync.Mutex
	byKey    map[dbKey]map[*Watcher]*watch
}

type dbKey struct {
	db   int
	name string
}

// Watcher is one client's watches.
type Watcher struct {
	watches   []*watch
	nameBytes int64
	changed   atomic.Bool
}

type watch struct {
	key     dbKey
	existed bool
	rebound atomic.Bool // Its database was flushed or swapped.
}

// Sizes counts the clients that watch, and the keys that they watch.
func (t *Table) Sizes() (watchers, keys int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.watchers.Load(), int64(len(t.byKey))
}

// Add needs the key's lock.
func (t *Table) Add(w *Watcher, db int, name []byte, exists bool) {
	key := dbKey{db, string(name)}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byKey == nil {
		t.byKey = map[dbKey]map[*Watcher]*watch{}
	}
	if t.byKey[key] == nil {
		t.byKey[key] = map[*Watcher]*watch{}
	} else if t.byKey[key][w] != nil {
		return
	}
	if len(w.watches) == 0 {
		t.watchers.Add(1)
	}
	added := &watch{key: key, existed: exists}
	t.byKey[key][w], w.watches = added, append(w.watches, added)
	w.nameBytes += int64(len(name))
}

// Forget ends all of a client's watches.
func (t *Table) Forget(w *Watcher) {
	if len(w.watches) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, watch := range w.watches {
		delete(t.byKey[watch.key], w)
		if len(t.byKey[watch.key]) == 0 {
			delete(t.byKey, watch.key)
		}
	}
	t.watchers.Add(-1)
	w.watches, w.nameBytes = nil, 0
	w.changed.Store(false)
}

// Touch follows a commit, whose keys are locked.
func (t *Table) Touch(commit storage.Commit) {
	if t.watchers.Load() == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range commit.Events {
		kind := kinds.OfEvent(e)
		if kind.Is(event.Unwatched) {
			continue
		}
		for w, watch := range t.byKey[dbKey{e.DB, string(e.Key())}] {
			// A key that had expired before it was watched was missing already.
			if watch.existed || !kind.Is(event.KeyExpiry) {
				w.changed.Store(true)
			}
		}
	}
	if len(commit.Rebound) == 0 {
		return
	}
	for key, watches := range t.byKey {
		if slices.Contains(commit.Rebound, key.db) {
			for _, watch := range watches {
				watch.rebound.Store(true)
			}
		}
	}
}

// Size counts the watched keys, and the bytes of their names.
func (w *Watcher) Size() (keys int, nameBytes int64) { return len(w.watches), w.nameBytes }

// Touched reports whether a write is known to have changed a watched key. Any goroutine may ask.
func (w *Watcher) Touched() bool { return w.changed.Load() }

// AppendKeys appends the names of the watched keys.
func (w *Watcher) AppendKeys(keys [][]byte) [][]byte {
	for _, watch := range w.watches {
		keys = append(keys, []byte(watch.key.name))
	}
	return keys
}

// SawChange also counts expiry and flushes. It needs a transaction that has declared the watched keys.
func (w *Watcher) SawChange(tx *storage.Tx) bool {
	return w.Touched() || slices.ContainsFunc(w.watches, func(watch *watch) bool {
		exists := tx.KeyIn(watch.key.db, []byte(watch.key.name)).Exists()
		return exists != watch.existed || exists && watch.rebound.Load()
	})
}

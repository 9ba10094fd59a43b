package server

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"cairn/storage"
	"cairn/types"
)

func init() {
	addInfo("Clients", func(r *infoReport) {
		t := &r.server.watches
		t.mu.Lock()
		defer t.mu.Unlock()
		r.number("watching_clients", t.watchers.Load())
		r.number("total_watched_keys", int64(len(t.byKey)))
	})
}

// dbKey names a key of any database.
type dbKey struct {
	db   int
	name string
}

// watchTable tells watchers of writes. A watch is added, touched and checked
// only under its key's lock, so no write can slip between those.
type watchTable struct {
	watchers atomic.Int64
	mu       sync.Mutex
	byKey    map[dbKey]map[*watcher]*watch
}

// watcher is one client's watches.
type watcher struct {
	watches   []*watch
	nameBytes int64
	changed   atomic.Bool
}

type watch struct {
	key     dbKey
	existed bool
	rebound atomic.Bool // Its database was flushed or swapped.
}

func (t *watchTable) add(w *watcher, key dbKey, exists bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byKey == nil {
		t.byKey = map[dbKey]map[*watcher]*watch{}
	}
	if t.byKey[key] == nil {
		t.byKey[key] = map[*watcher]*watch{}
	} else if t.byKey[key][w] != nil {
		return
	}
	if len(w.watches) == 0 {
		t.watchers.Add(1)
	}
	added := &watch{key: key, existed: exists}
	t.byKey[key][w], w.watches = added, append(w.watches, added)
	w.nameBytes += int64(len(key.name))
}

func (t *watchTable) forget(w *watcher) {
	if len(w.watches) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, watch := range w.watches {
		if delete(t.byKey[watch.key], w); len(t.byKey[watch.key]) == 0 {
			delete(t.byKey, watch.key)
		}
	}
	t.watchers.Add(-1)
	w.watches, w.nameBytes = nil, 0
	w.changed.Store(false)
}

func (t *watchTable) touch(commit storage.Commit) {
	if t.watchers.Load() == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, event := range commit.Events {
		// As in Redis, a stream's groups and last ID are not part of what is watched.
		if types.IsQuiet(event.Name) || strings.HasPrefix(event.Name, "xgroup-") || event.Name == "xsetid" {
			continue
		}
		for w, watch := range t.byKey[dbKey{event.DB, string(event.Key())}] {
			// A key that had expired before it was watched was missing already.
			if watch.existed || event.Name != "expired" {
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

func (w *watcher) appendKeys(keys [][]byte) [][]byte {
	for _, watch := range w.watches {
		keys = append(keys, []byte(watch.key.name))
	}
	return keys
}

// sawChange needs a transaction that has declared the watched keys.
func (w *watcher) sawChange(tx *storage.Tx) bool {
	return w.changed.Load() || slices.ContainsFunc(w.watches, func(watch *watch) bool {
		exists := tx.KeyIn(watch.key.db, []byte(watch.key.name)).Exists()
		return exists != watch.existed || exists && watch.rebound.Load()
	})
}

// Package tracking tells clients when keys that they may have cached change.
package tracking

import (
	"bytes"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"cairn/storage"
	"cairn/types/event"
	"cairn/types/kinds"
)

// What the table counts as the memory of a key, besides its name, and of one reader of it.
const (
	trackedKeyBytes    = 96
	trackedReaderBytes = 16
)

// Table is a server's tracked keys. A key
// is added and invalidated only under its own lock, so no write slips between a
// read and its tracking. As in Redis, a name stands for its key in every database.
type Table struct {
	// Find returns the client with an id, or nil. It must be set before use.
	Find func(id int64) Receiver

	clientCount atomic.Int64
	inUse       atomic.Bool // There is a client or a key.

	mu                sync.Mutex
	trackers          map[int64]*Tracker
	readers           map[string][]int64 // Sorted ids. Those of clients that left stay until the key goes.
	items             int
	bytes             int64
	maxKeys, maxBytes int64
	prefixes          []trackedPrefix // Sorted.
}

type trackedPrefix struct {
	prefix   []byte
	trackers []*Tracker
}

// Clients counts those that track.
func (t *Table) Clients() int64 { return t.clientCount.Load() }

// Sizes are for INFO.
func (t *Table) Sizes() (keys, items, prefixes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.readers), t.items, len(t.prefixes)
}

// SetLimits invalidates keys until the table is within them. A maxKeys of 0 is none.
func (t *Table) SetLimits(maxKeys, maxBytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.maxKeys, t.maxBytes = maxKeys, maxBytes
	t.evict()
}

// Enable turns tracking on, or changes its options. Their prefixes include the earlier ones.
func (t *Table) Enable(tracker *Tracker, id int64, receiver Receiver, options *Options) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tracker.id, tracker.receiver = id, receiver
	if t.trackers == nil {
		t.trackers = map[int64]*Tracker{}
	}
	t.trackers[tracker.id] = tracker
	tracker.options.Store(options)
	tracker.redirectBroken.Store(false)
	for _, prefix := range options.Prefixes {
		at, found := slices.BinarySearchFunc(t.prefixes, []byte(prefix), func(p trackedPrefix, b []byte) int { return bytes.Compare(p.prefix, b) })
		if !found {
			t.prefixes = slices.Insert(t.prefixes, at, trackedPrefix{prefix: []byte(prefix)})
		}
		if p := &t.prefixes[at]; !slices.Contains(p.trackers, tracker) {
			p.trackers = append(p.trackers, tracker)
		}
	}
	t.noteUse()
}

// Disable turns tracking off.
func (t *Table) Disable(tracker *Tracker) {
	options := tracker.options.Load()
	if options == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.trackers, tracker.id)
	tracker.options.Store(nil)
	tracker.cachingGiven.Store(false)
	if options.Broadcast {
		for i := range t.prefixes {
			t.prefixes[i].trackers = slices.DeleteFunc(t.prefixes[i].trackers, func(other *Tracker) bool { return other == tracker })
		}
		t.prefixes = slices.DeleteFunc(t.prefixes, func(p trackedPrefix) bool { return len(p.trackers) == 0 })
	}
	t.noteUse()
}

// remember notes that a client has read keys, which are locked.
func (t *Table) remember(id int64, keys [][]byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range keys {
		t.add(id, key)
	}
}

// Invalidate follows a commit, whose keys are locked.
func (t *Table) Invalidate(commit storage.Commit) {
	if !t.inUse.Load() || len(commit.Events)+len(commit.Rebound) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var reads []lateRead
	if origin := t.trackers[commit.Origin]; origin != nil && len(origin.lateReads) > 0 {
		reads, origin.lateReads = origin.lateReads, nil
	}
	for i, e := range commit.Events {
		t.forget(e.Key(), authorOf(e, commit), commit.Position)
		for ; len(reads) > 0 && reads[0].eventsBefore <= i+1; reads = reads[1:] {
			t.add(commit.Origin, reads[0].key)
		}
	}
	t.broadcast(commit)
	if len(commit.Rebound) > 0 {
		for _, tracker := range t.trackers {
			t.send(tracker, nil, commit.Position)
		}
		t.readers, t.items, t.bytes = nil, 0, 0
	}
	t.noteUse()
}

// authorOf is the client that NOLOOP spares, or 0. Expiry is nobody's doing.
func authorOf(e storage.Event, commit storage.Commit) int64 {
	if kinds.OfEvent(e).Is(event.KeyExpiry | event.PartExpiry) {
		return 0
	}
	return commit.Origin
}

// The methods below need t.mu.

func (t *Table) noteUse() {
	t.clientCount.Store(int64(len(t.trackers)))
	t.inUse.Store(len(t.trackers)+len(t.readers) > 0)
}

func (t *Table) add(id int64, key []byte) {
	ids := t.readers[string(key)]
	at, found := slices.BinarySearch(ids, id)
	if found {
		return
	}
	if t.readers == nil {
		t.readers = map[string][]int64{}
	}
	if ids == nil {
		t.bytes += int64(len(key)) + trackedKeyBytes
	}
	t.readers[string(key)] = slices.Insert(ids, at, id)
	t.items, t.bytes = t.items+1, t.bytes+trackedReaderBytes
	t.evict()
}

// evict invalidates keys at random until the table is within its limits.
func (t *Table) evict() {
	fits := func() bool { return t.bytes <= t.maxBytes && (t.maxKeys == 0 || int64(len(t.readers)) <= t.maxKeys) }
	if fits() {
		return
	}
	for key := range maps.Keys(t.readers) {
		if t.forget([]byte(key), 0, 0); fits() {
			return
		}
	}
}

// forget removes a key and tells its readers.
func (t *Table) forget(key []byte, author int64, after storage.Position) {
	ids := t.readers[string(key)]
	if ids == nil {
		return
	}
	delete(t.readers, string(key))
	t.items -= len(ids)
	t.bytes -= int64(len(key) + trackedKeyBytes + len(ids)*trackedReaderBytes)
	for _, id := range ids {
		if tracker := t.trackers[id]; tracker != nil {
			if options := tracker.options.Load(); !options.Broadcast && (!options.NoLoop || id != author) {
				t.send(tracker, [][]byte{key}, after)
			}
		}
	}
}

// broadcast sends each prefix's clients one message with the keys that changed under it.
func (t *Table) broadcast(commit storage.Commit) {
	for _, p := range t.prefixes {
		var changed, expired [][]byte
		for _, e := range commit.Events {
			if key := e.Key(); bytes.HasPrefix(key, p.prefix) {
				if changed = append(changed, key); authorOf(e, commit) == 0 {
					expired = append(expired, key)
				}
			}
		}
		if changed == nil {
			continue
		}
		changed = sortedOnce(changed)
		for _, tracker := range p.trackers {
			if tracker.id != commit.Origin || !tracker.options.Load().NoLoop {
				t.send(tracker, changed, commit.Position)
			} else if expired != nil {
				t.send(tracker, sortedOnce(expired), commit.Position)
			}
		}
	}
}

func sortedOnce(keys [][]byte) [][]byte {
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal)
}

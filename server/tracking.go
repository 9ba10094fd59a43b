package server

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"cairn/storage"
)

// What the table counts as the memory of a key, besides its name, and of one reader of it.
const (
	trackedKeyBytes    = 96
	trackedReaderBytes = 16
)

// trackingTable tells clients when keys that they may have cached change. A key
// is added and invalidated only under its own lock, so no write slips between a
// read and its tracking. As in Redis, a name stands for its key in every database.
type trackingTable struct {
	clientCount atomic.Int64
	inUse       atomic.Bool // There is a client or a key.

	mu                sync.Mutex
	clients           map[int64]*client
	readers           map[string][]int64 // Sorted ids. Those of clients that left stay until the key goes.
	items             int
	bytes             int64
	maxKeys, maxBytes int64
	prefixes          []trackedPrefix // Sorted.
}

type trackedPrefix struct {
	prefix  []byte
	clients []*client
}

func (t *trackingTable) sizes() (keys, items, prefixes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.readers), t.items, len(t.prefixes)
}

func (t *trackingTable) setLimits(maxKeys, maxBytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.maxKeys, t.maxBytes = maxKeys, maxBytes
	t.evict()
}

// enable turns tracking on, or changes its options. Their prefixes include the earlier ones.
func (t *trackingTable) enable(c *client, options *trackingOptions) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.clients == nil {
		t.clients = map[int64]*client{}
	}
	t.clients[c.id] = c
	c.messaging.tracker.options.Store(options)
	c.messaging.tracker.redirectBroken.Store(false)
	for _, prefix := range options.prefixes {
		at, found := slices.BinarySearchFunc(t.prefixes, []byte(prefix), func(p trackedPrefix, b []byte) int { return bytes.Compare(p.prefix, b) })
		if !found {
			t.prefixes = slices.Insert(t.prefixes, at, trackedPrefix{prefix: []byte(prefix)})
		}
		if p := &t.prefixes[at]; !slices.Contains(p.clients, c) {
			p.clients = append(p.clients, c)
		}
	}
	t.noteUse()
}

func (t *trackingTable) disable(c *client) {
	tracker := &c.messaging.tracker
	options := tracker.options.Load()
	if options == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.clients, c.id)
	tracker.options.Store(nil)
	tracker.cachingGiven.Store(false)
	if options.broadcast {
		for i := range t.prefixes {
			t.prefixes[i].clients = slices.DeleteFunc(t.prefixes[i].clients, func(other *client) bool { return other == c })
		}
		t.prefixes = slices.DeleteFunc(t.prefixes, func(p trackedPrefix) bool { return len(p.clients) == 0 })
	}
	t.noteUse()
}

// remember notes that a client has read keys, which are locked.
func (t *trackingTable) remember(id int64, keys [][]byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range keys {
		t.add(id, key)
	}
}

// invalidate follows a commit, whose keys are locked.
func (t *trackingTable) invalidate(commit storage.Commit) {
	if !t.inUse.Load() || len(commit.Events)+len(commit.Rebound) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var reads []lateRead
	if origin := t.clients[commit.Origin]; origin != nil && len(origin.messaging.tracker.lateReads) > 0 {
		reads, origin.messaging.tracker.lateReads = origin.messaging.tracker.lateReads, nil
	}
	for i, event := range commit.Events {
		t.forget(event.Key(), authorOf(event, commit), commit.Position)
		for ; len(reads) > 0 && reads[0].eventsBefore <= i+1; reads = reads[1:] {
			t.add(commit.Origin, reads[0].key)
		}
	}
	t.broadcast(commit)
	if len(commit.Rebound) > 0 {
		for _, c := range t.clients {
			c.sendInvalidation(nil, commit.Position)
		}
		t.readers, t.items, t.bytes = nil, 0, 0
	}
	t.noteUse()
}

// authorOf is the client that NOLOOP spares, or 0. Expiry is nobody's doing.
func authorOf(event storage.Event, commit storage.Commit) int64 {
	if strings.HasSuffix(event.Name, "expired") {
		return 0
	}
	return commit.Origin
}

// The methods below need t.mu.

func (t *trackingTable) noteUse() {
	t.clientCount.Store(int64(len(t.clients)))
	t.inUse.Store(len(t.clients)+len(t.readers) > 0)
}

func (t *trackingTable) add(id int64, key []byte) {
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
func (t *trackingTable) evict() {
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
func (t *trackingTable) forget(key []byte, author int64, after storage.Position) {
	ids := t.readers[string(key)]
	if ids == nil {
		return
	}
	delete(t.readers, string(key))
	t.items -= len(ids)
	t.bytes -= int64(len(key) + trackedKeyBytes + len(ids)*trackedReaderBytes)
	for _, id := range ids {
		if c := t.clients[id]; c != nil {
			if options := c.messaging.tracker.options.Load(); !options.broadcast && (!options.noLoop || id != author) {
				c.sendInvalidation([][]byte{key}, after)
			}
		}
	}
}

// broadcast sends each prefix's clients one message with the keys that changed under it.
func (t *trackingTable) broadcast(commit storage.Commit) {
	for _, p := range t.prefixes {
		var changed, expired [][]byte
		for _, event := range commit.Events {
			if key := event.Key(); bytes.HasPrefix(key, p.prefix) {
				if changed = append(changed, key); authorOf(event, commit) == 0 {
					expired = append(expired, key)
				}
			}
		}
		if changed == nil {
			continue
		}
		changed = sortedOnce(changed)
		for _, c := range p.clients {
			if c.id != commit.Origin || !c.messaging.tracker.options.Load().noLoop {
				c.sendInvalidation(changed, commit.Position)
			} else if expired != nil {
				c.sendInvalidation(sortedOnce(expired), commit.Position)
			}
		}
	}
}

func sortedOnce(keys [][]byte) [][]byte {
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal)
}

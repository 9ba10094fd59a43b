package storage

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// Counts is the size of a database.
type Counts struct {
	Keys     int64
	Expiring int64 // How many of them have a deadline.
}

func (c *Counts) add(change Counts) {
	c.Keys += change.Keys
	c.Expiring += change.Expiring
}

// History is a stretch of the log that one writer made without a break. Two logs
// that share a history id agree up to where either left it.
type History struct {
	ID    string
	Start Position // Where it forked from the history before it.
	Time  int64    // Of its first record, in Unix milliseconds, or 0 if that is not known.
}

const keptHistories = 64

// LogTimes tells when a log was last added to, in Unix milliseconds.
type LogTimes struct {
	Record int64
	// Change leaves out what a store writes unasked. It is 0 if there has been none since the checkpoint that Open found.
	Change int64
}

// catalog is the state that is not in records. Each checkpoint stores it.
type catalog struct {
	position  Position // The log is applied up to here.
	time      int64    // No later record of the store's own is before it. It is in Unix milliseconds.
	times     LogTimes
	nextID    uint64 // As of the checkpoint; Store.nextID is current.
	histories []History
	origin    string // The id of the first history, once that has left histories.
	mode      Mode
	// namespaces is indexed by database. Only a transaction that locks the whole
	// store changes it, so any transaction may read it.
	namespaces []uint64
	spaces     map[uint64]*space
}

// space is a namespace that a database is bound to.
type space struct {
	Counts
	slots *slotCounts // Only in a cluster.
	// No expiry hint is filed before due, so the sweeper never seeks across the
	// tombstones that it left. It is a hint's key, or nil for the very first.
	due []byte
	// lastPick is the root key that RandomKey returned last.
	lastPick []byte
}

func newCatalog() catalog { return catalog{nextID: firstID, spaces: map[uint64]*space{}} }

// grow adds empty databases until there are n.
func (c *catalog) grow(n int) {
	for db := len(c.namespaces); db < n; db++ {
		c.namespaces = append(c.namespaces, uint64(db))
		c.spaces[uint64(db)] = &space{}
	}
}

func (c *catalog) counts(namespace uint64) Counts {
	if s := c.spaces[namespace]; s != nil {
		return s.Counts
	}
	return Counts{}
}

func (c *catalog) hintFiled(key []byte) {
	namespace, _, _ := splitHintKey(key)
	if s := c.spaces[namespace]; s != nil && bytes.Compare(key, s.due) < 0 {
		s.due = bytes.Clone(key)
	}
}

func (c *catalog) apply(f *effects, time int64, end Position) {
	if f.history != "" {
		c.addHistory(History{f.history, c.position, time})
	}
	c.position, c.time, c.times.Record = end, time, time
	if len(f.bindings) > 0 || len(f.events) > 0 && f.events[0].Name != "expired" && f.events[0].Expired == 0 {
		c.times.Change = time
	}
	if len(f.bindings) > 0 {
		c.rebind(f.bindings)
	}
	for _, change := range f.counts {
		if change.namespace < firstID { // A log may come from a server with more databases.
			c.grow(int(change.namespace) + 1)
		}
		if s := c.spaces[change.namespace]; s != nil {
			if s.add(change.Counts); c.mode == Cluster {
				s.addToSlot(change.slot, change.Keys)
			}
		}
	}
}

func (c *catalog) addHistory(h History) {
	if len(c.histories) >= keptHistories {
		c.origin = cmp.Or(c.origin, c.histories[0].ID)
		c.histories = c.histories[1:]
	}
	c.histories = append(c.histories, h)
}

func (c *catalog) placeOf(p Position) Place {
	place := Place{Position: p}
	for _, h := range c.histories {
		if h.Start < p {
			place.History = h.ID
		}
	}
	return place
}

func (c *catalog) rebind(bindings []binding) {
	for _, b := range bindings {
		c.grow(b.db + 1)
		c.namespaces[b.db] = b.namespace
	}
	spaces := make(map[uint64]*space, len(c.namespaces))
	for _, namespace := range c.namespaces {
		if spaces[namespace] = c.spaces[namespace]; spaces[namespace] == nil {
			spaces[namespace] = &space{}
		}
	}
	c.spaces = spaces
}

var catalogKey = []byte{tagCatalog}

func (c *catalog) encode() []byte {
	var b []byte
	put := func(numbers ...uint64) {
		for _, n := range numbers {
			b = binary.AppendUvarint(b, n)
		}
	}
	put(uint64(c.position), uint64(c.times.Record), c.nextID, uint64(len(c.histories)))
	for _, h := range c.histories {
		b = appendBytes(b, h.ID)
		put(uint64(h.Start))
	}
	put(uint64(c.mode), uint64(len(c.namespaces)))
	for _, namespace := range c.namespaces {
		counts := c.counts(namespace)
		put(namespace, uint64(counts.Keys), uint64(counts.Expiring))
		b = c.spaces[namespace].slots.appendTo(b)
	}
	b = appendBytes(b, c.origin)
	for _, h := range c.histories {
		put(uint64(h.Time))
	}
	return b
}

func decodeCatalog(d decoder) catalog {
	c := newCatalog()
	c.position, c.time, c.nextID = Position(d.uint()), int64(d.uint()), d.uint()
	c.times.Record = c.time
	for range d.int() {
		c.histories = append(c.histories, History{ID: string(d.bytes()), Start: Position(d.uint())})
	}
	c.mode = Mode(d.int())
	for range d.int() {
		namespace := d.uint()
		c.namespaces = append(c.namespaces, namespace)
		c.spaces[namespace] = &space{Counts: Counts{int64(d.uint()), int64(d.uint())}}
		c.spaces[namespace].decodeSlots(&d)
	}
	if len(d) > 0 { // The first release wrote no more, and reads no further.
		c.origin = string(d.bytes())
		for i := range c.histories {
			c.histories[i].Time = int64(d.uint())
		}
	}
	return c
}

// Histories returns the recent histories of the log. The last is the current one.
func (s *Store) Histories() []History {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.catalog.histories)
}

// LogTimes tells when the log was last added to.
func (s *Store) LogTimes() LogTimes {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalog.times
}

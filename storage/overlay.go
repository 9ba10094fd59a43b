package storage

import (
	"bytes"
	"math"
	"sync"

	"github.com/tidwall/btree"

	"cairn/storage/cache"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/node"
	"cairn/storage/oplog"
)

// entry is a transaction's own view of one record.
type entry struct {
	key  []byte
	hash uint64
	entryState

	// For a root: the database that it was opened in. A draft has none, and is never stored.
	db    int
	draft bool
	tx    *Tx // Set for a record that has been handed to a tree.

	step      int    // The last step that saved this entry for undoing.
	buffer    []byte // Holds value while owned.
	collision *entry // The previous entry with this hash, while the overlay is indexed.
}

type entryState struct {
	value   []byte
	exists  bool
	loaded  bool // Value and exists are known.
	absent  bool // The store is known to hold no such record.
	written bool
	owned   bool // Value is private, and can be edited in place.
	// Bytes outside value[from:to] are as in the store.
	from, to int
	ref      int // The record's number within the log record, from 1. 0 until it is named there.
}

// overlay is the set of records that a transaction has opened or written.
// Entries beyond len(entries) are kept for their buffers.
type overlay struct {
	entries []*entry
	index   map[uint64]*entry // Only for overlays too large to search.
	// roots orders the keys of the roots among the first rootsOrdered entries, and
	// maybe of some that are gone. Only scans bring it up to date.
	roots        *btree.Set[string]
	rootsOrdered int
}

const (
	searchedEntries = 16
	keptEntries     = 64
	keptEntryBytes  = 32 << 10
)

// spareEntries passes the entries of one large transaction on to the next.
var spareEntries = sync.Pool{New: func() any { return new(entry) }}

func (o *overlay) find(hash uint64, key []byte) *entry {
	if o.index != nil {
		e := o.index[hash]
		for e != nil && !bytes.Equal(e.key, key) {
			e = e.collision
		}
		return e
	}
	for _, e := range o.entries {
		if e.hash == hash && bytes.Equal(e.key, key) {
			return e
		}
	}
	return nil
}

func (o *overlay) add(hash uint64, key []byte) *entry {
	var e *entry
	if n := len(o.entries); n < cap(o.entries) {
		e = o.entries[:n+1][n]
	}
	if e == nil {
		e = spareEntries.Get().(*entry)
	}
	e.key, e.hash, e.draft, e.step = append(e.key[:0], key...), hash, false, 0
	o.push(e)
	return e
}

func (o *overlay) push(e *entry) {
	o.entries = append(o.entries, e)
	switch {
	case o.index != nil:
		e.collision, o.index[e.hash] = o.index[e.hash], e
	case len(o.entries) > searchedEntries:
		o.index = make(map[uint64]*entry, 4*searchedEntries)
		for _, e := range o.entries {
			e.collision, o.index[e.hash] = o.index[e.hash], e
		}
	}
}

// open returns the key's entry, which is not loaded if it is new.
func (o *overlay) open(key []byte) *entry {
	hash := cache.Hash(key)
	if e := o.find(hash, key); e != nil {
		return e
	}
	return o.add(hash, key)
}

// truncate forgets the entries from n on.
func (o *overlay) truncate(n int) {
	o.unindex(n)
	for _, e := range o.entries[n:] {
		e.entryState, e.collision, e.tx = entryState{}, nil, nil
		if cap(e.buffer)+cap(e.key) > keptEntryBytes {
			e.buffer, e.key = nil, nil
		}
	}
	o.entries = o.entries[:n]
	if n == 0 && cap(o.entries) > keptEntries {
		for _, e := range o.entries[keptEntries/2 : cap(o.entries)] {
			if e != nil {
				spareEntries.Put(e)
			}
		}
		o.entries = append([]*entry(nil), o.entries[:keptEntries/2]...)[:0]
	}
}

// keepWritten forgets those of the entries from n on that a commit would not store.
func (o *overlay) keepWritten(n int) {
	kept := n
	for kept < len(o.entries) && o.entries[kept].isStored() {
		kept++
	}
	for i := len(o.entries) - 1; i >= kept; i-- {
		if o.entries[i].isStored() { // It has to move, which the index does not allow for.
			for _, e := range o.detach(kept) {
				if e.isStored() {
					o.push(e)
				}
			}
			return
		}
	}
	o.truncate(kept)
}

func (e *entry) isStored() bool { return e.written && !e.draft }

// detach removes the entries from n on, and hands them over as they are.
func (o *overlay) detach(n int) []*entry {
	o.unindex(n)
	detached := append([]*entry(nil), o.entries[n:]...)
	clear(o.entries[n:])
	o.entries = o.entries[:n]
	return detached
}

func (o *overlay) unindex(n int) {
	o.rootsOrdered = min(o.rootsOrdered, n)
	if n == 0 {
		o.roots = nil
	}
	if n <= searchedEntries {
		o.index = nil
		return
	}
	for i := len(o.entries) - 1; i >= n; i-- {
		if e := o.entries[i]; e.collision != nil {
			o.index[e.hash] = e.collision
		} else {
			delete(o.index, e.hash)
		}
	}
}

// assume loads the entry with a value that the caller has just read.
func (e *entry) assume(value []byte, exists bool) {
	e.value, e.exists, e.loaded, e.absent = value, exists, true, !exists
}

// replace takes a value that stays unchanged for the rest of the transaction.
func (e *entry) replace(value []byte, exists bool) {
	e.value, e.exists, e.loaded, e.written, e.owned = value, exists, true, true, false
	e.from, e.to = 0, math.MaxInt
}

// own makes the value private, so that it can be edited.
func (e *entry) own() {
	if !e.owned {
		if cap(e.buffer) < len(e.value) {
			e.buffer = make([]byte, 0, len(e.value)+node.MaxBytes/4) // With room for the edit.
		}
		e.value, e.owned = append(e.buffer[:0], e.value...), true
	}
	if !e.written {
		e.written, e.from, e.to = true, math.MaxInt, 0
	}
}

// edited takes the value after an edit of the bytes between from and to.
func (e *entry) edited(value []byte, from, to int) {
	e.value, e.buffer, e.exists = value, value, true
	e.from, e.to = min(e.from, from), max(e.to, to)
}

func (tx *Tx) load(e *entry) {
	if !e.loaded {
		r := tx.fetch(e.hash, e.key)
		tx.NeedRecord(len(r.Value()))
		e.assume(r.Value(), r.Exists())
	}
}

// read returns a record without adding it to the overlay, so that a long scan holds nothing.
func (tx *Tx) read(key []byte) (value []byte, exists bool) {
	tx.step()
	hash := cache.Hash(key)
	if e := tx.overlay.find(hash, key); e != nil && e.loaded {
		return e.value, e.exists
	}
	return tx.fetchBriefly(hash, key)
}

func (tx *Tx) pageKey(p format.PageID) []byte {
	tx.keyRoom = p.AppendKey(tx.keyRoom[:0])
	return tx.keyRoom
}

func (tx *Tx) openPage(p format.PageID) *entry { return tx.overlay.open(tx.pageKey(p)) }

// readPage reads a page that must exist.
func (tx *Tx) readPage(p format.PageID) []byte {
	value, exists := tx.read(tx.pageKey(p))
	if !exists {
		fault.Must(fault.Corruptf("page %d of collection %d is missing", p.Number, p.ID))
	}
	return value
}

// createPage adds a page of so many bytes under a new number. The caller must fill room at once.
func (tx *Tx) createPage(id uint64, bytes int) (number uint64, room []byte) {
	number = tx.newID()
	e := tx.openPage(format.PageID{ID: id, Number: number})
	e.absent = true
	room = tx.logRoom(oplog.Create, e, bytes)
	e.replace(room, true)
	return number, room
}

func (tx *Tx) deletePage(p format.PageID) { tx.delete(tx.openPage(p)) }

func (tx *Tx) newID() uint64 {
	var id uint64
	if tx.access == Read {
		id = tx.newPrivateID()
	} else {
		id = tx.store.nextID.Add(1) - 1
	}
	if tx.mark.firstID == 0 {
		tx.mark.firstID = id
	}
	return id
}

package keylock

import (
	"slices"

	"cairn/storage/wal"
)

// Set is the keys that one transaction locks. It is planned, locked and unlocked, and can then
// be locked again with the keys that TryAdd has added meanwhile.
type Set struct {
	// Exclusive makes Lock take the whole table, and no single key. It must not change while that is held.
	Exclusive bool
	write     bool
	hashes    []uint64 // Sorted while they are locked.
	locks     []*keyLock
}

// Clear begins a new plan.
func (h *Set) Clear() { h.hashes, h.Exclusive = h.hashes[:0], false }

// Plan adds a key for the next Lock.
func (h *Set) Plan(hash uint64) { h.hashes = append(h.hashes, hash) }

// Len is how many keys are planned or locked.
func (h *Set) Len() int { return len(h.hashes) }

// Lock takes the planned locks in order, so that transactions cannot deadlock. It returns a log
// position that covers all writes to those keys, or 0 if the set is exclusive.
func (h *Set) Lock(t *Table, write bool) (lastWrite wal.Position) {
	h.write = write
	if h.Exclusive {
		t.gate.Lock()
		h.hashes = h.hashes[:0]
		return 0
	}
	t.gate.RLock()
	lastWrite = t.lastExclusive
	if len(h.hashes) > 1 {
		slices.Sort(h.hashes)
		h.hashes = slices.Compact(h.hashes)
	}
	for _, hash := range h.hashes {
		stripe := t.stripe(hash)
		h.locks = append(h.locks, stripe.lock(hash, write))
		lastWrite = max(lastWrite, wal.Position(stripe.lastWrite.Load()))
	}
	return lastWrite
}

// Has reports whether a locked set that is not exclusive has a key.
func (h *Set) Has(hash uint64) bool {
	_, found := slices.BinarySearch(h.hashes, hash)
	return found
}

// TryAdd locks one more key without waiting, since waiting out of order could deadlock.
// Even if the key is taken, it is planned for the next Lock.
func (h *Set) TryAdd(t *Table, hash uint64) (lastWrite wal.Position, locked bool) {
	at, _ := slices.BinarySearch(h.hashes, hash)
	h.hashes = slices.Insert(h.hashes, at, hash)
	stripe := t.stripe(hash)
	l := stripe.tryLock(hash, h.write)
	if l == nil {
		return 0, false
	}
	h.locks = append(h.locks, l)
	return wal.Position(stripe.lastWrite.Load()), true
}

// Unlock releases all locks. Wrote is the log position of what their holder wrote, or 0.
func (h *Set) Unlock(t *Table, wrote wal.Position) {
	if h.Exclusive {
		t.lastExclusive = max(t.lastExclusive, wrote)
		t.gate.Unlock()
		return
	}
	for _, l := range h.locks {
		t.stripe(l.hash).unlock(l, h.write, wrote)
	}
	h.locks = h.locks[:0]
	t.gate.RUnlock()
}

// Obstructs reports whether a writer waits for one of the reader's locks, which then admits no more readers.
func (h *Set) Obstructs(t *Table) bool {
	if !t.gate.TryRLock() {
		return true
	}
	t.gate.RUnlock()
	for _, l := range h.locks {
		if !l.TryRLock() {
			return true
		}
		l.RUnlock()
	}
	return false
}

// Package hash is the hash type: fields with values, each of which may have a deadline.
package hash

import (
	"iter"
	"math/rand/v2"
	"strconv"

	"cairn/codec"
	"cairn/storage"
	"cairn/storage/tree"
	"cairn/types"
	"cairn/types/collection"
	"cairn/types/number"
	"cairn/types/sample"
)

const (
	errFieldNotInteger types.Error = "ERR hash value is not an integer"
	errFieldNotFloat   types.Error = "ERR hash value is not a float"
	errFieldNotFinite  types.Error = "ERR increment would produce NaN or Infinity"
)

// Hash is a hash key, which may be missing and then reads as empty. Its table 0
// maps fields to values. A field whose deadline has passed is stale: it stays
// stored until it is swept or looked up, but only StoredLen and Delete count it.
type Hash struct{ key storage.Key }

const (
	fieldsTree = iota
	deadlinesTree
	scheduleTree
)

// Open fails with ErrWrongType for a key of another type.
func Open(tx *storage.Tx, name []byte) (Hash, error) {
	key, err := types.Open(tx, name, Type)
	return Hash{key}, err
}

// Of views a key as a hash.
func Of(key storage.Key) Hash { return Hash{key} }

// table holds the stale fields too.
func (h Hash) table() tree.Tree { return h.key.Table(fieldsTree) }

// Len is the number of fields.
func (h Hash) Len() int { return h.table().Len() - h.staleCount() }

// StoredLen is Len with the stale fields, which Redis's HLEN counts too.
func (h Hash) StoredLen() int { return h.table().Len() }

// Has reports whether a field is there, without reading its value.
func (h Hash) Has(field []byte) bool { return h.table().Has(field) && !h.isStale(field) }

// Get returns a field's value.
func (h Hash) Get(field []byte) (value []byte, found bool) {
	if h.isStale(field) {
		return nil, false
	}
	return h.table().Get(field)
}

// All yields each field with its value.
func (h Hash) All() iter.Seq[tree.Entry] {
	return func(yield func(tree.Entry) bool) {
		stale := h.staleCount()
		if stale == h.table().Len() {
			return
		}
		for entry := range h.table().Ascend(0) {
			if stale > 0 && h.isStale(entry.Key) {
				stale--
			} else if !yield(entry) {
				return
			}
		}
	}
}

// Scan is collection.Scan for the fields that are not stale.
func (h Hash) Scan(prefix, from []byte, count int, visit func(tree.Entry)) (next []byte, more bool) {
	stale := h.staleCount()
	if stale == h.table().Len() {
		return nil, false
	}
	return collection.Scan(h.table(), prefix, from, count, func(entry tree.Entry) {
		if stale == 0 || !h.isStale(entry.Key) {
			visit(entry)
		}
	})
}

// Random yields fair picks, with a count as for sample.Entries.
func (h Hash) Random(count int64) iter.Seq[tree.Entry] {
	const maxRememberedPicks = 1 << 14
	picks := max(count, -count)
	switch {
	case h.staleCount() == 0:
		return sample.Entries(h.key.Tx(), h.table(), count)
	case picks <= int64(h.Len()/2) && count <= maxRememberedPicks:
		return h.pickAroundStale(int(picks), count > 0)
	}
	live := Hash{h.key.Tx().Draft()}
	for entry := range h.All() {
		live.Set(entry.Key, entry.Value())
	}
	return sample.Entries(h.key.Tx(), live.table(), count)
}

// pickAroundStale draws again whenever it meets a stale field.
func (h Hash) pickAroundStale(picks int, distinct bool) iter.Seq[tree.Entry] {
	return func(yield func(tree.Entry) bool) {
		taken := map[int]bool{}
		for left := picks; left > 0; {
			rank := rand.IntN(h.table().Len())
			entry := h.table().At(rank)
			if taken[rank] || h.isStale(entry.Key) {
				continue
			}
			if !yield(entry) {
				return
			}
			left--
			if distinct {
				taken[rank] = true
			}
		}
	}
}

// fieldSlot is the place of a field that is about to be written. It lets a write
// read and store in one descent.
type fieldSlot struct {
	key    storage.Key
	cursor tree.Cursor
	stored bool // Whether the table has the field, even if stale.
	found  bool
}

// seek creates the hash if it is missing. The caller must store a field that was not found.
func (s *fieldSlot) seek(h Hash, field []byte) {
	stale := h.isStale(field)
	if h.HasDeadlines() && h.deleteIfDead() {
		stale = false
	}
	if stale {
		h.key.RaiseExpired(eventFieldsExpired, 1)
		h.key.NotePart(eventFieldsExpired, field)
		h.echoRemoval(field)
		h.Persist(field)
	}
	types.Ensure(h.key, Type)
	s.key, s.stored = h.key, s.cursor.Find(h.table(), field)
	s.found = s.stored && !stale
}

func (s *fieldSlot) store(field, value []byte) {
	if s.stored {
		s.cursor.Set(value)
	} else {
		s.cursor.Insert(field, value)
	}
	s.key.NotePart("", field)
}

// Set stores a field's value without a deadline, and reports whether the field is new.
func (h Hash) Set(field, value []byte) (added bool) {
	added = h.SetKeepingDeadline(field, value)
	if !added {
		h.Persist(field)
	}
	return added
}

// SetKeepingDeadline is like Set, but a field that exists keeps its deadline.
func (h Hash) SetKeepingDeadline(field, value []byte) (added bool) {
	var slot fieldSlot
	slot.seek(h, field)
	slot.store(field, value)
	return !slot.found
}

// SetIfMissing is like Set, but leaves a field that exists alone.
func (h Hash) SetIfMissing(field, value []byte) (added bool) {
	var slot fieldSlot
	slot.seek(h, field)
	if !slot.found {
		slot.store(field, value)
	}
	return !slot.found
}

// Delete removes fields, and the key with the last. It returns how many were there.
func (h Hash) Delete(fields [][]byte) (deleted int) {
	for _, field := range fields {
		if h.remove(field) {
			deleted++
		}
	}
	if deleted > 0 {
		h.deleteIfDead()
	}
	return deleted
}

// remove takes a field out of every tree, and reports whether it was stored.
func (h Hash) remove(field []byte) bool {
	h.Persist(field)
	stored := h.table().Delete(field)
	if stored {
		h.key.NotePart("", field)
	}
	return stored
}

// Increment adds to a field's integer, or to 0 if it is missing, and returns the sum.
func (h Hash) Increment(field []byte, by int64) (int64, error) {
	var slot fieldSlot
	var old int64
	slot.seek(h, field)
	if slot.found {
		var ok bool
		if old, ok = codec.ParseInt(slot.cursor.Value()); !ok {
			return 0, errFieldNotInteger
		}
	}
	sum, ok := number.AddInts(old, by)
	if !ok {
		return 0, types.ErrOverflow
	}
	var room [20]byte
	slot.store(field, strconv.AppendInt(room[:0], sum, 10))
	return sum, nil
}

// IncrementFloat is like Increment for a float. It returns the sum as it was stored.
func (h Hash) IncrementFloat(field []byte, by codec.LongDouble) ([]byte, error) {
	var slot fieldSlot
	old := number.ZeroText
	slot.seek(h, field)
	if slot.found {
		old = slot.cursor.Value()
	}
	before, ok := codec.ParseLongDouble(old)
	if !ok {
		return nil, errFieldNotFloat
	}
	sum, ok := number.AddFloats(before, by)
	if !ok {
		return nil, errFieldNotFinite
	}
	text := sum.Append(nil)
	slot.store(field, text)
	return text, nil
}

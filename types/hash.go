package types

import (
	"errors"
	"iter"
	"strconv"

	"cairn/codec"
	"cairn/storage"
)

const (
	errFieldNotInteger Error = "ERR hash value is not an integer"
	errFieldNotFloat   Error = "ERR hash value is not a float"
	errFieldNotFinite  Error = "ERR increment would produce NaN or Infinity"
)

func init() {
	kinds[TypeHash] = kind{name: "hash", check: checkTable}
}

// checkTable verifies a collection whose elements are in table 0.
func checkTable(key storage.Key) error {
	if key.Table(0).Len() == 0 {
		return errors.New("the collection is empty")
	}
	return key.Table(0).Check(true)
}

// Hash is a hash key, which may be missing and then reads as empty. Its table 0
// maps fields to values.
type Hash struct{ key storage.Key }

// OpenHash fails with ErrWrongType for a key of another type.
func OpenHash(tx *storage.Tx, name []byte) (Hash, error) {
	key, err := open(tx, name, TypeHash)
	return Hash{key}, err
}

// Fields is the table of fields and values, for reading only. Every read goes through it.
func (h Hash) Fields() storage.Tree { return h.key.Table(0) }

// Len is the number of fields.
func (h Hash) Len() int { return h.Fields().Len() }

// Has reports whether a field is there, without reading its value.
func (h Hash) Has(field []byte) bool { return h.Fields().Has(field) }

// Get returns a field's value.
func (h Hash) Get(field []byte) (value []byte, found bool) { return h.Fields().Get(field) }

// All yields each field with its value.
func (h Hash) All() iter.Seq[storage.Entry] { return h.Fields().Ascend(0) }

// Scan visits about count fields, from the field from on. It may pass over those
// that lack prefix. It returns the field to go on from, and false if there is none.
func (h Hash) Scan(prefix, from []byte, count int, visit func(storage.Entry)) (next []byte, more bool) {
	return scanTable(h.Fields(), prefix, from, count, visit)
}

// fieldSlot is the place of a field that is about to be written. Every write but
// Delete goes through one, which lets it read and write in one descent.
type fieldSlot struct {
	cursor storage.Cursor
	found  bool
}

// seek creates the hash if it is missing.
func (s *fieldSlot) seek(h Hash, field []byte) {
	ensure(h.key, TypeHash)
	s.found = s.cursor.Seek(h.Fields(), field)
}

func (s *fieldSlot) store(field, value []byte) {
	if s.found {
		s.cursor.Set(value)
	} else {
		s.cursor.Insert(field, value)
	}
}

// Set stores a field's value, and reports whether the field is new.
func (h Hash) Set(field, value []byte) (added bool) {
	var slot fieldSlot
	slot.seek(h, field)
	slot.store(field, value)
	return !slot.found
}

// SetIfMissing is like Set, but leaves a field that exists alone.
func (h Hash) SetIfMissing(field, value []byte) (added bool) {
	var slot fieldSlot
	if slot.seek(h, field); !slot.found {
		slot.store(field, value)
	}
	return !slot.found
}

// Delete removes fields, and the key with the last. It returns how many were there.
func (h Hash) Delete(fields [][]byte) int { return deleteFromTable(h.key, fields) }

func deleteFromTable(key storage.Key, names [][]byte) (deleted int) {
	for _, name := range names {
		if key.Table(0).Delete(name) {
			deleted++
		}
	}
	deleteIfEmpty(key)
	return deleted
}

// Increment adds to a field's integer, or to 0 if it is missing, and returns the sum.
func (h Hash) Increment(field []byte, by int64) (int64, error) {
	var slot fieldSlot
	var old int64
	if slot.seek(h, field); slot.found {
		var ok bool
		if old, ok = codec.ParseInt(slot.cursor.Value()); !ok {
			return 0, errFieldNotInteger
		}
	}
	sum, ok := Integers{}.Add(old, by)
	if !ok {
		return 0, ErrOverflow
	}
	var room [20]byte
	slot.store(field, strconv.AppendInt(room[:0], sum, 10))
	return sum, nil
}

// IncrementFloat is like Increment for a float. It returns the sum as it was stored.
func (h Hash) IncrementFloat(field []byte, by codec.LongDouble) ([]byte, error) {
	var slot fieldSlot
	old := zeroText
	if slot.seek(h, field); slot.found {
		old = slot.cursor.Value()
	}
	number, ok := codec.ParseLongDouble(old)
	if !ok {
		return nil, errFieldNotFloat
	}
	sum, ok := Floats{}.Add(number, by)
	if !ok {
		return nil, errFieldNotFinite
	}
	text := sum.Append(nil)
	slot.store(field, text)
	return text, nil
}

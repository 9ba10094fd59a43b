// Package stream is the stream type: a log of entries, with the consumer groups that read it.
package stream

import (
	"encoding/binary"

	"cairn/storage"
	"cairn/storage/tree"
	"cairn/types"
)

const (
	errExhausted types.Error = "ERR The stream has exhausted the last possible ID, unable to add more items"
	errIDTooLow  types.Error = "ERR The ID specified in XADD is equal or smaller than the target stream top item"
)

// Stream is a log of entries in the order of their IDs. Unlike other collections, it may be empty.
type Stream struct{ Key storage.Key }

// Open opens a key that holds a stream or nothing.
func Open(tx *storage.Tx, name []byte) (Stream, error) {
	key, err := types.Open(tx, name, Type)
	return Stream{key}, err
}

// Ensure creates the stream if it is missing.
func (s Stream) Ensure() { types.Ensure(s.Key, Type) }

func (s Stream) entries() tree.Tree { return s.Key.Tree(entriesTree) }

// Len is the number of entries.
func (s Stream) Len() int { return s.entries().Len() }

// State is what a stream remembers of entries that may be gone.
type State struct {
	LastID       ID // Of the last entry added.
	MaxDeletedID ID // Trimming does not count.
	EntriesAdded int64
}

func (s Stream) record(key []byte) (numbers uvarints, found bool) {
	numbers.data, found = s.Key.Tree(recordsTree).Get(key)
	return numbers, found
}

func (s Stream) setRecord(key []byte, numbers ...uint64) {
	var room stackRoom
	s.Key.Tree(recordsTree).Put(key, appendUvarints(room[:0], numbers...))
}

// State reads the stream's state.
func (s Stream) State() State {
	r, _ := s.record(stateKey)
	return State{r.id(), r.id(), r.int()}
}

// SetState writes the state of a stream that exists.
func (s Stream) SetState(to State) {
	s.setRecord(stateKey, to.LastID.Millis, to.LastID.Sequence,
		to.MaxDeletedID.Millis, to.MaxDeletedID.Sequence, uint64(to.EntriesAdded))
}

// NewID is an ID of which the stream may choose a part.
type NewID struct {
	ID
	AnyMillis, AnySequence bool
}

func (want NewID) after(last ID, now int64) (ID, error) {
	id := want.ID
	next, exists := last.Next()
	switch {
	case !exists:
		return id, errExhausted
	case want.AnyMillis && uint64(now) > last.Millis:
		return ID{Millis: uint64(now)}, nil
	case want.AnyMillis, want.AnySequence && id.Millis == next.Millis:
		return next, nil
	case !last.Before(id):
		return id, errIDTooLow
	}
	return id, nil
}

// Add appends an entry of fields and values in turn, and creates the stream if need be.
func (s Stream) Add(want NewID, fields [][]byte) (ID, error) {
	state := s.State()
	id, err := want.after(state.LastID, s.Key.Tx().Now())
	if err != nil {
		return id, err
	}
	var valueRoom [1024]byte
	value := binary.AppendUvarint(valueRoom[:0], uint64(len(fields)))
	for _, field := range fields {
		value = append(binary.AppendUvarint(value, uint64(len(field))), field...)
	}
	s.Ensure()
	var room [idBytes]byte
	s.entries().Add(id.appendKey(room[:0]), value)
	state.LastID = id
	state.EntriesAdded++
	s.SetState(state)
	return id, nil
}

// Entry is an entry, valid until the next write to its stream.
type Entry struct {
	ID    ID
	value []byte
}

func decodeEntry(e tree.Entry) Entry { return Entry{trailingID(e.Key), e.Value()} }

// Len counts the entry's fields and values together. It is 0 for a deleted entry.
func (e Entry) Len() int {
	n, _ := binary.Uvarint(e.value)
	return int(n)
}

// Strings yields the entry's fields and values in turn.
func (e Entry) Strings(yield func([]byte) bool) {
	r := uvarints{data: e.value}
	for range r.next() {
		length := int(r.next())
		r.at += length
		if !yield(e.value[r.at-length : r.at]) {
			return
		}
	}
}

// Get returns the entry with an ID.
func (s Stream) Get(id ID) (Entry, bool) {
	var room [idBytes]byte
	value, found := s.entries().Get(id.appendKey(room[:0]))
	return Entry{id, value}, found
}

// Has reports whether there is an entry with an ID.
func (s Stream) Has(id ID) bool {
	var room [idBytes]byte
	return s.entries().Has(id.appendKey(room[:0]))
}

// FirstID is the ID of the first entry, or 0-0.
func (s Stream) FirstID() ID { return s.idAt(0) }

// TopID is the ID of the last entry, or 0-0.
func (s Stream) TopID() ID { return s.idAt(max(0, s.Len()-1)) }

func (s Stream) idAt(rank int) ID {
	if rank >= s.Len() {
		return ID{}
	}
	return trailingID(s.entries().At(rank).Key)
}

// Range visits up to limit entries from low to high, both included, and returns
// how many. The stream must not change meanwhile.
func (s Stream) Range(low, high ID, reverse bool, limit int, visit func(Entry)) (n int) {
	if low == high && limit > 0 { // The tables' filters spare a lookup most of what a range reads.
		entry, found := s.Get(low)
		if !found {
			return 0
		}
		visit(entry)
		return 1
	}
	var room [idBytes]byte
	var cursor tree.Cursor
	if run := max(1, limit); !reverse {
		cursor.SeekRun(s.entries(), low.appendKey(room[:0]), run)
	} else if !cursor.SeekRun(s.entries(), high.appendKey(room[:0]), -run) {
		cursor.Prev()
	}
	for ; n < limit && cursor.Valid(); n++ {
		entry := cursor.Entry()
		if id := trailingID(entry.Key); id.Before(low) || high.Before(id) {
			break
		}
		visit(decodeEntry(entry))
		if n+1 == limit { // Moving on may read another leaf.
			return limit
		} else if reverse {
			cursor.Prev()
		} else {
			cursor.Next()
		}
	}
	return n
}

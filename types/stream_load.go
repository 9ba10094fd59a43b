package types

import (
	"encoding/binary"
	"errors"
	"math"

	"cairn/storage"
)

// StreamLoader fills a new stream with its entries.
type StreamLoader struct {
	stream  Stream
	entries *storage.Appender
	last    StreamID
	value   []byte
	room    [streamIDBytes]byte
}

// Begin makes a key an empty stream.
func (l *StreamLoader) Begin(key storage.Key) Stream {
	key.Create(TypeStream)
	l.stream, l.entries, l.last = Stream{key}, key.Tree(streamEntries).Appender(), StreamID{}
	return l.stream
}

// BeginEntry starts on an entry. Text must follow for each field and each value.
func (l *StreamLoader) BeginEntry(fields int64) {
	l.value = binary.AppendUvarint(l.value[:0], 2*uint64(fields))
}

// Text adds a field or a value, and returns the entry's size so far.
func (l *StreamLoader) Text(text []byte) int {
	l.value = append(binary.AppendUvarint(l.value, uint64(len(text))), text...)
	return len(l.value)
}

// EndEntry stores the entry.
func (l *StreamLoader) EndEntry(id StreamID) error {
	if !l.last.Before(id) || !soundStreamEntry(l.value) {
		return errors.New("a stream's entry is empty or out of order")
	}
	l.last = id
	l.entries.Add(id.appendKey(l.room[:0]), l.value)
	return nil
}

// Finish must come before any other use of the stream.
func (l *StreamLoader) Finish(length uint64, state StreamState) error {
	l.entries.Finish()
	if n := l.stream.Len(); uint64(n) != length || state.LastID.Before(l.last) || state.EntriesAdded < int64(n) {
		return errors.New("a stream's entries do not match its counts")
	}
	l.stream.SetState(state)
	return nil
}

// StoredBytes is about the size of the entry's fields and values.
func (e StreamEntry) StoredBytes() int { return len(e.value) }

// EstimateEntriesRead is what Redis takes for the EntriesRead of a group at an ID, if it is not told.
func (s Stream) EstimateEntriesRead(id StreamID) int64 {
	x := s.extent()
	switch {
	case x.EntriesAdded == 0, x.length == 0 && !x.LastID.Before(id):
		return x.EntriesAdded
	case x.LastID.Before(id):
		return UnknownEntriesRead
	}
	return x.addedUpTo(id)
}

// unassigned owns a pending entry between LoadPending and Assign.
const unassigned ConsumerNumber = math.MaxUint64

func (p Pending) encode(room *streamRoom) []byte {
	return appendUvarints(room[:0], uint64(p.Owner), uint64(p.DeliveredAt), uint64(p.Deliveries), p.ticket)
}

// LoadPending adds a pending entry to a new group, and reports false if it is there.
// The group is sound only once Assign has followed for each.
func (g *Group) LoadPending(id StreamID, deliveredAt, deliveries int64) bool {
	g.tickets++
	var key, value streamRoom
	return g.tree(streamPending).Put(g.pendingKey(&key, id), Pending{id, unassigned, deliveredAt, deliveries, g.tickets}.encode(&value))
}

// Assign gives an entry of LoadPending to a consumer or, as the last one given back, to nobody.
// It reports false if there is no such entry, or it was assigned already.
func (g *Group) Assign(id StreamID, owner ConsumerNumber) bool {
	p, found := g.Pending(id)
	if !found || p.Owner != unassigned {
		return false
	}
	if p.Owner = owner; owner == 0 {
		g.tickets++
		p.DeliveredAt, p.ticket = 0, g.tickets
	}
	var key, value streamRoom
	g.tree(streamPending).Put(g.pendingKey(&key, id), p.encode(&value))
	g.tree(streamOwned).Put(g.ownedKey(&key, p), nil)
	return true
}

// GivenBack yields the pending entries that nobody owns, in the order in which they
// were given back. Unlike Queue, it writes nothing.
func (g *Group) GivenBack(yield func(StreamID) bool) {
	byTicket := g.Stream.Key.Tx().NewSorter()
	for p := range g.OwnedFrom(0, StreamID{}) {
		var key, value streamRoom
		byTicket.Add(g.queueKey(&key, p), p.ID.appendKey(value[:0]))
	}
	for _, id := range byTicket.All() {
		if !yield(trailingID(id)) {
			return
		}
	}
}

// HasIdempotence reports whether the stream's Idempotence differs from a new one's.
func (s Stream) HasIdempotence() bool {
	i := s.Idempotence()
	return i.Seconds != 100 || i.MaxSize != 100 || i.Added != 0 || i.Duplicates != 0 || i.producers != 0
}

// TokensOf is the number of tokens kept of one producer.
func (s Stream) TokensOf(producer []byte) int {
	var room streamRoom
	return countPrefix(s.Key.Tree(streamProducerOrder), producerPrefix(&room, producer))
}

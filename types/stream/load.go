package stream

import (
	"encoding/binary"
	"errors"
	"math"

	"cairn/storage"
	"cairn/storage/tree"
)

// loader fills a new stream with its entries.
type loader struct {
	stream  Stream
	entries *tree.Appender
	last    ID
	value   []byte
	room    [idBytes]byte
}

// begin makes a key an empty stream.
func (l *loader) begin(key storage.Key) Stream {
	key.Create(Type)
	l.stream, l.entries, l.last = Stream{key}, key.Tree(entriesTree).Appender(), ID{}
	return l.stream
}

// beginEntry starts on an entry. A call of text must follow for each field and each value.
func (l *loader) beginEntry(fields int64) {
	l.value = binary.AppendUvarint(l.value[:0], 2*uint64(fields))
}

// text adds a field or a value, and returns the entry's size so far.
func (l *loader) text(text []byte) int {
	l.value = append(binary.AppendUvarint(l.value, uint64(len(text))), text...)
	return len(l.value)
}

// endEntry stores the entry.
func (l *loader) endEntry(id ID) error {
	if !l.last.Before(id) || !soundEntry(l.value) {
		return errors.New("a stream's entry is empty or out of order")
	}
	l.last = id
	l.entries.Add(id.appendKey(l.room[:0]), l.value)
	return nil
}

// finish must come before any other use of the stream.
func (l *loader) finish(length uint64, state State) error {
	l.entries.Finish()
	if n := l.stream.Len(); uint64(n) != length || state.LastID.Before(l.last) || state.EntriesAdded < int64(n) {
		return errors.New("a stream's entries do not match its counts")
	}
	l.stream.SetState(state)
	return nil
}

// storedBytes is about the size of the entry's fields and values.
func (e Entry) storedBytes() int { return len(e.value) }

// estimateEntriesRead is what Redis takes for the EntriesRead of a group at an ID, if it is not told.
func (s Stream) estimateEntriesRead(id ID) int64 {
	x := s.extent()
	switch {
	case x.EntriesAdded == 0, x.length == 0 && !x.LastID.Before(id):
		return x.EntriesAdded
	case x.LastID.Before(id):
		return UnknownEntriesRead
	}
	return x.addedUpTo(id)
}

// unassigned owns a pending entry between loadPending and assign.
const unassigned ConsumerNumber = math.MaxUint64

// loadPending adds a pending entry to a new group, and reports false if it is there.
// The group is sound only once assign has followed for each.
func (g *Group) loadPending(id ID, deliveredAt, deliveries int64) bool {
	g.tickets++
	var key, value stackRoom
	return g.tree(pendingTree).Put(g.pendingKey(&key, id), Pending{id, unassigned, deliveredAt, deliveries, g.tickets}.encode(&value))
}

// assign gives an entry of loadPending to a consumer or, as the last one given back, to nobody.
// It reports false if there is no such entry, or it was assigned already.
func (g *Group) assign(id ID, owner ConsumerNumber) bool {
	p, found := g.Pending(id)
	if !found || p.Owner != unassigned {
		return false
	}
	p.Owner = owner
	if owner == 0 {
		g.tickets++
		p.DeliveredAt, p.ticket = 0, g.tickets
	}
	var key, value stackRoom
	g.tree(pendingTree).Put(g.pendingKey(&key, id), p.encode(&value))
	g.tree(ownedTree).Put(g.ownedKey(&key, p), nil)
	return true
}

// givenBack yields the pending entries that nobody owns, in the order in which they
// were given back. Unlike Queue, it writes nothing.
func (g *Group) givenBack(yield func(ID) bool) {
	byTicket := g.Stream.Key.Tx().NewSorter()
	for p := range g.OwnedFrom(0, ID{}) {
		var key, value stackRoom
		byTicket.Add(g.queueKey(&key, p), p.ID.appendKey(value[:0]))
	}
	for _, id := range byTicket.All() {
		if !yield(trailingID(id)) {
			return
		}
	}
}

// hasIdempotence reports whether the stream's Idempotence differs from a new one's.
func (s Stream) hasIdempotence() bool {
	i := s.Idempotence()
	i.tickets = 0 // RDB does not have them.
	return i != defaultIdempotence
}

// tokensOf is the number of tokens kept of one producer.
func (s Stream) tokensOf(producer []byte) int {
	var room stackRoom
	return countPrefix(s.Key.Tree(producerOrderTree), producerPrefix(&room, producer))
}

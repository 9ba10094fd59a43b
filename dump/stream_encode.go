package dump

import (
	"bytes"
	"math"

	"cairn/codec/rdb"
	"cairn/types"
)

// A node is filled as Redis does by default.
const maxNodeEntries, maxNodeBytes = 100, 4096

// streamType returns the oldest type from which Redis would load this very stream.
func streamType(s types.Stream) (valueType byte) {
	valueType = rdb.TypeStream1
	need := func(needed bool, newer byte) {
		if needed {
			valueType = max(valueType, newer)
		}
	}
	state := s.State()
	need(state.MaxDeletedID != types.StreamID{} || state.EntriesAdded != int64(s.Len()), rdb.TypeStream2)
	need(s.Len() == 0, rdb.TypeStream2) // From the first form, Redis gives an empty stream the highest first ID.
	need(s.HasIdempotence(), rdb.TypeStream4)
	for rank := range s.GroupCount() {
		g := s.GroupAt(rank)
		need(g.EntriesRead != s.EstimateEntriesRead(g.LastID), rdb.TypeStream2)
		for c := range g.Consumers() {
			need(c.ActiveAt != c.SeenAt, rdb.TypeStream3)
		}
		need(g.OwnedCount(0) > 0, rdb.TypeStream5)
	}
	return valueType
}

func (e *encoder) stream(valueType byte, s types.Stream) {
	nodes := 0
	eachNode(s, func(types.StreamID, int) { nodes++ })
	e.Count(nodes)
	eachNode(s, func(first types.StreamID, entries int) { e.streamNode(s, first, entries) })
	state := s.State()
	e.Count(s.Len())
	e.id(state.LastID)
	if valueType >= rdb.TypeStream2 {
		e.id(s.FirstID())
		e.id(state.MaxDeletedID)
		e.Length(uint64(state.EntriesAdded))
	}
	e.Count(s.GroupCount())
	for rank := range s.GroupCount() {
		e.group(valueType, s.GroupAt(rank))
	}
	if valueType >= rdb.TypeStream4 {
		e.idempotence(s)
	}
}

// eachNode divides the entries into nodes.
func eachNode(s types.Stream, visit func(first types.StreamID, entries int)) {
	var first types.StreamID
	var entries, size int
	s.Range(types.StreamID{}, types.MaxStreamID, false, math.MaxInt, func(entry types.StreamEntry) {
		if entries == maxNodeEntries || entries > 0 && size+entry.StoredBytes() > maxNodeBytes {
			visit(first, entries)
			entries, size = 0, 0
		}
		if entries == 0 {
			first = entry.ID
		}
		entries, size = entries+1, size+entry.StoredBytes()
	})
	if entries > 0 {
		visit(first, entries)
	}
}

func (e *encoder) streamNode(s types.Stream, first types.StreamID, entries int) {
	e.node.Reset()
	e.node.Int(int64(entries))
	e.node.Int(0)
	s.Range(first, types.MaxStreamID, false, entries, func(entry types.StreamEntry) {
		if entry.ID == first {
			e.masterEntry(entry)
		}
		e.streamEntry(entry, first)
	})
	e.Count(rawIDBytes)
	e.rawID(first)
	e.String(e.node.Finish())
}

func (e *encoder) masterEntry(entry types.StreamEntry) {
	e.master.reset()
	e.node.Int(int64(entry.Len() / 2))
	isField := true
	for text := range entry.Strings {
		if isField {
			e.master.add(text)
			e.node.String(text)
		}
		isField = !isField
	}
	e.node.Int(0)
}

func (e *encoder) hasMasterFields(entry types.StreamEntry) bool {
	if entry.Len() != 2*e.master.count() {
		return false
	}
	i := 0
	for text := range entry.Strings {
		if i%2 == 0 && !bytes.Equal(text, e.master.at(i/2)) {
			return false
		}
		i++
	}
	return true
}

func (e *encoder) streamEntry(entry types.StreamEntry, first types.StreamID) {
	same, fields := e.hasMasterFields(entry), int64(entry.Len()/2)
	if same {
		e.node.Int(entrySameFields)
	} else {
		e.node.Int(0)
	}
	e.node.Int(int64(entry.ID.Millis - first.Millis))
	e.node.Int(int64(entry.ID.Sequence - first.Sequence))
	if !same {
		e.node.Int(fields)
	}
	isField := true
	for text := range entry.Strings {
		if !isField || !same {
			e.node.String(text)
		}
		isField = !isField
	}
	e.node.Int(entryElements(fields, same))
}

func (e *encoder) id(id types.StreamID) {
	e.Length(id.Millis)
	e.Length(id.Sequence)
}

func (e *encoder) rawID(id types.StreamID) {
	raw := encodeRawID(id)
	e.Raw(raw[:])
}

func (e *encoder) group(valueType byte, g types.Group) {
	e.String(g.Name)
	e.id(g.LastID)
	if valueType >= rdb.TypeStream2 {
		e.Length(uint64(g.EntriesRead))
	}
	e.Count(g.PendingCount())
	for p := range g.PendingFrom(types.StreamID{}) {
		e.rawID(p.ID)
		e.Uint64(uint64(p.DeliveredAt))
		e.Length(uint64(p.Deliveries))
	}
	e.Count(g.ConsumerCount())
	for c := range g.Consumers() {
		e.String(c.Name)
		e.Uint64(uint64(c.SeenAt))
		if valueType >= rdb.TypeStream3 {
			e.Uint64(uint64(c.ActiveAt))
		}
		e.Count(g.OwnedCount(c.Number))
		for p := range g.OwnedFrom(c.Number, types.StreamID{}) {
			e.rawID(p.ID)
		}
	}
	if valueType >= rdb.TypeStream5 {
		e.Count(g.OwnedCount(0))
		for id := range g.GivenBack {
			e.rawID(id)
		}
	}
}

func (e *encoder) idempotence(s types.Stream) {
	state, left := s.Idempotence(), 0
	e.Length(uint64(state.Seconds))
	e.Length(uint64(state.MaxSize))
	e.Length(uint64(state.Producers()))
	s.Tokens(func(producer, token []byte, id types.StreamID) {
		if left == 0 {
			left = s.TokensOf(producer)
			e.String(producer)
			e.Count(left)
		}
		left--
		e.String(token)
		e.id(id)
	})
	e.Length(uint64(state.Added))
	e.Length(uint64(state.Duplicates))
}

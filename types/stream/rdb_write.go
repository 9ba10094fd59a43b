package stream

import (
	"bytes"
	"errors"
	"math"
	"sync"

	"cairn/codec/rdb"
	"cairn/storage"
)

// A node is filled as Redis does by default.
const maxNodeEntries, maxNodeBytes = 100, 4096

// encoder writes one stream after another.
type encoder struct {
	*rdb.Writer
	node        rdb.ListpackBuilder
	largestNode int // In bytes.
	master      fieldNames
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func writeRDB(w *rdb.Writer, valueType byte, key storage.Key) {
	e := encoders.Get().(*encoder)
	e.Writer = w
	e.stream(valueType, Stream{key})
	if e.largestNode+e.master.footprint() <= maxPooledBytes {
		e.Writer = nil
		encoders.Put(e)
	}
}

// valueTypeOf returns the oldest type from which Redis would load this very stream.
func valueTypeOf(key storage.Key) (valueType byte) {
	s := Stream{key}
	valueType = rdb.TypeStream1
	need := func(needed bool, newer byte) {
		if needed {
			valueType = max(valueType, newer)
		}
	}
	state := s.State()
	need(state.MaxDeletedID != ID{} || state.EntriesAdded != int64(s.Len()), rdb.TypeStream2)
	need(s.Len() == 0, rdb.TypeStream2) // From the first form, Redis gives an empty stream the highest first ID.
	need(s.hasIdempotence(), rdb.TypeStream4)
	for rank := range s.GroupCount() {
		g := s.GroupAt(rank)
		need(g.EntriesRead != s.estimateEntriesRead(g.LastID), rdb.TypeStream2)
		for c := range g.Consumers() {
			need(c.ActiveAt != c.SeenAt, rdb.TypeStream3)
		}
		need(g.OwnedCount(0) > 0, rdb.TypeStream5)
	}
	return valueType
}

// valkeyTypeOf leaves out what serves idempotence, which Valkey lacks.
func valkeyTypeOf(key storage.Key) (byte, error) {
	if valueTypeOf(key) == rdb.TypeStream5 {
		return rdb.TypeStream3, errors.New("it has entries that XNACK gave back; claim or acknowledge them")
	}
	return rdb.TypeStream3, nil
}

func (e *encoder) stream(valueType byte, s Stream) {
	nodes := 0
	eachNode(s, func(ID, int) { nodes++ })
	e.Count(nodes)
	eachNode(s, func(first ID, entries int) { e.writeNode(s, first, entries) })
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
func eachNode(s Stream, visit func(first ID, entries int)) {
	var first ID
	var entries, size int
	s.Range(ID{}, MaxID, false, math.MaxInt, func(entry Entry) {
		if entries == maxNodeEntries || entries > 0 && size+entry.storedBytes() > maxNodeBytes {
			visit(first, entries)
			entries, size = 0, 0
		}
		if entries == 0 {
			first = entry.ID
		}
		entries, size = entries+1, size+entry.storedBytes()
	})
	if entries > 0 {
		visit(first, entries)
	}
}

func (e *encoder) writeNode(s Stream, first ID, entries int) {
	e.node.Reset()
	e.node.Int(int64(entries))
	e.node.Int(0)
	s.Range(first, MaxID, false, entries, func(entry Entry) {
		if entry.ID == first {
			e.masterEntry(entry)
		}
		e.entry(entry, first)
	})
	e.Count(idBytes)
	e.rawID(first)
	node := e.node.Finish()
	e.largestNode = max(e.largestNode, len(node))
	e.String(node)
}

func (e *encoder) masterEntry(entry Entry) {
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

func (e *encoder) hasMasterFields(entry Entry) bool {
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

func (e *encoder) entry(entry Entry, first ID) {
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

func (e *encoder) id(id ID) {
	e.Length(id.Millis)
	e.Length(id.Sequence)
}

func (e *encoder) rawID(id ID) {
	var room [idBytes]byte
	e.Raw(id.appendKey(room[:0]))
}

func (e *encoder) group(valueType byte, g Group) {
	e.String(g.Name)
	e.id(g.LastID)
	if valueType >= rdb.TypeStream2 {
		e.Length(uint64(g.EntriesRead))
	}
	e.Count(g.PendingCount())
	for p := range g.PendingFrom(ID{}) {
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
		for p := range g.OwnedFrom(c.Number, ID{}) {
			e.rawID(p.ID)
		}
	}
	if valueType >= rdb.TypeStream5 {
		e.Count(g.OwnedCount(0))
		for id := range g.givenBack {
			e.rawID(id)
		}
	}
}

func (e *encoder) idempotence(s Stream) {
	state, left := s.Idempotence(), 0
	e.Length(uint64(state.Seconds))
	e.Length(uint64(state.MaxSize))
	e.Length(uint64(state.Producers()))
	s.Tokens(func(producer, token []byte, id ID) {
		if left == 0 {
			left = s.tokensOf(producer)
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

// Package bloom is the Bloom filter type: it tells whether an item may have been added, and grows in layers.
package bloom

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"cairn/storage"
	"cairn/types"
)

// Errors of Bloom filters.
const (
	ErrNotFound types.Error = "ERR not found"
	ErrFull     types.Error = "ERR non scaling filter is full"
	errLimit    types.Error = "ERR problem inserting into filter"
	errExists   types.Error = "ERR item exists"
	errBadData  types.Error = "ERR received bad data"
)

// dumpBytes is the most that Bloom.Dump gives at a time.
const dumpBytes = 1 << 20

// Filter is a key that holds a scalable Bloom filter. It may be missing.
type Filter struct{ key storage.Key }

// Options shape a new filter.
type Options struct {
	ErrorRate float64 // Between 0 and 1.
	Capacity  int64   // From 1 to MaxCapacity.
	Expansion int64   // Up to MaxExpansion. 0 makes a filter that does not grow.
}

// Info describes a filter.
type Info struct{ Capacity, Bytes, Layers, Items, Expansion int64 }

// Open fails with ErrWrongType for a key of another type.
func Open(tx *storage.Tx, name []byte) (Filter, error) {
	key, err := types.Open(tx, name, Type)
	return Filter{key}, err
}

// Exists reports whether there is a filter.
func (b Filter) Exists() bool { return b.key.Type() == Type }

func (b Filter) header() bloomHeader {
	return decodeHeader(b.key.Bytes().Slice(0, headerBytes))
}

// Reserve creates an empty filter. Its layer takes no space until it is used.
func (b Filter) Reserve(options Options) error {
	if b.Exists() {
		return errExists
	}
	return b.create(newHeader(options).encode())
}

func (b Filter) create(header []byte) error {
	length, ok := measure(header)
	if !ok {
		return errBadData
	}
	b.key.SetBytes(Type, header, 0)
	b.key.Bytes().WriteAt(length, nil)
	return nil
}

// Has reports whether an item may have been added.
func (b Filter) Has(item []byte) bool {
	if !b.Exists() {
		return false
	}
	_, found := b.find(b.header(), xxh3.Hash128(item))
	return found
}

// find returns the layer that has an item, or else the last one.
func (b Filter) find(h bloomHeader, hash xxh3.Uint128) (l layer, found bool) {
	for l = h.firstLayer(); !b.layerHas(l, hash); {
		if !h.advance(&l) {
			return l, false
		}
	}
	return l, true
}

func (b Filter) layerHas(l layer, hash xxh3.Uint128) bool {
	start, probe := l.probe(hash)
	block := b.key.Bytes().Piece(start, start+l.blockBytes) // Where it stops short, zeros follow.
	for range l.hashes {
		if at, mask := probe.nextBit(l.blockBytes); at >= len(block) || block[at]&mask == 0 {
			return false
		}
	}
	return true
}

// Add puts an item in a filter that exists, and reports false if it seemed to be there.
// It fails, and writes nothing, if the filter is full and cannot grow.
func (b Filter) Add(item []byte) (added bool, err error) {
	h, hash, data := b.header(), xxh3.Hash128(item), b.key.Bytes()
	l, found := b.find(h, hash)
	if found {
		return false, nil
	}
	h.items++
	if h.items > l.capacitySoFar {
		if h.expansion == 0 {
			return false, ErrFull
		}
		if !h.advance(&l) {
			return false, errLimit
		}
		data.WriteAt(l.end(), nil)
	}
	start, probe := l.probe(hash)
	for range l.hashes {
		at, mask := probe.nextBit(l.blockBytes)
		if old := data.Piece(start+at, start+at+1)[0]; old&mask == 0 {
			data.WriteAt(start+at, []byte{old | mask})
		}
	}
	var items [8]byte
	binary.LittleEndian.PutUint64(items[:], uint64(h.items))
	data.WriteAt(itemsAt, items[:])
	return true, nil
}

// Info is all zeros for a missing filter.
func (b Filter) Info() Info {
	if !b.Exists() {
		return Info{}
	}
	h := b.header()
	last := h.lastLayer()
	return Info{last.capacitySoFar, int64(last.end()), int64(last.index) + 1, h.items, int64(h.expansion)}
}

// Dump returns a piece of a filter that exists, and the cursor both to load it with
// and to get the next by. Cursor 0 starts with the header, and 0 comes back at the end.
// Any other is 1 more than the bytes given since the header.
func (b Filter) Dump(cursor int64) (piece []byte, next int64) {
	data := b.key.Bytes()
	switch {
	case cursor == 0:
		return data.Slice(0, headerBytes), 1
	case cursor < 0 || cursor > int64(data.Len()-headerBytes):
		return nil, 0
	}
	from := headerBytes + int(cursor) - 1
	piece = data.Slice(from, min(from+dumpBytes, data.Len()))
	return piece, cursor + int64(len(piece))
}

// Load takes what Dump gave. The header creates the filter, and no later piece can change it.
func (b Filter) Load(cursor int64, piece []byte) error {
	data := b.key.Bytes()
	switch before, room := cursor-1-int64(len(piece)), int64(data.Len()-headerBytes); {
	case !b.Exists() && cursor == 1:
		return b.create(piece)
	case !b.Exists():
		return ErrNotFound
	case cursor <= 0 || cursor < int64(len(piece)):
		return errBadData
	case before < 0 || before >= room:
		return types.Error("ERR invalid offset - no link found")
	case cursor-1 > room:
		return types.Error("ERR invalid chunk - Too big for current filter")
	}
	// Writing only the chunks that differ keeps the unused ones from taking space.
	for at := headerBytes + int(cursor) - 1 - len(piece); len(piece) > 0; {
		old := data.Piece(at, at+len(piece))
		size := len(old)
		if !bytes.HasPrefix(piece, old) {
			data.WriteAt(at, piece[:size])
		}
		at, piece = at+size, piece[size:]
	}
	return nil
}

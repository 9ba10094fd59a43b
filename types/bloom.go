package types

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/zeebo/xxh3"

	"cairn/storage"
)

// Errors of Bloom filters.
const (
	ErrBloomNotFound Error = "ERR not found"
	ErrBloomFull     Error = "ERR non scaling filter is full"
	errBloomLimit    Error = "ERR problem inserting into filter"
	errBloomExists   Error = "ERR item exists"
	errBloomBadData  Error = "ERR received bad data"
)

// bloomDumpBytes is the most that Bloom.Dump gives at a time.
const bloomDumpBytes = 1 << 20

func init() { kinds[TypeBloom] = kind{name: "MBbloom--", check: checkBloom} }

func checkBloom(key storage.Key) error {
	data := key.Bytes()
	if length, ok := measureBloom(data.Slice(0, min(data.Len(), bloomHeaderBytes))); !ok || length != data.Len() {
		return errors.New("the Bloom filter's header does not describe it")
	}
	return nil
}

// Bloom is a key that holds a scalable Bloom filter. It may be missing.
type Bloom struct{ key storage.Key }

// BloomOptions shape a new filter.
type BloomOptions struct {
	ErrorRate float64 // Between 0 and 1.
	Capacity  int64   // From 1 to MaxBloomCapacity.
	Expansion int64   // Up to MaxBloomExpansion. 0 makes a filter that does not grow.
}

// BloomInfo describes a filter.
type BloomInfo struct{ Capacity, Bytes, Layers, Items, Expansion int64 }

// OpenBloom fails with ErrWrongType for a key of another type.
func OpenBloom(tx *storage.Tx, name []byte) (Bloom, error) {
	key, err := open(tx, name, TypeBloom)
	return Bloom{key}, err
}

// Exists reports whether there is a filter.
func (b Bloom) Exists() bool { return b.key.Type() == TypeBloom }

func (b Bloom) header() bloomHeader {
	return decodeBloomHeader(b.key.Bytes().Slice(0, bloomHeaderBytes))
}

// Reserve creates an empty filter. Its layer takes no space until it is used.
func (b Bloom) Reserve(options BloomOptions) error {
	if b.Exists() {
		return errBloomExists
	}
	return b.create(newBloomHeader(options).encode())
}

func (b Bloom) create(header []byte) error {
	length, ok := measureBloom(header)
	if !ok {
		return errBloomBadData
	}
	b.key.SetBytes(TypeBloom, header, 0)
	b.key.Bytes().WriteAt(length, nil)
	return nil
}

// Has reports whether an item may have been added.
func (b Bloom) Has(item []byte) bool {
	if !b.Exists() {
		return false
	}
	_, found := b.find(b.header(), xxh3.Hash128(item))
	return found
}

// find returns the layer that has an item, or else the last one.
func (b Bloom) find(h bloomHeader, hash xxh3.Uint128) (l bloomLayer, found bool) {
	for l = h.firstLayer(); !b.layerHas(l, hash); {
		if !h.advance(&l) {
			return l, false
		}
	}
	return l, true
}

func (b Bloom) layerHas(l bloomLayer, hash xxh3.Uint128) bool {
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
func (b Bloom) Add(item []byte) (added bool, err error) {
	h, hash, data := b.header(), xxh3.Hash128(item), b.key.Bytes()
	l, found := b.find(h, hash)
	if found {
		return false, nil
	}
	if h.items++; h.items > l.capacitySoFar {
		if h.expansion == 0 {
			return false, ErrBloomFull
		}
		if !h.advance(&l) {
			return false, errBloomLimit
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
	data.WriteAt(bloomItemsAt, items[:])
	return true, nil
}

// Info is all zeros for a missing filter.
func (b Bloom) Info() BloomInfo {
	if !b.Exists() {
		return BloomInfo{}
	}
	h := b.header()
	last := h.lastLayer()
	return BloomInfo{last.capacitySoFar, int64(last.end()), int64(last.index) + 1, h.items, int64(h.expansion)}
}

// Dump returns a piece of a filter that exists, and the cursor both to load it with
// and to get the next by. Cursor 0 starts with the header, and 0 comes back at the end.
// Any other is 1 more than the bytes given since the header.
func (b Bloom) Dump(cursor int64) (piece []byte, next int64) {
	data := b.key.Bytes()
	switch {
	case cursor == 0:
		return data.Slice(0, bloomHeaderBytes), 1
	case cursor < 0 || cursor > int64(data.Len()-bloomHeaderBytes):
		return nil, 0
	}
	from := bloomHeaderBytes + int(cursor) - 1
	piece = data.Slice(from, min(from+bloomDumpBytes, data.Len()))
	return piece, cursor + int64(len(piece))
}

// Load takes what Dump gave. The header creates the filter, and no later piece can change it.
func (b Bloom) Load(cursor int64, piece []byte) error {
	data := b.key.Bytes()
	switch before, room := cursor-1-int64(len(piece)), int64(data.Len()-bloomHeaderBytes); {
	case !b.Exists() && cursor == 1:
		return b.create(piece)
	case !b.Exists():
		return ErrBloomNotFound
	case cursor <= 0 || cursor < int64(len(piece)):
		return errBloomBadData
	case before < 0 || before >= room:
		return Error("ERR invalid offset - no link found")
	case cursor-1 > room:
		return Error("ERR invalid chunk - Too big for current filter")
	}
	// Writing only the chunks that differ keeps the unused ones from taking space.
	for at := bloomHeaderBytes + int(cursor) - 1 - len(piece); len(piece) > 0; {
		old := data.Piece(at, at+len(piece))
		size := len(old)
		if !bytes.HasPrefix(piece, old) {
			data.WriteAt(at, piece[:size])
		}
		at, piece = at+size, piece[size:]
	}
	return nil
}

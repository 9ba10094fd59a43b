package bloom

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// Everything in this file is part of the stored format. It uses only integers, so
// that all machines agree on where an item's bits lie.

// Limits of a Bloom filter's first layer, and of how the next ones grow. They are Redis's.
const (
	MaxCapacity  = 1 << 30
	MaxExpansion = 1 << 15
)

const (
	maxLayers = 64
	maxBytes  = 16 << 30
	// maxHashes makes 2^-64 the lowest error rate. Much beyond it, the uneven
	// load of blocks would outweigh a layer's spare bits.
	maxHashes = 64

	magic       = "cBF1"
	itemsAt     = 16
	headerBytes = 24
)

// bloomHeader begins a filter's bytes, and fixes the place of all its layers.
type bloomHeader struct {
	hashes    uint16 // Bits per item in the first layer.
	expansion uint16 // 0 for a filter that does not grow.
	capacity  int64  // Of the first layer.
	items     int64
}

// newHeader rounds the error rate down to a power of two. Each layer of a filter
// that grows gets half the rate of the one before, so that all sum to the whole.
func newHeader(o Options) bloomHeader {
	_, exponent := math.Frexp(min(o.ErrorRate, 0.25))
	hashes := 1 - exponent
	if o.Expansion > 0 {
		hashes++
	}
	return bloomHeader{hashes: uint16(min(hashes, maxHashes)), expansion: uint16(o.Expansion), capacity: o.Capacity}
}

func (h bloomHeader) encode() []byte {
	le := binary.LittleEndian
	b := le.AppendUint16(le.AppendUint16([]byte(magic), h.hashes), h.expansion)
	return le.AppendUint64(le.AppendUint64(b, uint64(h.capacity)), uint64(h.items))
}

func decodeHeader(b []byte) bloomHeader {
	le := binary.LittleEndian
	return bloomHeader{le.Uint16(b[4:]), le.Uint16(b[6:]), int64(le.Uint64(b[8:])), int64(le.Uint64(b[itemsAt:]))}
}

// measure returns the length of the filter that has this header, or false if none can.
func measure(header []byte) (length int, ok bool) {
	if len(header) != headerBytes || string(header[:len(magic)]) != magic {
		return 0, false
	}
	h := decodeHeader(header)
	if h.hashes < 1 || h.hashes > maxHashes || h.expansion > MaxExpansion ||
		h.capacity < 1 || h.capacity > MaxCapacity || h.items < 0 {
		return 0, false
	}
	last := h.lastLayer()
	return last.end(), h.items <= last.capacitySoFar
}

// layer is a plain Bloom filter. It is cut into blocks that each lie within one
// chunk, and an item has all its bits in one block.
type layer struct {
	index, hashes             int
	start, blocks, blockBytes int
	capacity, capacitySoFar   int64
}

func (l layer) end() int { return l.start + l.blocks*l.blockBytes }

// placeAt sizes a layer and puts it at an offset or, if it would cross the end of that chunk, in the next.
func (l *layer) placeAt(start int) {
	// An error rate of 2^-hashes takes 1.44 bits for each hash of each item. The rest
	// of 1.5, and eight more bytes, make up for blocks and for tiny layers.
	const chunk = 8 << 10 // It divides storage.ChunkBytes, so a block is one read.
	size := int(l.capacity)*l.hashes*3/16 + 8
	if start%chunk+size > chunk {
		start = (start + chunk - 1) / chunk * chunk
	}
	l.start, l.blocks, l.blockBytes = start, (size+chunk-1)/chunk, min(size, chunk)
}

func (h bloomHeader) firstLayer() layer {
	l := layer{hashes: int(h.hashes), capacity: h.capacity, capacitySoFar: h.capacity}
	l.placeAt(headerBytes)
	return l
}

// nextLayer reports false if the filter cannot have another.
func (h bloomHeader) nextLayer(l layer) (next layer, ok bool) {
	next = layer{index: l.index + 1, hashes: min(l.hashes+1, maxHashes), capacity: l.capacity * int64(h.expansion)}
	next.capacitySoFar = l.capacitySoFar + next.capacity
	next.placeAt(l.end())
	return next, h.expansion > 0 && next.index < maxLayers && next.end() <= maxBytes
}

// advance moves to the next layer that holds items, if there is one. Layers fill in order.
func (h bloomHeader) advance(l *layer) bool {
	if h.items <= l.capacitySoFar {
		return false
	}
	next, ok := h.nextLayer(*l)
	if ok {
		*l = next
	}
	return ok
}

func (h bloomHeader) lastLayer() layer {
	for l := h.firstLayer(); ; {
		if !h.advance(&l) {
			return l
		}
	}
}

// bloomProbe draws an item's block and then its bits: a SplitMix64 generator whose
// state and step are the item's hash. Plain double hashing would repeat too often within a block.
type bloomProbe struct{ state, step uint64 }

// probe returns the offset of the item's block, and the source of its bits.
func (l layer) probe(hash xxh3.Uint128) (block int, p bloomProbe) {
	p.step = hash.Hi | 1
	p.state = hash.Lo + uint64(l.index)*(1+maxHashes)*p.step
	block = l.start + p.below(l.blocks)*l.blockBytes
	return block, p
}

func (p *bloomProbe) below(n int) int {
	p.state += p.step
	x := (p.state ^ p.state>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	scaled, _ := bits.Mul64(x^x>>31, uint64(n))
	return int(scaled)
}

// nextBit returns a byte of a block, and a bit of that.
func (p *bloomProbe) nextBit(blockBytes int) (at int, mask byte) {
	bit := p.below(8 * blockBytes)
	return bit / 8, 1 << (bit % 8)
}

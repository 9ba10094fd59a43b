package lookup

import (
	"bytes"
	"cairn/storage/format"
	"encoding/binary"
	"math/bits"

	"github.com/cockroachdb/pebble/v2"
	"github.com/zeebo/xxh3"
)

// FilterPolicy is the only kind of filter that a Reader consults.
//
// It is a split-block Bloom filter: a key sets one bit in each of the eight words
// of one 64-byte line. Unlike Pebble's own, it lets a key be hashed once for all
// tables, and their lines be fetched from memory together.
type FilterPolicy struct {
	// Fine makes filters that are half as large again, and wrong a seventh as often. All are read alike.
	Fine bool
}

const (
	lineWords, lineBytes = 8, 64
	// bitsPerKey gives about 0.7% of false positives.
	bitsPerKey, fineBitsPerKey = 11, 16
)

// probe is what a key sets in a filter.
type probe struct {
	hash  uint64
	masks [lineWords]uint64
}

func (p *probe) init(filterKey []byte) { p.initHashed(xxh3.Hash(filterKey)) }

func (p *probe) initHashed(hash uint64) {
	p.hash = hash
	picks := hash * 0x9E3779B97F4A7C15 // The line goes by the hash's high bits, so these must not.
	for i := range p.masks {
		p.masks[i] = 1 << (picks >> (16 + 6*i) & 63)
	}
}

func (p *probe) line(filter []byte) *[lineBytes]byte {
	line, _ := bits.Mul64(p.hash, uint64(len(filter)/lineBytes))
	return (*[lineBytes]byte)(filter[line*lineBytes:])
}

func (p *probe) isIn(line *[lineBytes]byte) bool {
	var missing uint64
	for i, mask := range &p.masks {
		missing |= mask &^ binary.LittleEndian.Uint64(line[8*i:])
	}
	return missing == 0
}

// Name stands in each table, so it must change with the filter's layout.
func (FilterPolicy) Name() string { return "cairn.SplitBlock1" }

// MayContain serves Pebble's own iterators.
func (FilterPolicy) MayContain(_ pebble.FilterType, filter, key []byte) bool {
	var p probe
	p.init(format.FilterKey(key))
	return p.isIn(p.line(filter))
}

// NewWriter begins a table's filter.
func (p FilterPolicy) NewWriter(pebble.FilterType) pebble.FilterWriter {
	if p.Fine {
		return &filterWriter{bitsPerKey: fineBitsPerKey}
	}
	return &filterWriter{bitsPerKey: bitsPerKey}
}

type filterWriter struct {
	bitsPerKey int
	hashes     []uint64
	shelf      []byte // What the last member's key began with.
}

// AddKey also enters the shelf of each member, for scans.
func (w *filterWriter) AddKey(key []byte) {
	if len(key) >= format.ShelfKeyBytes && key[0] == format.TagMember {
		if shelf := key[:format.ShelfKeyBytes]; !bytes.Equal(shelf, w.shelf) {
			w.shelf, w.hashes = append(w.shelf[:0], shelf...), append(w.hashes, xxh3.Hash(shelf))
		}
		if len(format.FilterKey(key)) == format.ShelfKeyBytes {
			return
		}
	}
	w.hashes = append(w.hashes, xxh3.Hash(key))
}

func (w *filterWriter) Finish(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, (len(w.hashes)*w.bitsPerKey/(8*lineBytes)+1)*lineBytes)...)
	var p probe
	for _, hash := range w.hashes {
		p.initHashed(hash)
		line := p.line(dst[start:])
		for i, mask := range &p.masks {
			binary.LittleEndian.PutUint64(line[8*i:], binary.LittleEndian.Uint64(line[8*i:])|mask)
		}
	}
	w.hashes, w.shelf = w.hashes[:0], nil
	return dst
}

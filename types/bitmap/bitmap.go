// Package bitmap reads and writes a string as bits, and as integers of any width.
package bitmap

import (
	"encoding/binary"
	"math/bits"

	"cairn/storage"
	"cairn/types"
	"cairn/types/str"
)

// Bitmap is a string key, which may be missing, seen as bits. Bit 0 is the highest bit of its first byte.
type Bitmap struct{ str.String }

// Open fails with ErrWrongType for a key that is not a string.
func Open(tx *storage.Tx, name []byte) (Bitmap, error) {
	value, err := str.Open(tx, name)
	return Bitmap{value}, err
}

// Range is a range of a string, in bytes or bits. Both ends are included, and
// negative ones count from the string's end.
type Range struct {
	Start, End int64
	InBits     bool
}

// span returns the first and the last bit of the range, or false if it has none.
func (r Range) span(b Bitmap) (first, last int64, ok bool) {
	unit, length := int64(8), int64(b.Len())
	if r.InBits {
		unit, length = 1, length*8
	}
	resolve := func(index int64) int64 {
		if index < 0 {
			return max(0, index+length)
		}
		return index
	}
	start, end := resolve(r.Start), min(resolve(r.End), length-1)
	return start * unit, (end+1)*unit - 1, start <= end
}

func bitMask(offset int64) byte { return 0x80 >> (offset & 7) }

// Bit returns one bit. Those past the end are clear.
func (b Bitmap) Bit(offset int64) bool { return b.ByteAt(int(offset/8))&bitMask(offset) != 0 }

// SetBit changes one bit, growing the string to hold it, and returns what it was.
func (b Bitmap) SetBit(offset int64, on bool) (was bool) {
	at := int(offset / 8)
	holder := b.ByteAt(at)
	was = holder&bitMask(offset) != 0
	if was != on {
		holder ^= bitMask(offset)
	} else if at < b.Len() {
		return was
	}
	types.Ensure(b.Key, str.Type)
	b.WriteAt(at, []byte{holder})
	return was
}

// CountBits counts the set bits of a range.
func (b Bitmap) CountBits(r Range) (count int) {
	first, last, ok := r.span(b)
	if !ok || r.End < r.Start && r.Start < 0 {
		return 0
	}
	for piece := range b.Pieces(int(first/8), int(last/8)+1) {
		count += countOnes(piece)
	}
	if r.InBits {
		count -= bits.OnesCount8(b.ByteAt(int(first/8)) >> (8 - first%8))
		count -= bits.OnesCount8(b.ByteAt(int(last/8)) << (1 + last%8))
	}
	return count
}

func countOnes(b []byte) (count int) {
	word := binary.LittleEndian.Uint64
	for ; len(b) >= 32; b = b[32:] {
		count += bits.OnesCount64(word(b)) + bits.OnesCount64(word(b[8:])) +
			bits.OnesCount64(word(b[16:])) + bits.OnesCount64(word(b[24:]))
	}
	for _, c := range b {
		count += bits.OnesCount8(c)
	}
	return count
}

// FindBit returns the offset of the first bit of a range that is set, or clear, or
// else -1. An open-ended range goes on into the zeros after the string.
func (b Bitmap) FindBit(on bool, r Range, openEnded bool) int64 {
	first, last, ok := r.span(b)
	switch {
	case !b.Key.Exists() && !on:
		return 0
	case !ok:
		return -1
	}
	var unwanted byte
	if !on {
		unwanted = 0xff
	}
	at, end := int(first/8), int(last/8)+1
	wanted := (b.ByteAt(at) ^ unwanted) & (0xff >> (first % 8))
	if wanted == 0 {
		at = b.skipBytes(unwanted, at+1, end)
		wanted = b.ByteAt(at) ^ unwanted
	}
	if found := int64(at)*8 + int64(bits.LeadingZeros8(wanted)); found <= last || openEnded && !on {
		return found
	}
	return -1
}

// skipBytes returns the offset of the first byte from at on that is not filler, or end.
func (b Bitmap) skipBytes(filler byte, at, end int) int {
	for piece := range b.Pieces(at, end) {
		run := leadingRun(piece, filler)
		at += run
		if run < len(piece) {
			break
		}
	}
	return at
}

// leadingRun counts how many times filler stands at the start of b.
func leadingRun(b []byte, filler byte) (n int) {
	word := uint64(filler) * 0x0101010101010101
	for n+8 <= len(b) && binary.LittleEndian.Uint64(b[n:]) == word {
		n += 8
	}
	for n < len(b) && b[n] == filler {
		n++
	}
	return n
}

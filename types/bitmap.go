package types

import (
	"encoding/binary"
	"math/bits"
)

// A bitmap is a String. Bit 0 is the highest bit of its first byte.

// BitRange is a range of a string, in bytes or bits. Both ends are included, and
// negative ones count from the string's end.
type BitRange struct {
	Start, End int64
	InBits     bool
}

// span returns the first and the last bit of the range, or false if it has none.
func (r BitRange) span(s String) (first, last int64, ok bool) {
	unit, length := int64(8), int64(s.Len())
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

// byteAt is 0 past the string's end.
func (s String) byteAt(at int) byte {
	if at >= s.Len() {
		return 0
	}
	return s.Piece(at, at+1)[0]
}

// readAt fills dst from an offset on, with zeros past the string's end.
func (s String) readAt(dst []byte, at int) {
	for piece := range s.Pieces(at, min(at+len(dst), s.Len())) {
		dst = dst[copy(dst, piece):]
	}
	clear(dst)
}

func bitMask(offset int64) byte { return 0x80 >> (offset & 7) }

// Bit returns one bit. Those past the end are clear.
func (s String) Bit(offset int64) bool { return s.byteAt(int(offset/8))&bitMask(offset) != 0 }

// SetBit changes one bit, growing the string to hold it, and returns what it was.
func (s String) SetBit(offset int64, on bool) (was bool) {
	at := int(offset / 8)
	b := s.byteAt(at)
	if was = b&bitMask(offset) != 0; was != on {
		b ^= bitMask(offset)
	} else if at < s.Len() {
		return was
	}
	ensure(s.Key, TypeString)
	s.WriteAt(at, []byte{b})
	return was
}

// CountBits counts the set bits of a range.
func (s String) CountBits(r BitRange) (count int) {
	first, last, ok := r.span(s)
	if !ok || r.End < r.Start && r.Start < 0 {
		return 0
	}
	for piece := range s.Pieces(int(first/8), int(last/8)+1) {
		count += countOnes(piece)
	}
	if r.InBits {
		count -= bits.OnesCount8(s.byteAt(int(first/8)) >> (8 - first%8))
		count -= bits.OnesCount8(s.byteAt(int(last/8)) << (1 + last%8))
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
func (s String) FindBit(on bool, r BitRange, openEnded bool) int64 {
	first, last, ok := r.span(s)
	switch {
	case !s.Key.Exists() && !on:
		return 0
	case !ok:
		return -1
	}
	var unwanted byte
	if !on {
		unwanted = 0xff
	}
	at, end := int(first/8), int(last/8)+1
	wanted := (s.byteAt(at) ^ unwanted) & (0xff >> (first % 8))
	if wanted == 0 {
		at = s.skipBytes(unwanted, at+1, end)
		wanted = s.byteAt(at) ^ unwanted
	}
	if found := int64(at)*8 + int64(bits.LeadingZeros8(wanted)); found <= last || openEnded && !on {
		return found
	}
	return -1
}

// skipBytes returns the offset of the first byte from at on that is not filler, or end.
func (s String) skipBytes(filler byte, at, end int) int {
	for piece := range s.Pieces(at, end) {
		run := leadingRun(piece, filler)
		if at += run; run < len(piece) {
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

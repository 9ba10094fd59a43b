package rdb

import (
	"math"
	"sync"
)

// LZF is a run of tokens. The top three bits of a token's first byte are 0 for
// literal bytes, and otherwise the length of a copy of earlier output.
const (
	lzfReach      = 1 << 13 // How far back a copy may begin.
	lzfLongCopy   = 7       // Another byte adds to this length.
	lzfCopyBias   = 2       // A copy is so much longer than its token says.
	lzfMaxCopy    = lzfCopyBias + lzfLongCopy + 255
	lzfMaxLiteral = 32
	// lzfBlockBytes is how much is compressed or expanded at a time.
	lzfBlockBytes = 8 * lzfReach
)

var errLZF = Malformed("a compressed string is damaged")

// expand returns the next block of a compressed string.
func (r *Reader) expand() []byte {
	t := &r.text
	made := t.made[:copy(t.made, t.made[max(0, len(t.made)-lzfReach):])]
	start, offset := len(made), r.Offset()
	for end := start + int(min(t.left, lzfBlockBytes)); len(made) < end && uint64(r.Offset()-offset) < t.compressed && r.err == nil; {
		made = r.expandToken(made)
	}
	read, size := uint64(r.Offset()-offset), uint64(len(made)-start)
	if read > t.compressed || size > t.left || (size == t.left) != (read == t.compressed) {
		r.Fail(errLZF)
	}
	t.made, t.compressed = made, t.compressed-read
	return made[start:]
}

func (r *Reader) expandToken(made []byte) []byte {
	first := int(r.Uint8())
	length, low := first>>5, first&0x1f
	if length == 0 {
		return append(made, r.Fixed(low+1)...)
	}
	if length == lzfLongCopy {
		length += int(r.Uint8())
	}
	from := len(made) - (low<<8 | int(r.Uint8())) - 1
	if from < 0 {
		r.Fail(errLZF)
		return made
	}
	for length += lzfCopyBias; length > 0; { // A copy may overlap its own output.
		n := min(length, len(made)-from)
		made, length = append(made, made[from:from+n]...), length-n
	}
	return made
}

const lzfHashBits = 13

// compressor makes LZF. Its output depends only on the block that it is given,
// and that of several blocks may be joined.
type compressor struct {
	// seen has, for a hash of four bytes, where they last began, plus base.
	// Raising base empties it.
	seen [1 << lzfHashBits]uint32
	base uint32
	out  []byte
}

var compressors = sync.Pool{New: func() any { return &compressor{base: 1} }}

// compress takes at most lzfBlockBytes. Its result is valid until the next call.
func (c *compressor) compress(block []byte) []byte {
	if c.base > math.MaxUint32-2*lzfBlockBytes {
		clear(c.seen[:])
		c.base = 1
	}
	out, done := c.out[:0], 0
	for at := 0; at+4 <= len(block); {
		word := le.Uint32(block[at:])
		slot := &c.seen[word*2654435761>>(32-lzfHashBits)]
		from := int(*slot) - int(c.base)
		*slot = c.base + uint32(at)
		if from < 0 || at-from > lzfReach || le.Uint32(block[from:]) != word {
			at += 1 + (at-done)>>5 // Hurry through what does not compress.
			continue
		}
		length, most := 4, min(lzfMaxCopy, len(block)-at)
		for length < most && block[from+length] == block[at+length] {
			length++
		}
		out = appendCopy(appendLiterals(out, block[done:at]), at-from-1, length-lzfCopyBias)
		at += length
		done = at
	}
	c.out, c.base = appendLiterals(out, block[done:]), c.base+uint32(len(block))
	return c.out
}

func appendLiterals(out, literals []byte) []byte {
	for len(literals) > 0 {
		n := min(len(literals), lzfMaxLiteral)
		out, literals = append(append(out, byte(n-1)), literals[:n]...), literals[n:]
	}
	return out
}

func appendCopy(out []byte, distance, length int) []byte {
	if length < lzfLongCopy {
		return append(out, byte(length<<5|distance>>8), byte(distance))
	}
	return append(out, byte(lzfLongCopy<<5|distance>>8), byte(length-lzfLongCopy), byte(distance))
}

package rdb

import (
	"bufio"
	"errors"
	"io"
	"math"

	"cairn/codec"
)

// maxFixedBytes is the most that Fixed reads.
const maxFixedBytes = 256

var zeros [maxFixedBytes]byte

// Reader decodes a stream. It never allocates by a length that the stream claims.
//
// After its first failure it reads only zeros and empty strings, and its loops end.
// So Err need be asked only before what was read is relied on.
type Reader struct {
	// Limit is the longest string that may be read whole.
	Limit uint64
	// OnTooLong, if set, is asked about a longer one. Unless it fails, String passes over that, and gives a short one that is like no other.
	OnTooLong func() error

	in      *bufio.Reader
	window  []byte // What in has buffered.
	at      int    // How much of it was read.
	passed  int64  // What was read before it.
	summing bool
	sum     uint64 // Of what was read before it.
	err     error

	text     text
	elements Elements
	outer    *Reader // Set if this one reads a string of that one.
	copyTo   *Writer // Set during Copy.
}

// NewReader returns a reader from in. Unless that is a bufio.Reader, it may read ahead.
func NewReader(in io.Reader) *Reader {
	return &Reader{in: bufio.NewReader(in), Limit: math.MaxInt32}
}

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Fail stops the reader, unless err is nil or it has stopped already.
func (r *Reader) Fail(err error) {
	if r.err != nil || err == nil {
		return
	}
	if r.outer != nil {
		r.outer.Fail(err)
	}
	r.settle()
	r.err, r.text.left = err, 0
}

// Offset is how many bytes were read.
func (r *Reader) Offset() int64 { return r.passed + int64(r.at) }

// settle takes what was read out of the buffer.
func (r *Reader) settle() {
	if r.summing {
		r.sum = updateChecksum(r.sum, r.window[:r.at])
	}
	if r.copyTo != nil {
		r.copyTo.Raw(r.window[:r.at])
	}
	_, _ = r.in.Discard(r.at) // It is buffered.
	r.passed, r.window, r.at = r.Offset(), nil, 0
}

// fill makes the window at least n bytes long.
func (r *Reader) fill(n int) error {
	if r.err != nil {
		return r.err
	}
	r.settle()
	_, err := r.in.Peek(n)
	r.window, _ = r.in.Peek(r.in.Buffered())
	return err
}

// has reports whether n more bytes are in the window, and fails if they cannot be.
func (r *Reader) has(n int) bool { return len(r.window)-r.at >= n || r.refill(n) }

func (r *Reader) refill(n int) bool {
	err := r.fill(n)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	r.Fail(err)
	return err == nil
}

// Byte is Uint8 for where the stream may end. It then returns io.EOF.
func (r *Reader) Byte() (byte, error) {
	if r.at == len(r.window) {
		if err := r.fill(1); err != nil {
			return 0, err
		}
	}
	return r.Uint8(), nil
}

// Uint8 reads a type, an opcode or another single byte.
func (r *Reader) Uint8() byte {
	if !r.has(1) {
		return 0
	}
	r.at++
	return r.window[r.at-1]
}

// Fixed reads n bytes, at most 256, which are valid until the next read.
func (r *Reader) Fixed(n int) []byte {
	if !r.has(n) {
		return zeros[:n]
	}
	r.at += n
	return r.window[r.at-n : r.at]
}

// some reads from 1 to most bytes.
func (r *Reader) some(most uint64) []byte {
	if !r.has(1) {
		return nil
	}
	n := int(min(most, uint64(len(r.window)-r.at)))
	r.at += n
	return r.window[r.at-n : r.at]
}

// Uint64 reads eight bytes, the lowest first.
func (r *Reader) Uint64() uint64 { return le.Uint64(r.Fixed(8)) }

// Signed reads an integer of 1 to 8 bytes, the lowest first.
func (r *Reader) Signed(width int) int64 {
	b := r.Fixed(width)
	n := int64(int8(b[width-1]))
	for i := width - 2; i >= 0; i-- {
		n = n<<8 | int64(b[i])
	}
	return n
}

// Length reads a length or a count.
func (r *Reader) Length() uint64 { return r.lengthAfter(r.Uint8()) }

func (r *Reader) lengthAfter(first byte) uint64 {
	switch {
	case first&lengthTagMask == length6Bit:
		return uint64(first)
	case first&lengthTagMask == length14Bit:
		return uint64(first&^lengthTagMask)<<8 | uint64(r.Uint8())
	case first == length32Bit:
		return uint64(be.Uint32(r.Fixed(4)))
	case first == length64Bit:
		return be.Uint64(r.Fixed(8))
	}
	r.Fail(Malformed("a length has an unknown encoding"))
	return 0
}

// Counted reads a count, and yields so many times.
func (r *Reader) Counted(yield func() bool) {
	for left := r.Length(); left > 0 && r.err == nil && yield(); {
		left--
	}
}

// TextDouble reads a score of TypeSortedSetText.
func (r *Reader) TextDouble() float64 {
	switch length := r.Uint8(); length {
	case 253:
		return math.NaN()
	case 254:
		return math.Inf(1)
	case 255:
		return math.Inf(-1)
	default:
		return r.parseDouble(r.Fixed(int(length)))
	}
}

func (r *Reader) parseDouble(text []byte) float64 {
	f, _, ok := codec.Strtod(text)
	if !ok {
		r.Fail(Malformed("a score is not a number"))
	}
	return f
}

package bitmap

import (
	"encoding/binary"
	"math"

	"cairn/types"
	"cairn/types/number"
	"cairn/types/str"
)

// Field is an integer within a string, with its highest bit first.
type Field struct {
	Offset int64 // In bits.
	Width  int   // From 1 to 64, or to 63 if not Signed.
	Signed bool
}

// Overflow says what becomes of a number that does not fit its Field.
type Overflow uint8

// The number loses its high bits, becomes the nearest limit, or is not stored.
const (
	OverflowWrap Overflow = iota
	OverflowSaturate
	OverflowFail
)

// fieldWindow is the bytes that a field may touch.
type fieldWindow [9]byte

// End is the length of the shortest string that holds the field.
func (f Field) End() int { return int((f.Offset + int64(f.Width) + 7) / 8) }

func (f Field) limits() (low, high int64) {
	if f.Signed {
		return math.MinInt64 >> (64 - f.Width), math.MaxInt64 >> (64 - f.Width)
	}
	return 0, math.MaxInt64 >> (63 - f.Width)
}

// fromTop reads the field from the highest bits of a word.
func (f Field) fromTop(word uint64) int64 {
	if f.Signed {
		return int64(word) >> (64 - f.Width)
	}
	return int64(word >> (64 - f.Width))
}

func (f Field) toTop(n int64) uint64 { return uint64(n) << (64 - f.Width) }

// overflowed gives what to store for a number that is too high, or else too low.
func (f Field) overflowed(n int64, tooHigh bool, mode Overflow) (stored int64, ok bool) {
	switch low, high := f.limits(); {
	case mode != OverflowSaturate:
		return f.fromTop(f.toTop(n)), mode == OverflowWrap
	case tooHigh:
		return high, true
	default:
		return low, true
	}
}

// Grow pads a string with zeros to a length, creating it if need be.
func (b Bitmap) Grow(length int) {
	if length > b.Len() {
		types.Ensure(b.Key, str.Type)
		b.WriteAt(length, nil)
	}
}

// Field reads an integer. Bits past the string's end are clear.
func (b Bitmap) Field(f Field) int64 {
	var window fieldWindow
	at, shift := int(f.Offset/8), f.Offset%8
	b.ReadAt(window[:f.End()-at], at)
	return f.fromTop(binary.BigEndian.Uint64(window[:])<<shift | uint64(window[8]>>(8-shift)))
}

// SetField stores an integer in a string that exists, and returns the old one.
// It reports false if mode refused the number.
func (b Bitmap) SetField(f Field, n int64, mode Overflow) (old int64, ok bool) {
	old, ok = b.Field(f), true
	if low, high := f.limits(); n < low || n > high {
		// To Redis a negative number is too high for an unsigned field, and for a
		// signed one if its distance from the top overflows.
		n, ok = f.overflowed(n, !f.Signed || high-n < 0, mode)
	}
	if ok {
		b.flipField(f, old^n)
	}
	return old, ok
}

// AddToField is like SetField, but adds to the integer and returns the new one.
func (b Bitmap) AddToField(f Field, increment int64, mode Overflow) (sum int64, ok bool) {
	old := b.Field(f)
	sum, ok = number.AddInts(old, increment)
	if low, high := f.limits(); !ok || sum < low || sum > high {
		sum, ok = f.overflowed(sum, increment > 0, mode)
	}
	if ok {
		b.flipField(f, old^sum)
	}
	return sum, ok
}

// flipField inverts the bits of a field that are set in change.
func (b Bitmap) flipField(f Field, change int64) {
	if change == 0 {
		return
	}
	var window fieldWindow
	at, shift, top := int(f.Offset/8), f.Offset%8, f.toTop(change)
	b.ReadAt(window[:f.End()-at], at)
	binary.BigEndian.PutUint64(window[:], binary.BigEndian.Uint64(window[:])^top>>shift)
	window[8] ^= byte(top << (8 - shift))
	b.WriteAt(at, window[:f.End()-at])
}

package str

import (
	"cmp"
	"math"
	"strconv"

	"cairn/codec"
	"cairn/types"
	"cairn/types/number"
)

// Arithmetic is a kind of number that a string can hold: Integers or Floats.
type Arithmetic[N any] interface {
	// Limits are the least and the greatest finite number.
	Limits() (low, high N)
	Compare(a, b N) int
	// Add reports false for a sum beyond the limits.
	Add(a, b N) (sum N, ok bool)
	// Format gives the text that is stored.
	Format(n N) []byte

	read(s String) (N, error)
	difference(to, from N) (N, error)
}

// BoundedIncrement is an increment whose result must lie from Low to High.
type BoundedIncrement[N any] struct {
	Arithmetic    Arithmetic[N]
	By, Low, High N
	// Saturate turns a result beyond a bound into that bound. Otherwise it is refused.
	Saturate bool
}

// Outcome is what a BoundedIncrement makes of a number.
type Outcome[N any] struct {
	Value, Change N
	Refused       bool // Then Value is the old one.
}

// Try works out the increment of s. It writes nothing.
func (b BoundedIncrement[N]) Try(s String) (Outcome[N], error) {
	old, err := b.Arithmetic.read(s)
	if err != nil {
		return Outcome[N]{}, err
	}
	var zero N
	compare := b.Arithmetic.Compare
	value, fits := b.Arithmetic.Add(old, b.By)
	switch {
	case fits && compare(b.Low, value) <= 0 && compare(value, b.High) <= 0:
	case !b.Saturate:
		return Outcome[N]{Value: old, Refused: true}, nil
	case fits && compare(value, b.High) > 0, !fits && compare(b.By, zero) > 0:
		value = b.High
	default:
		value = b.Low
	}
	change, err := b.Arithmetic.difference(value, old)
	return Outcome[N]{Value: value, Change: change}, err
}

// Integers is the Arithmetic of 64-bit integers.
type Integers struct{}

// Limits implements Arithmetic.
func (Integers) Limits() (low, high int64) { return math.MinInt64, math.MaxInt64 }

// Compare implements Arithmetic.
func (Integers) Compare(a, b int64) int { return cmp.Compare(a, b) }

// Add implements Arithmetic.
func (Integers) Add(a, b int64) (sum int64, ok bool) { return number.AddInts(a, b) }

// Format implements Arithmetic.
func (Integers) Format(n int64) []byte { return strconv.AppendInt(nil, n, 10) }

func (Integers) read(s String) (int64, error) { return s.Int() }

func (Integers) difference(to, from int64) (int64, error) {
	if (to-from < 0) != (to < from) {
		return 0, types.Error("ERR applied increment would overflow")
	}
	return to - from, nil
}

// Floats is the Arithmetic of 80-bit floats.
type Floats struct{}

// Limits implements Arithmetic.
func (Floats) Limits() (low, high codec.LongDouble) {
	return codec.MaxLongDouble.Neg(), codec.MaxLongDouble
}

// Compare implements Arithmetic.
func (Floats) Compare(a, b codec.LongDouble) int { return a.Cmp(b) }

// Add implements Arithmetic.
func (Floats) Add(a, b codec.LongDouble) (sum codec.LongDouble, ok bool) {
	return number.AddFloats(a, b)
}

// Format implements Arithmetic.
func (Floats) Format(d codec.LongDouble) []byte { return d.Append(nil) }

func (Floats) read(s String) (codec.LongDouble, error) {
	d, err := s.Float()
	if !d.IsFinite() {
		err = types.Error("ERR value cannot be Infinity")
	}
	return d, err
}

func (f Floats) difference(to, from codec.LongDouble) (codec.LongDouble, error) {
	change, ok := f.Add(to, from.Neg())
	if !ok {
		return change, types.Error("ERR applied increment would be Infinity")
	}
	return change, nil
}

// Package number has Redis's rules for the numbers that values hold, which are the same in every type.
package number

import "cairn/codec"

// SpellsInteger reports whether text is the one way to write a 64-bit integer.
func SpellsInteger(text []byte) bool {
	_, ok := codec.ParseInt(text)
	return ok
}

// ZeroText is what a missing value counts as. It must not be changed.
var ZeroText = []byte("0")

// AddInts reports false for a sum that overflows.
func AddInts(a, b int64) (sum int64, ok bool) { return a + b, (a+b < a) == (b < 0) }

// AddFloats reports false for a sum that is not finite.
func AddFloats(a, b codec.LongDouble) (sum codec.LongDouble, ok bool) {
	sum = a.Add(b)
	return sum, sum.IsFinite()
}

// UnsignedZero turns -0 into 0.
func UnsignedZero(score float64) float64 {
	if score == 0 {
		return 0
	}
	return score
}

package codec

import "math"

const signBit = 1 << 63

// OrderedBits maps a double to an integer that sorts as the double does, with
// -0 just below 0. In big-endian order, so do its bytes.
func OrderedBits(f float64) uint64 {
	bits := math.Float64bits(f)
	if bits&signBit != 0 {
		return ^bits
	}
	return bits | signBit
}

// FromOrderedBits is the inverse of OrderedBits.
func FromOrderedBits(bits uint64) float64 {
	if bits&signBit == 0 {
		return math.Float64frombits(^bits)
	}
	return math.Float64frombits(bits &^ signBit)
}

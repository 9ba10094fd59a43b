package codec

import "math"

// ParseInt reads an integer as Redis does: only in the form that it would write
// itself, so with no plus sign, leading zero or space.
func ParseInt(text []byte) (n int64, ok bool) {
	const maxDigits = 19
	digits, limit := text, uint64(math.MaxInt64)
	if len(text) > 1 && text[0] == '-' {
		digits, limit = text[1:], limit+1
	}
	if len(digits) == 0 || len(digits) > maxDigits || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	var magnitude uint64
	for _, c := range digits {
		if c -= '0'; c > 9 {
			return 0, false
		}
		magnitude = 10*magnitude + uint64(c)
	}
	if magnitude > limit {
		return 0, false
	}
	if text[0] == '-' {
		return -int64(magnitude), true
	}
	return int64(magnitude), true
}

package codec

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
)

// ParseFloat reads a double as Redis does for a score: all of the text, in C's
// syntax, and neither NaN nor a number out of range.
func ParseFloat(text []byte) (f float64, ok bool) {
	if n, ok := ParseInt(text); ok {
		return float64(n), true
	}
	f, inRange, ok := Strtod(text)
	return f, ok && (inRange || skipsRangeCheck(text)) && !math.IsNaN(f)
}

// skipsRangeCheck reports whether Redis converts a well-formed number without
// strtod. It then takes 5e308 as infinity and 1e-330 as zero, with no error.
func skipsRangeCheck(text []byte) bool {
	const maxDigits, minScale, maxScale = 19, -342, 308
	mantissa, exponent, _ := strings.Cut(strings.ToLower(string(text)), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	scale, err := strconv.Atoi(cmp.Or(exponent, "0"))
	return err == nil && !bytes.ContainsAny(text, "xX") && len(strings.TrimLeft(whole+fraction, "+-0")) <= maxDigits &&
		minScale+len(fraction) <= scale && scale <= maxScale+len(fraction)
}

// Strtod reads all of text in the syntax of C's strtod, without leading space.
// A number out of range gives an infinity or zero.
func Strtod(text []byte) (f float64, inRange, ok bool) {
	if bytes.IndexByte(text, '_') >= 0 {
		return 0, false, false
	}
	s, exponentMarks := string(text), "eE"
	if bytes.ContainsAny(text, "xX") {
		if exponentMarks = "pP"; !bytes.ContainsAny(text, exponentMarks) {
			s += "p0"
		}
	}
	f, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return f, false, errors.Is(err, strconv.ErrRange)
	}
	if f != 0 {
		return f, true, true
	}
	if mark := bytes.IndexAny(text, exponentMarks); mark >= 0 {
		text = text[:mark]
	}
	return f, len(bytes.Trim(text, "+-.0xX")) == 0, true
}

// AppendFloat writes a double as Redis does in replies.
func AppendFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case f != 0 && math.Abs(f) <= 1<<62 && f == math.Trunc(f):
		return strconv.AppendInt(dst, int64(f), 10)
	case math.Signbit(f):
		dst, f = append(dst, '-'), -f
	}
	switch {
	case f == 0:
		return append(dst, '0')
	case math.IsInf(f, 0):
		return append(dst, "inf"...)
	}
	var room [20]byte
	digits, scale := grisu(f)
	return appendDecimal(dst, strconv.AppendUint(room[:0], digits, 10), scale)
}

// appendDecimal chooses between plain and scientific notation.
func appendDecimal(dst, digits []byte, scale int) []byte {
	const zeros = "0000000"
	point := len(digits) + scale
	exponent := max(point-1, 1-point)
	switch plainFraction := scale < 0 && (scale > -7 || exponent < 4); {
	case scale >= 0 && exponent < len(digits)+7:
		return append(append(dst, digits...), zeros[:scale]...)
	case plainFraction && point <= 0:
		return append(append(append(dst, "0."...), zeros[:-point]...), digits...)
	case plainFraction:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	}
	if dst = append(dst, digits[0]); len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	if dst = append(dst, 'e'); point > 0 {
		dst = append(dst, '+')
	}
	return strconv.AppendInt(dst, int64(point-1), 10)
}

package codec

import (
	"bytes"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// The x87 80-bit format, with exponents as big.Float counts them: for a mantissa in [0.5, 1).
const (
	longDoubleBits        = 64
	longDoubleMaxExponent = 16384
	longDoubleMinExponent = -16381 // Of a number that has all its bits.
	maxLongDoubleBytes    = 5<<10 - 1
)

// LongDouble is the 80-bit float in which Redis on x86-64 computes INCRBYFLOAT.
// It is never NaN. The zero value is 0, and a value never changes.
type LongDouble struct{ f *big.Float }

// MaxLongDouble is the largest finite value.
var MaxLongDouble = LongDouble{new(big.Float).SetMantExp(newLongDouble().SetUint64(math.MaxUint64), longDoubleMaxExponent-longDoubleBits)}

// These match a sign, whole digits, fraction digits and an exponent.
var (
	decimalFloat = regexp.MustCompile(`^([+-]?)([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?[0-9]+))?$`)
	hexFloat     = regexp.MustCompile(`^([+-]?)0[xX]([[:xdigit:]]*)(?:\.([[:xdigit:]]*))?(?:[pP]([+-]?[0-9]+))?$`)
	infinity     = regexp.MustCompile(`^[+-]?(?i:inf|infinity)$`)
)

// ParseLongDouble reads all of text in the syntax of C's strtold. Like Redis, it
// accepts an infinity, and refuses leading space, NaN and a number out of range.
func ParseLongDouble(text []byte) (LongDouble, bool) {
	if n, ok := ParseInt(text); ok {
		return LongDouble{newLongDouble().SetInt64(n)}, true
	}
	if len(text) > maxLongDoubleBytes {
		return LongDouble{}, false
	}
	s := string(text)
	if parts := decimalFloat.FindStringSubmatch(s); parts != nil {
		return composeLongDouble(parts, 10)
	}
	if parts := hexFloat.FindStringSubmatch(s); parts != nil {
		return composeLongDouble(parts, 16)
	}
	if infinity.MatchString(s) {
		return LongDouble{newLongDouble().SetInf(s[0] == '-')}, true
	}
	return LongDouble{}, false
}

// composeLongDouble rounds the exact value of a matched number once.
func composeLongDouble(parts []string, base int) (LongDouble, bool) {
	sign, whole, fraction := parts[1], parts[2], parts[3]
	digits, ok := new(big.Int).SetString(sign+whole+fraction, base)
	if !ok || digits.Sign() == 0 {
		return LongDouble{}, ok
	}
	// An absent exponent reads as 0, and one too long as the nearest that fits.
	written, _ := strconv.ParseInt(parts[4], 10, 24)
	exact, f := new(big.Float).SetInt(digits), newLongDouble()
	if base == 16 {
		f.Set(exact.SetMantExp(exact, int(written)-4*len(fraction)))
	} else if !scaleByTens(f, exact, int(written)-len(fraction), len(strings.TrimLeft(whole+fraction, "0"))) {
		return LongDouble{}, false
	}
	if d := fitLongDouble(f); d.IsFinite() && f.Sign() != 0 {
		return d, true
	}
	return LongDouble{}, false
}

// scaleByTens sets f to digits times ten to the scale. It does no work, and
// reports false, if that is sure to be out of range.
func scaleByTens(f, digits *big.Float, scale, digitCount int) bool {
	const outOfRange = 5000
	if magnitude := scale + digitCount; magnitude > outOfRange || magnitude < -outOfRange {
		return false
	}
	power := new(big.Float).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(scale, -scale))), nil))
	if scale < 0 {
		f.Quo(digits, power)
	} else {
		f.Mul(digits, power)
	}
	return true
}

func newLongDouble() *big.Float { return new(big.Float).SetPrec(longDoubleBits) }

// fitLongDouble brings f into the format's range: to an infinity above it, and
// to fewer bits, or none, below it.
func fitLongDouble(f *big.Float) LongDouble {
	switch exponent := f.MantExp(nil); {
	case exponent > longDoubleMaxExponent:
		f.SetInf(f.Signbit())
	case exponent < longDoubleMinExponent-longDoubleBits:
		f.SetInt64(0)
	case exponent < longDoubleMinExponent:
		smallest := new(big.Float).SetMantExp(big.NewFloat(0.5*float64(f.Sign())), longDoubleMinExponent)
		f.Sub(f.Add(f, smallest), smallest)
	}
	return LongDouble{f}
}

func (d LongDouble) float() *big.Float {
	if d.f == nil {
		return newLongDouble()
	}
	return d.f
}

// Add returns the rounded sum. If either term is not finite, neither is the sum.
func (d LongDouble) Add(other LongDouble) LongDouble {
	if !d.IsFinite() {
		return d
	}
	return fitLongDouble(newLongDouble().Add(d.float(), other.float()))
}

// Neg returns d with the other sign.
func (d LongDouble) Neg() LongDouble { return LongDouble{newLongDouble().Neg(d.float())} }

// Cmp returns -1, 0 or +1 as d is less than, equal to or greater than other.
func (d LongDouble) Cmp(other LongDouble) int { return d.float().Cmp(other.float()) }

// IsFinite reports whether d is not an infinity.
func (d LongDouble) IsFinite() bool { return d.f == nil || !d.f.IsInf() }

// Append writes d as INCRBYFLOAT stores it: with no exponent, rounded to 17
// decimals, and without trailing zeros.
func (d LongDouble) Append(dst []byte) []byte {
	const (
		decimals        = 17
		visibleExponent = -60 // Anything smaller rounds to 0, and is slow to expand.
	)
	f := d.float()
	switch n, accuracy := f.Int64(); {
	case f.IsInf():
		asDouble, _ := f.Float64()
		return AppendFloat(dst, asDouble)
	case accuracy == big.Exact || f.MantExp(nil) < visibleExponent:
		return strconv.AppendInt(dst, n, 10)
	}
	text := bytes.TrimSuffix(bytes.TrimRight(f.Append(nil, 'f', decimals), "0"), []byte("."))
	if string(text) == "-0" {
		text = text[1:]
	}
	return append(dst, text...)
}

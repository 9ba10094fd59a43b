package codec

import (
	"math"
	"math/big"
	"math/bits"
)

// This is Grisu2, from Loitsch's "Printing Floating-Point Numbers Quickly and
// Accurately with Integers". Its digits always read back as the same double, but
// about once in a thousand they are not the shortest, which strconv would give.
// Redis prints with it, and clients see the difference.

// wideFloat is mantissa times two to the exponent.
type wideFloat struct {
	mantissa uint64
	exponent int
}

func (w wideFloat) normalized() wideFloat {
	shift := bits.LeadingZeros64(w.mantissa)
	return wideFloat{w.mantissa << shift, w.exponent - shift}
}

// times rounds the product to its upper 64 bits.
func (w wideFloat) times(other wideFloat) wideFloat {
	high, low := bits.Mul64(w.mantissa, other.mantissa)
	return wideFloat{high + low>>63, w.exponent + other.exponent + 64}
}

const firstPower, powerStep, powerCount = -348, 8, 87

// powersOfTen are ten to the firstPower and every powerStep-th after it, rounded to 64 bits.
var powersOfTen = func() (powers [powerCount]wideFloat) {
	for i := range powers {
		power := int64(firstPower + i*powerStep)
		exact := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(max(power, -power)), nil))
		if power < 0 {
			exact.Inv(exact)
		}
		rounded := new(big.Float).SetPrec(64).SetRat(exact)
		exponent := rounded.MantExp(nil) - 64
		mantissa, _ := rounded.SetMantExp(rounded, -exponent).Uint64()
		powers[i] = wideFloat{mantissa, exponent}
	}
	return powers
}()

// scalingPower picks a power of ten that leaves 4 to 32 bits of a product before the
// binary point. Where two would do, the first guess decides, so it is Redis's.
func scalingPower(exponent int) (factor wideFloat, power int) {
	const log10Of2 = math.Ln2 / math.Ln10
	i := (int(float64(-exponent-powerCount)*log10Of2) - firstPower) / powerStep
	for exponent+powersOfTen[i].exponent+64 < -60 {
		i++
	}
	for exponent+powersOfTen[i].exponent+64 > -32 {
		i--
	}
	return powersOfTen[i], firstPower + i*powerStep
}

// neighbourhood returns f and the ends of the range that rounds to it, all with one exponent.
func neighbourhood(f float64) (lower, value, upper wideFloat) {
	const hiddenBit, bias = 1 << 52, 1075
	raw := math.Float64bits(f)
	value = wideFloat{raw % hiddenBit, 1 - bias}
	if biased := int(raw / hiddenBit); biased != 0 {
		value = wideFloat{value.mantissa + hiddenBit, biased - bias}
	}
	upper = wideFloat{2*value.mantissa + 1, value.exponent - 1}.normalized()
	lower = wideFloat{2*value.mantissa - 1, value.exponent - 1}
	if value.mantissa == hiddenBit { // Doubles lie twice as close below a power of two.
		lower = wideFloat{4*value.mantissa - 1, value.exponent - 2}
	}
	return wideFloat{lower.mantissa << (lower.exponent - upper.exponent), upper.exponent}, value.normalized(), upper
}

// grisu returns f, which is positive and finite, as digits times ten to the scale.
func grisu(f float64) (digits uint64, scale int) {
	lower, value, upper := neighbourhood(f)
	factor, power := scalingPower(upper.exponent)
	lower, value, upper = lower.times(factor), value.times(factor), upper.times(factor)

	// Cut digits off the range's top until what is left fits in the range. It is
	// narrowed by a unit at each end, for the error of the products.
	top := upper.mantissa - 1
	width, distance := top-(lower.mantissa+1), top-value.mantissa
	point := uint(-upper.exponent)
	one := uint64(1) << point
	digits, scale = top>>point, -power
	rest, unit := top&(one-1), one
	if rest <= width {
		for digits >= 10 && rest+digits%10*unit <= width {
			digits, rest, unit, scale = digits/10, rest+digits%10*unit, 10*unit, scale+1
		}
	} else {
		for rest >= width {
			rest, width, distance = 10*rest, 10*width, 10*distance
			digits, rest, scale = 10*digits+rest>>point, rest&(one-1), scale-1
		}
	}
	// Step down towards the value, while that comes closer and stays in the range.
	for rest < distance && width-rest >= unit && (rest+unit < distance || distance-rest > rest+unit-distance) {
		digits, rest = digits-1, rest+unit
	}
	return digits, scale
}

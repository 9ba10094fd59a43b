package codec

import (
	"math"
	"testing"
)

func TestOrderedBitsKeepOrderAndValue(t *testing.T) {
	ascending := []float64{
		math.Inf(-1), -math.MaxFloat64, -2, -1.5, -1, -math.SmallestNonzeroFloat64, math.Copysign(0, -1),
		0, math.SmallestNonzeroFloat64, 1, math.Nextafter(1, 2), 1 << 53, math.MaxFloat64, math.Inf(1),
	}
	for i, f := range ascending {
		if back := FromOrderedBits(OrderedBits(f)); math.Float64bits(back) != math.Float64bits(f) {
			t.Errorf("%v comes back as %v", f, back)
		}
		if i > 0 && OrderedBits(ascending[i-1]) >= OrderedBits(f) {
			t.Errorf("%v does not sort below %v", ascending[i-1], f)
		}
	}
}

package hll

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"cairn/types"
)

// hllHistogram counts the registers of each rank.
type hllHistogram [hllRankMask + 1]int

// estimate is the improved estimator of Otmar Ertl, "New cardinality estimation
// algorithms for HyperLogLog sketches" (2017). Here and below, conversions to
// float64 forbid fused multiplication, so that all processors agree.
func (h *hllHistogram) estimate() int64 {
	const m, alpha = float64(hllRegisters), 1 / (2 * math.Ln2)
	sum := float64(m * ertlTau(1-float64(h[hllMaxRank])/m))
	for rank := hllMaxRank - 1; rank > 0; rank-- {
		sum = (sum + float64(h[rank])) / 2
	}
	sum += float64(m * ertlSigma(float64(h[0])/m))
	if estimate := math.Round(alpha * m * m / sum); estimate < math.MaxInt64 {
		return int64(estimate)
	}
	return math.MinInt64 // As in Redis. Only a forged value gets here.
}

// ertlSigma corrects for the share x of registers that are still empty.
func ertlSigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	sum := x
	for weight, last := 1.0, -1.0; sum != last; weight *= 2 {
		x *= x
		last, sum = sum, sum+float64(x*weight)
	}
	return sum
}

// ertlTau corrects for the registers that are full, where x is the share of the others.
func ertlTau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	sum := 1 - x
	for weight, last := 0.5, -1.0; sum != last; weight /= 2 {
		x = math.Sqrt(x)
		last, sum = sum, sum-float64((1-x)*(1-x)*weight)
	}
	return sum / 3
}

// SelfTest counts a million elements in a value that starts sparse and in a dense
// one. Both must keep the right registers, and estimate within six standard errors.
func SelfTest(sparseMaxBytes int) error {
	var want hllRanks
	values := []hllValue{slices.Clone(emptyHLL), emptyHLL.denseWith(&want)}
	var element [8]byte
	for count, checkAt := 1, 1; count <= 1_000_000; count++ {
		binary.LittleEndian.PutUint64(element[:], uint64(count))
		register, rank := hllPlace(element[:])
		want[register] = max(want[register], rank)
		for i := range values {
			err := values[i].update(register, rank, sparseMaxBytes)
			if err == nil && count == checkAt {
				err = values[i].verify(&want, count)
			}
			if err != nil {
				return types.Error(fmt.Sprintf("ERR TESTFAILED after %d elements: %v", count, err))
			}
		}
		if count == checkAt {
			checkAt *= 10
		}
	}
	return nil
}

func (v hllValue) verify(want *hllRanks, count int) error {
	var got hllRanks
	if err := v.mergeInto(&got); err != nil || got != *want {
		return fmt.Errorf("encoding %d has wrong registers", v[hllEncodingAt])
	}
	estimate, err := v.estimate()
	if allowed := 6 * 1.04 / math.Sqrt(hllRegisters) * float64(count); math.Abs(float64(estimate)-float64(count)) > allowed {
		return fmt.Errorf("encoding %d estimates %d", v[hllEncodingAt], estimate)
	}
	return err
}

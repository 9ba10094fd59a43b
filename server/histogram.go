package server

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

const (
	// quickest is the upper bound of a histogram's first bucket, as in Redis.
	quickest      = 1 << 10 * time.Nanosecond
	octaveBuckets = 16
	octaves       = 26 // Up to about a minute. What takes longer counts as that.
	bucketCount   = 1 + octaves*octaveBuckets
)

// histogram counts durations, each to within a sixteenth of its length.
type histogram [bucketCount]atomic.Int64

func bucketOf(elapsed time.Duration) int {
	if elapsed < quickest {
		return 0
	}
	octave := bits.Len64(uint64(elapsed/quickest)) - 1
	step := int(elapsed>>octave-quickest) / int(quickest/octaveBuckets)
	return min(1+octave*octaveBuckets+step, bucketCount-1)
}

// bucketEnd is the first duration after a bucket.
func bucketEnd(bucket int) time.Duration {
	return (quickest + time.Duration(bucket%octaveBuckets)*quickest/octaveBuckets) << (bucket / octaveBuckets)
}

// runningTotals is how many durations lie in or below each bucket.
type runningTotals [bucketCount]int64

func (h *histogram) runningTotals() *runningTotals {
	var totals runningTotals
	var total int64
	for i := range h {
		total += h[i].Load()
		totals[i] = total
	}
	return &totals
}

func (t *runningTotals) count() int64 { return t[bucketCount-1] }

func (t *runningTotals) percentile(percent float64) time.Duration {
	rank, bucket := max(1, int64(math.Round(percent/100*float64(t.count())))), 0
	for bucket < bucketCount-1 && t[bucket] < rank {
		bucket++
	}
	return bucketEnd(bucket)
}

package stats

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

const (
	// quickest is the upper bound of a histogram's first bucket, as in Redis.
	quickest      = 1 << 10 * time.Nanosecond
	OctaveBuckets = 16
	octaves       = 26 // Up to about a minute. What takes longer counts as that.
	BucketCount   = 1 + octaves*OctaveBuckets
)

// Histogram counts durations, each to within a sixteenth of its length.
type Histogram [BucketCount]atomic.Int64

func bucketOf(elapsed time.Duration) int {
	if elapsed < quickest {
		return 0
	}
	octave := bits.Len64(uint64(elapsed/quickest)) - 1
	step := int(elapsed>>octave-quickest) / int(quickest/OctaveBuckets)
	return min(1+octave*OctaveBuckets+step, BucketCount-1)
}

// BucketEnd is the first duration after a bucket.
func BucketEnd(bucket int) time.Duration {
	return (quickest + time.Duration(bucket%OctaveBuckets)*quickest/OctaveBuckets) << (bucket / OctaveBuckets)
}

// RunningTotals is how many durations lie in or below each bucket.
type RunningTotals [BucketCount]int64

// RunningTotals sums the buckets as they are now.
func (h *Histogram) RunningTotals() *RunningTotals {
	var totals RunningTotals
	var total int64
	for i := range h {
		total += h[i].Load()
		totals[i] = total
	}
	return &totals
}

// Count is the number of durations.
func (t *RunningTotals) Count() int64 { return t[BucketCount-1] }

// Percentile returns the end of the bucket that holds it.
func (t *RunningTotals) Percentile(percent float64) time.Duration {
	rank, bucket := max(1, int64(math.Round(percent/100*float64(t.Count())))), 0
	for bucket < BucketCount-1 && t[bucket] < rank {
		bucket++
	}
	return BucketEnd(bucket)
}

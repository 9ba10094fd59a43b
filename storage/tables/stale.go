package tables

import (
	"bytes"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"cairn/storage/format"
)

const (
	// staleSamples tell a table's stale share to within about a twelfth.
	staleSamples = 32
	// A fifth of what a compaction rewrites must be stale, so that the samples' error seldom starts one.
	staleShareDivisor = 5
	// samplingTime is how long each run of a Reclaimer may put into samples.
	samplingTime = 250 * time.Millisecond
)

// staleSurvey measures the stale space in the tables themselves. Writers do not know the size of
// all that they delete, and what they knew is forgotten at a stop.
type staleSurvey struct {
	pending    []pebble.SSTableInfo
	staleBytes map[pebble.TableNum]int64
}

// begin lists the tables that a newer one overlaps.
func (v *staleSurvey) begin(levels shape) {
	*v = staleSurvey{staleBytes: map[pebble.TableNum]int64{}}
	var above format.SpanSet
	for depth, level := range levels {
		var own []format.Span
		for _, table := range level {
			keys := boundsOf(table)
			next, _ := slices.BinarySearchFunc(above, keys.Start, func(s format.Span, key []byte) int { return bytes.Compare(s.End, key) })
			own = append(own, keys)
			if depth == 0 && len(level) > 1 || next < len(above) && above[next].Overlaps(keys) {
				v.pending = append(v.pending, table)
			}
		}
		above = format.NewSpanSet(append(own, above...))
	}
}

// sample goes on for a while, and returns the spans that it has found worth a compaction.
func (v *staleSurvey) sample(t *Tables) (worthwhile format.SpanSet, err error) {
	for began := time.Now(); len(v.pending) > 0 && time.Since(began) < samplingTime; {
		table := v.pending[0]
		v.pending = v.pending[1:]
		share, err := t.points.ReplacedShare(uint64(table.BackingSSTNum), int64(table.Size), staleSamples)
		if err != nil {
			return nil, t.explain(err)
		}
		if share*staleShareDivisor >= 1 {
			v.staleBytes[table.FileNum] = int64(share * float64(table.Size))
		}
	}
	levels, err := t.shape()
	tables := slices.DeleteFunc(slices.Concat(levels...), func(table pebble.SSTableInfo) bool { return v.staleBytes[table.FileNum] == 0 })
	var spans []format.Span
	var totalGain int64
	for _, table := range tables {
		keys, gain := boundsOf(table), int64(0)
		for _, other := range tables {
			if boundsOf(other).Overlaps(keys) {
				gain += v.staleBytes[other.FileNum]
			}
		}
		if gain*staleShareDivisor >= t.DiskBytes(keys) {
			spans, totalGain = append(spans, keys), totalGain+v.staleBytes[table.FileNum]
		}
	}
	if totalGain < minReclaimBytes {
		return nil, err
	}
	return format.NewSpanSet(spans), err
}

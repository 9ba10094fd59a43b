package main

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// median takes the geometric mean of two middle values, so that the median of
// ratios is the inverse of the median of their inverses. It is 0 for no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return math.Sqrt(sorted[(len(sorted)-1)/2] * sorted[len(sorted)/2])
}

// combine makes one outcome of those of a server's turns. A failure in any turn is the step's.
func combine(turns []outcome, d division) outcome {
	if len(turns) == 0 {
		return outcome{}
	}
	if at := slices.IndexFunc(turns, outcome.failed); at >= 0 {
		return turns[at]
	}
	telling := slices.SortedFunc(slices.Values(turns), func(a, b outcome) int { return cmp.Compare(a.figure, b.figure) })[len(turns)/2]
	if at := slices.IndexFunc(turns, func(o outcome) bool { return o.missed }); at >= 0 {
		telling = turns[at]
	}
	all := outcome{unit: telling.unit, budget: telling.budget, remark: telling.remark, missed: telling.missed}
	var p99s []float64
	var seconds float64
	for _, o := range turns {
		all.turns, p99s = append(all.turns, o.figure), append(p99s, float64(o.p99))
		all.operations, all.cpu = all.operations+o.operations, all.cpu+o.cpu
		all.rss, all.longest = max(all.rss, o.rss), max(all.longest, o.longest)
		if o.unit == perSecond {
			seconds += float64(o.operations) / o.figure
		}
	}
	all.figure, all.p99 = median(all.turns), time.Duration(median(p99s))
	if seconds > 0 {
		const hiddenStall = 0.75 // A rate over all turns below this share of the median is told too.
		if overall := float64(all.operations) / seconds; d == totalled {
			all.figure = overall
		} else if overall < hiddenStall*all.figure {
			all.addRemark(rounded(overall) + "/s over all turns")
		}
	}
	return all
}

// row is a step, and its outcome on each server of the field.
type row struct {
	step
	outcomes []outcome
}

// ratio is how many times better the first server did than another, or 0 if either
// has no figure. Unless the step is totalled, it is the median of the turns' ratios.
func (r row) ratio(peer int) float64 {
	ratios := r.turnRatios(peer)
	if r.division == totalled && len(ratios) > 0 {
		return r.compare(r.outcomes[0].figure, r.outcomes[peer].figure)
	}
	return median(ratios)
}

// turnRatios compare the first server with another within each turn.
func (r row) turnRatios(peer int) (ratios []float64) {
	ours, theirs := r.outcomes[0], r.outcomes[peer]
	if ours.failed() || theirs.failed() {
		return nil
	}
	for turn := range min(len(ours.turns), len(theirs.turns)) {
		if ours.turns[turn] > 0 && theirs.turns[turn] > 0 {
			ratios = append(ratios, r.compare(ours.turns[turn], theirs.turns[turn]))
		}
	}
	return ratios
}

func (r row) compare(ours, theirs float64) float64 {
	if r.outcomes[0].unit == perSecond {
		return ours / theirs
	}
	return theirs / ours
}

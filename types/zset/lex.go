package zset

import (
	"bytes"
	"math"
	"sort"

	"cairn/types/ranks"
)

// A range by member is meant for a set whose scores are all equal. In any other,
// Redis goes along the order of scores, from a member within the range to the first
// beyond it. So does this file, since a rank by name would pick unrelated members.

func (z SortedSet) scoresDiffer() bool {
	n := z.Len()
	return n > 1 && decodeScore(z.index().At(0).Key) != decodeScore(z.index().At(n-1).Key)
}

// admits reports whether a member is within a bound, which limits the given end of a range.
func (b Bound) admits(member []byte, end ranks.End) bool {
	order := -b.Infinity
	if order == 0 {
		order = bytes.Compare(member, b.Member)
	}
	if end == ranks.Back {
		order = -order
	}
	return order > 0 || order == 0 && !b.Exclusive
}

func (z SortedSet) locateAmongScores(r Range, offset, count int64) ranks.Interval {
	near, far, farEnd, n := r.Min, r.Max, ranks.Back, z.Len()
	if r.From == ranks.Back {
		near, far, farEnd = r.Max, r.Min, ranks.Front
	}
	memberAt := func(distance int) []byte { return z.index().At(r.From.Rank(distance, n)).Key[scoreBytes:] }
	reached := func(distance int) bool { return near.admits(memberAt(distance), r.From) }
	if !far.admits(memberAt(0), farEnd) || !reached(n-1) {
		return ranks.Interval{}
	}
	start := 0
	if z.Compact() || reached(0) {
		for !reached(start) {
			start++
		}
	} else {
		start = sort.Search(n, reached)
	}
	if offset < 0 || offset > math.MaxInt64-int64(start) || !far.admits(memberAt(start), farEnd) {
		return ranks.Interval{}
	}
	picked := z.All().Limit(r.From, int64(start)+offset, count)
	if far.Infinity != 0 {
		return picked
	}
	var run int64
	for member := range z.Entries(picked, r.From) {
		if !far.admits(member, farEnd) {
			break
		}
		run++
	}
	return picked.Limit(r.From, 0, run)
}

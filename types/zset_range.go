package types

import (
	"encoding/binary"

	"cairn/codec"
)

// RangeKind is what the bounds of a range are compared with.
type RangeKind uint8

// The kinds of range.
const (
	ByRank RangeKind = iota
	ByScore
	ByLex
)

// Bound is one limit of a Range. Only the fields for the range's kind count.
type Bound struct {
	Index  int64
	Score  float64
	Member []byte
	// Infinity is -1 or 1 for a ByLex bound below or above every member.
	Infinity int
	// Exclusive leaves out what equals Score or Member.
	Exclusive bool
}

// Range picks out consecutive members of a sorted set.
type Range struct {
	Kind     RangeKind
	Min, Max Bound
	// From is the end from which indexes and offsets count.
	From End
}

// All is the interval of every member.
func (z SortedSet) All() Interval { return Interval{0, z.Len()} }

// Locate finds the ranks of a range in O(log n). Unless that is by rank, it passes
// over offset members and keeps the next count, as Interval.Limit does.
func (z SortedSet) Locate(r Range, offset, count int64) Interval {
	var from, to int
	switch r.Kind {
	case ByRank:
		return indexInterval(r.Min.Index, r.Max.Index, r.From, z.Len())
	case ByScore:
		from, to = z.scoresBelow(r.Min.Score, r.Min.Exclusive), z.scoresBelow(r.Max.Score, !r.Max.Exclusive)
	case ByLex:
		if z.scoresDiffer() {
			return z.locateAmongScores(r, offset, count)
		}
		from, to = z.membersBelow(r.Min, r.Min.Exclusive), z.membersBelow(r.Max, !r.Max.Exclusive)
	}
	return Interval{from, max(from, to)}.Limit(r.From, offset, count)
}

func (z SortedSet) scoresBelow(score float64, orEqual bool) int {
	bits := codec.OrderedBits(unsignedZero(score))
	if orEqual {
		bits++
	}
	var key [scoreBytes]byte
	binary.BigEndian.PutUint64(key[:], bits)
	rank, _ := z.index().Rank(key[:])
	return rank
}

// membersBelow counts in the tree of members. Where all scores are equal, both trees have the same order.
func (z SortedSet) membersBelow(bound Bound, orEqual bool) int {
	switch {
	case bound.Infinity < 0:
		return 0
	case bound.Infinity > 0:
		return z.Len()
	}
	rank, found := z.Members().Rank(bound.Member)
	if found && orEqual {
		rank++
	}
	return rank
}

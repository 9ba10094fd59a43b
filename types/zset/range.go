package zset

import (
	"bytes"
	"encoding/binary"
	"iter"

	"cairn/codec"
	"cairn/storage/tree"
	"cairn/types/number"
	"cairn/types/ranks"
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
	From ranks.End
}

// All is the interval of every member.
func (z SortedSet) All() ranks.Interval { return ranks.Interval{From: 0, To: z.Len()} }

// Locate finds the ranks of a range in O(log n). Unless that is by rank, it passes
// over offset members and keeps the next count, as Interval.Limit does.
func (z SortedSet) Locate(r Range, offset, count int64) ranks.Interval {
	var from, to int
	switch r.Kind {
	case ByRank:
		return ranks.Between(r.Min.Index, r.Max.Index, r.From, z.Len())
	case ByScore:
		from, to = z.scoresBelow(r.Min.Score, r.Min.Exclusive), z.scoresBelow(r.Max.Score, !r.Max.Exclusive)
	case ByLex:
		if z.scoresDiffer() {
			return z.locateAmongScores(r, offset, count)
		}
		from, to = z.membersBelow(r.Min, r.Min.Exclusive), z.membersBelow(r.Max, !r.Max.Exclusive)
	}
	return ranks.Interval{From: from, To: max(from, to)}.Limit(r.From, offset, count)
}

func (z SortedSet) scoresBelow(score float64, orEqual bool) int {
	key := scoreBound(score, orEqual)
	rank, _ := z.index().Rank(key[:])
	return rank
}

// scoreBound is the key of the index that lies just before the members with a score, or just after them.
func scoreBound(score float64, after bool) (key [scoreBytes]byte) {
	bits := codec.OrderedBits(number.UnsignedZero(score))
	if after {
		bits++
	}
	binary.BigEndian.PutUint64(key[:], bits)
	return key
}

// FirstByScore yields the first members of a range of scores, up to a count that is above 0.
// It reads less than Locate does, since it needs no ranks.
func (z SortedSet) FirstByScore(r Range, count int) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		low, high := scoreBound(r.Min.Score, r.Min.Exclusive), scoreBound(r.Max.Score, !r.Max.Exclusive)
		var cursor tree.Cursor
		if r.From == ranks.Front {
			cursor.SeekRun(z.index(), low[:], count)
		} else {
			cursor.SeekRun(z.index(), high[:], -count)
			cursor.Prev()
		}
		for left := count - 1; cursor.Valid(); left-- {
			entry := cursor.Entry()
			if bytes.Compare(entry.Key, low[:]) < 0 || bytes.Compare(entry.Key, high[:]) >= 0 || !yield(entry.Key[scoreBytes:], indexedScore(entry)) || left == 0 {
				return
			} else if r.From == ranks.Back {
				cursor.Prev()
			} else {
				cursor.Next()
			}
		}
	}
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

// Scored is a member with its score, in which -0 counts as 0. Its bytes may be copied and kept.
type Scored []byte

// Member is the member's name.
func (s Scored) Member() []byte { return s[scoreBytes:] }

// Score is the member's score.
func (s Scored) Score() float64 { return decodeScore(s) }

// ScoredFrom yields in order the members whose scores are at least low. Each is valid only until the next.
func (z SortedSet) ScoredFrom(low float64) iter.Seq[Scored] {
	return func(yield func(Scored) bool) {
		var cursor tree.Cursor
		first := encodeScore(number.UnsignedZero(low))
		cursor.Seek(z.index(), first[:])
		for cursor.Valid() && yield(cursor.Key()) {
			cursor.Next()
		}
	}
}

// Package ranks names places in an ordered collection: its two ends, and intervals of ranks counted from either.
package ranks

import (
	"iter"

	"cairn/storage/tree"
)

// End is one end of a list or a sorted set.
type End uint8

const (
	// Front is a list's left, and a sorted set's lowest score.
	Front End = iota
	// Back is a list's right, and a sorted set's highest score.
	Back
)

// Rank turns a distance from this end into one from the front, and the reverse.
func (e End) Rank(distance, length int) int {
	if e == Back {
		return length - 1 - distance
	}
	return distance
}

// Run is the length of a tree's run of n entries that are read from this end on.
func (e End) Run(n int) int {
	if e == Back {
		return -n
	}
	return n
}

// Interval is the ranks from From up to, but without, To. From is never above To.
type Interval struct{ From, To int }

// Len is the number of ranks.
func (i Interval) Len() int { return i.To - i.From }

// Limit passes over offset ranks from one end and keeps the next count. A
// negative count keeps all the rest, and a negative offset keeps nothing.
func (i Interval) Limit(from End, offset, count int64) Interval {
	rest := int64(i.Len()) - offset
	if offset < 0 || rest <= 0 {
		return Interval{}
	}
	if count < 0 || count > rest {
		count = rest
	}
	if from == Back {
		return Interval{i.To - int(offset+count), i.To - int(offset)}
	}
	return Interval{i.From + int(offset), i.From + int(offset+count)}
}

// Between is the interval, in a collection of some length, of two inclusive indexes that count from one end or, if
// negative, from the other.
func Between(start, stop int64, from End, length int) Interval {
	n := int64(length)
	if start < 0 {
		start = max(0, start+n)
	}
	if stop < 0 {
		stop += n
	}
	stop = min(stop, n-1)
	if start > stop {
		return Interval{}
	}
	return Interval{0, length}.Limit(from, start, stop-start+1)
}

// Walk yields a tree's entries within an interval, beginning at one end of it.
func Walk(table tree.Tree, within Interval, from End) iter.Seq[tree.Entry] {
	return func(yield func(tree.Entry) bool) {
		if within.Len() == 0 {
			return
		}
		var cursor tree.Cursor
		cursor.SeekRankRun(table, within.From+from.Rank(0, within.Len()), from.Run(within.Len()))
		for left := within.Len() - 1; cursor.Valid() && yield(cursor.Entry()) && left > 0; left-- {
			if from == Back {
				cursor.Prev()
			} else {
				cursor.Next()
			}
		}
	}
}

// Package list is the list type: elements in an order of their own, found by rank.
package list

import (
	"bytes"
	"iter"
	"math"

	"cairn/storage"
	"cairn/storage/tree"
	"cairn/types"
	"cairn/types/collection"
	"cairn/types/ranks"
)

// ErrIndexOutOfRange is returned for a write to an element that a list does not have.
const ErrIndexOutOfRange types.Error = "ERR index out of range"

// List is a list key, which may be missing and then reads as empty. Its elements
// are the values of tree 0, found by rank.
type List struct{ Key storage.Key }

// Open fails with ErrWrongType for a key of another type.
func Open(tx *storage.Tx, name []byte) (List, error) {
	key, err := types.Open(tx, name, Type)
	return List{key}, err
}

func (l List) tree() tree.Tree { return l.Key.Tree(0) }

// Len is the number of elements.
func (l List) Len() int { return l.tree().Len() }

// All is the interval of every element.
func (l List) All() ranks.Interval { return ranks.Interval{From: 0, To: l.Len()} }

// Between resolves two inclusive indexes. A negative one counts from the back.
func (l List) Between(start, stop int64) ranks.Interval {
	return ranks.Between(start, stop, ranks.Front, l.Len())
}

// Elements yields those within an interval, beginning at one end of it.
func (l List) Elements(within ranks.Interval, from ranks.End) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for entry := range ranks.Walk(l.tree(), within, from) {
			if !yield(entry.Value()) {
				return
			}
		}
	}
}

// seek moves to the element at an index, if there is one.
func (l List) seek(cursor *tree.Cursor, index int64) bool {
	length := int64(l.Len())
	if index < 0 {
		index += length
	}
	if index < 0 || index >= length {
		return false
	}
	cursor.FindRank(l.tree(), int(index))
	return true
}

// Get returns the element at an index. A negative one counts from the back.
func (l List) Get(index int64) (element []byte, found bool) {
	var cursor tree.Cursor
	if !l.seek(&cursor, index) {
		return nil, false
	}
	return cursor.Value(), true
}

// Set replaces the element at an index.
func (l List) Set(index int64, element []byte) error {
	var cursor tree.Cursor
	if !l.seek(&cursor, index) {
		return ErrIndexOutOfRange
	}
	cursor.Set(element)
	return nil
}

// Push adds an element at one end, and creates the list if it is missing.
func (l List) Push(to ranks.End, element []byte) {
	types.Ensure(l.Key, Type)
	if to == ranks.Front {
		l.tree().InsertAt(0, element)
	} else {
		l.tree().InsertAt(math.MaxInt, element)
	}
}

// Peek returns the element at one end of a list that exists.
func (l List) Peek(at ranks.End) []byte { return l.tree().At(at.Rank(0, l.Len())).Value() }

// Pop shows visit the element at one end of a list that exists, and then removes it.
func (l List) Pop(from ranks.End, visit func(element []byte)) {
	var cursor tree.Cursor
	length := l.Len()
	cursor.FindRank(l.tree(), from.Rank(0, length))
	visit(cursor.Value())
	cursor.Remove()
	if length == 1 {
		l.Key.Delete()
	}
}

// Remove removes the elements within an interval.
func (l List) Remove(within ranks.Interval) {
	if n := within.Len(); n > 0 && n == l.Len() {
		collection.RemoveAll(l.Key)
	} else {
		l.tree().RemoveRange(within.From, n)
	}
}

// Keep removes the elements outside an interval.
func (l List) Keep(within ranks.Interval) {
	l.Remove(ranks.Interval{From: within.To, To: l.Len()})
	l.Remove(ranks.Interval{From: 0, To: within.From})
}

// Positions yields the ranks within an interval at which element stands,
// beginning at one end of it.
func (l List) Positions(element []byte, within ranks.Interval, from ranks.End) iter.Seq[int] {
	return func(yield func(int) bool) {
		distance := 0
		for candidate := range l.Elements(within, from) {
			if bytes.Equal(candidate, element) && !yield(within.From+from.Rank(distance, within.Len())) {
				return
			}
			distance++
		}
	}
}

// InsertBeside adds an element on one side of the first pivot, and reports whether there is one.
func (l List) InsertBeside(pivot []byte, side ranks.End, element []byte) bool {
	rank := -1
	for rank = range l.Positions(pivot, l.All(), ranks.Front) {
		break
	}
	if rank < 0 {
		return false
	}
	if side == ranks.Back {
		rank++
	}
	l.tree().InsertAt(rank, element)
	return true
}

// RemoveEqual removes up to limit copies of an element, the nearest to one end
// first, and returns how many.
func (l List) RemoveEqual(element []byte, from ranks.End, limit int64) (removed int64) {
	for passed := int64(0); removed < limit; {
		// A write ends a walk, so each walk finds one run of copies.
		var run int64
		for candidate := range l.Elements(l.All().Limit(from, passed, -1), from) {
			if bytes.Equal(candidate, element) {
				run++
				if removed+run == limit {
					break
				}
			} else if run > 0 {
				break
			} else {
				passed++
			}
		}
		if run == 0 {
			break
		}
		l.Remove(l.All().Limit(from, passed, run))
		removed += run
	}
	return removed
}

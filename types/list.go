package types

import (
	"bytes"
	"errors"
	"iter"
	"math"

	"cairn/storage"
)

func init() { kinds[TypeList] = kind{name: "list", check: checkList} }

// ErrIndexOutOfRange is returned for a write to an element that a list does not have.
const ErrIndexOutOfRange Error = "ERR index out of range"

// List is a list key, which may be missing and then reads as empty. Its elements
// are the values of tree 0, found by rank.
type List struct{ Key storage.Key }

// OpenList fails with ErrWrongType for a key of another type.
func OpenList(tx *storage.Tx, name []byte) (List, error) {
	key, err := open(tx, name, TypeList)
	return List{key}, err
}

func (l List) tree() storage.Tree { return l.Key.Tree(0) }

// Len is the number of elements.
func (l List) Len() int { return l.tree().Len() }

// All is the interval of every element.
func (l List) All() Interval { return Interval{0, l.Len()} }

// Between resolves two inclusive indexes. A negative one counts from the back.
func (l List) Between(start, stop int64) Interval {
	return indexInterval(start, stop, Front, l.Len())
}

// Elements yields those within an interval, beginning at one end of it.
func (l List) Elements(within Interval, from End) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for entry := range walk(l.tree(), within, from) {
			if !yield(entry.Value()) {
				return
			}
		}
	}
}

// seek moves to the element at an index, if there is one.
func (l List) seek(cursor *storage.Cursor, index int64) bool {
	length := int64(l.Len())
	if index < 0 {
		index += length
	}
	if index < 0 || index >= length {
		return false
	}
	cursor.SeekRank(l.tree(), int(index))
	return true
}

// Get returns the element at an index. A negative one counts from the back.
func (l List) Get(index int64) (element []byte, found bool) {
	var cursor storage.Cursor
	if !l.seek(&cursor, index) {
		return nil, false
	}
	return cursor.Value(), true
}

// Set replaces the element at an index.
func (l List) Set(index int64, element []byte) error {
	var cursor storage.Cursor
	if !l.seek(&cursor, index) {
		return ErrIndexOutOfRange
	}
	cursor.Set(element)
	return nil
}

// Push adds an element at one end, and creates the list if it is missing.
func (l List) Push(to End, element []byte) {
	ensure(l.Key, TypeList)
	if to == Front {
		l.tree().InsertAt(0, element)
	} else {
		l.tree().InsertAt(math.MaxInt, element)
	}
}

// Peek returns the element at one end of a list that exists.
func (l List) Peek(at End) []byte { return l.tree().At(at.Rank(0, l.Len())).Value() }

// Pop shows visit the element at one end of a list that exists, and then removes it.
func (l List) Pop(from End, visit func(element []byte)) {
	var cursor storage.Cursor
	length := l.Len()
	cursor.SeekRank(l.tree(), from.Rank(0, length))
	visit(cursor.Value())
	if cursor.Remove(); length == 1 {
		l.Key.Delete()
	}
}

// Remove removes the elements within an interval.
func (l List) Remove(within Interval) {
	if n := within.Len(); n > 0 && n == l.Len() {
		removeAll(l.Key)
	} else {
		l.tree().RemoveRange(within.From, n)
	}
}

// Keep removes the elements outside an interval.
func (l List) Keep(within Interval) {
	l.Remove(Interval{within.To, l.Len()})
	l.Remove(Interval{0, within.From})
}

// Positions yields the ranks within an interval at which element stands,
// beginning at one end of it.
func (l List) Positions(element []byte, within Interval, from End) iter.Seq[int] {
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
func (l List) InsertBeside(pivot []byte, side End, element []byte) bool {
	rank := -1
	for rank = range l.Positions(pivot, l.All(), Front) {
		break
	}
	if rank < 0 {
		return false
	}
	if side == Back {
		rank++
	}
	l.tree().InsertAt(rank, element)
	return true
}

// RemoveEqual removes up to limit copies of an element, the nearest to one end
// first, and returns how many.
func (l List) RemoveEqual(element []byte, from End, limit int64) (removed int64) {
	for passed := int64(0); removed < limit; {
		// A write ends a walk, so each walk finds one run of copies.
		var run int64
		for candidate := range l.Elements(l.All().Limit(from, passed, -1), from) {
			if bytes.Equal(candidate, element) {
				if run++; removed+run == limit {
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

func checkList(key storage.Key) error {
	if err := key.Tree(0).Check(false); err != nil {
		return err
	}
	if key.Tree(0).Len() == 0 {
		return errors.New("the list is empty")
	}
	return nil
}

package types

import (
	"bytes"
	"cmp"
	"container/heap"
	"slices"

	"cairn/storage"
)

// maxArrivalSet is the most members that Redis keeps in order of arrival.
const maxArrivalSet = 128

// SetOperation combines one or more sets. It may reorder the slice, and the sets
// must not change until its result has been read.
type SetOperation func(sets []Set) Members

// OpenSets is OpenSet for each name.
func OpenSets(tx *storage.Tx, names [][]byte) ([]Set, error) {
	sets := make([]Set, len(names))
	for i, name := range names {
		var err error
		if sets[i], err = OpenSet(tx, name); err != nil {
			return nil, err
		}
	}
	return sets, nil
}

// StoreSet makes a key a set of members, whatever it held, or deletes it if there
// are none. They may come from that very key. It returns their number.
func StoreSet(to storage.Key, members Members) int {
	draft := Set{to.Tx().Draft()}
	for member := range members {
		draft.Add(member)
	}
	size := draft.Len()
	if size == 0 {
		to.Delete()
	} else {
		draft.key.MoveTo(to, "")
	}
	return size
}

// IntersectSets yields the members that all sets have.
func IntersectSets(sets []Set) Members {
	slices.SortStableFunc(sets, func(a, b Set) int { return cmp.Compare(a.Len(), b.Len()) })
	return func(yield func([]byte) bool) {
		for member := range sets[0].stored {
			lacks := func(s Set) bool { return !s.Has(member) }
			if !slices.ContainsFunc(sets[1:], lacks) && !yield(member) {
				return
			}
		}
	}
}

// UniteSets yields the members that any set has.
func UniteSets(sets []Set) Members {
	sets = withoutEmptySets(sets)
	return func(yield func([]byte) bool) {
		if totalMembers(sets) > maxArrivalSet {
			mergeSets(sets, func(member []byte, _ int) bool { return yield(member) })
			return
		}
		for i, s := range sets {
			if !s.yieldExcept(sets[:i], yield) {
				return
			}
		}
	}
}

// SubtractSets yields the members that only the first set has.
func SubtractSets(sets []Set) Members {
	first, others := sets[0], withoutEmptySets(sets[1:])
	sets = sets[:1+len(others)]
	return func(yield func([]byte) bool) {
		// Probing every set for every member is quadratic when the sets are many.
		if probes := first.Len() * len(others); probes/2 > max(totalMembers(sets), maxArrivalSet) {
			mergeSets(sets, func(member []byte, last int) bool { return last > 0 || yield(member) })
		} else {
			first.yieldExcept(others, yield)
		}
	}
}

// yieldExcept yields the members that none of others has. It reports false once yield has.
func (s Set) yieldExcept(others []Set, yield func([]byte) bool) bool {
	for member := range s.stored {
		has := func(other Set) bool { return other.Has(member) }
		if !slices.ContainsFunc(others, has) && !yield(member) {
			return false
		}
	}
	return true
}

func withoutEmptySets(sets []Set) []Set {
	return slices.DeleteFunc(sets, func(s Set) bool { return s.Len() == 0 })
}

func totalMembers(sets []Set) (total int) {
	for _, s := range sets {
		total += s.Len()
	}
	return total
}

// mergeSets yields each member of any set once, in byte order, with the index of
// the last set that has it. It holds only a place in each set.
func mergeSets(sets []Set, yield func(member []byte, last int) bool) {
	var readers setReaders
	for i, s := range sets {
		if reader := newSetReader(s, i); reader.advance() {
			readers = append(readers, reader)
		}
	}
	heap.Init(&readers)
	for len(readers) > 0 {
		member := readers[0].member
		if !yield(member, readers[0].index) {
			return
		}
		for len(readers) > 0 && bytes.Equal(readers[0].member, member) {
			if readers[0].advance() {
				heap.Fix(&readers, 0)
			} else {
				heap.Pop(&readers)
			}
		}
	}
}

// setReader goes through a set in byte order.
type setReader struct {
	index  int
	member []byte
	// A small set lies in order of arrival, so it is read from a sorted list and has no cursor.
	sorted [][]byte
	cursor *storage.Cursor
}

func newSetReader(s Set, index int) *setReader {
	r := &setReader{index: index}
	if s.Table().Small() {
		r.sorted = slices.SortedFunc(s.stored, bytes.Compare)
	} else {
		r.cursor = new(storage.Cursor)
		r.cursor.SeekRank(s.Table(), 0)
	}
	return r
}

// advance reads the next member, if there is one.
func (r *setReader) advance() bool {
	switch {
	case len(r.sorted) > 0:
		r.member, r.sorted = r.sorted[0], r.sorted[1:]
	case r.cursor != nil && r.cursor.Valid():
		r.member = r.cursor.Key()
		r.cursor.Next()
	default:
		return false
	}
	return true
}

// setReaders is a heap with the lowest member on top, and among equals the last set.
type setReaders []*setReader

func (h setReaders) Len() int      { return len(h) }
func (h setReaders) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *setReaders) Push(r any)   { *h = append(*h, r.(*setReader)) }

func (h setReaders) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(h[i].member, h[j].member), h[j].index-h[i].index) < 0
}

func (h *setReaders) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

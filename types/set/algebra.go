package set

import (
	"bytes"
	"cmp"
	"slices"

	"cairn/storage"
	"cairn/storage/tree"
	"cairn/types/merge"
)

// maxArrivalSet is the most members that Redis keeps in order of arrival.
const maxArrivalSet = 128

// Operation combines one or more sets. It may reorder the slice, and the sets
// must not change until its result has been read.
type Operation func(sets []Set) Members

// OpenAll is Open for each name.
func OpenAll(tx *storage.Tx, names [][]byte) ([]Set, error) {
	sets := make([]Set, len(names))
	for i, name := range names {
		var err error
		if sets[i], err = Open(tx, name); err != nil {
			return nil, err
		}
	}
	return sets, nil
}

// Store makes a key a set of members, whatever it held, or deletes it if there
// are none. They may come from that very key. It returns their number.
func Store(to storage.Key, members Members) int {
	collected, size := to.Tx().NewSorter(), 0
	for member := range members {
		collected.Add(member, nil)
		size++
	}
	if size == 0 {
		to.Delete()
		return 0
	}
	draft := Set{to.Tx().Draft()}
	draft.key.Create(Type)
	draft.Table().Load(collected) // Members are distinct.
	draft.key.MoveTo(to, "")
	return size
}

// Intersect yields the members that all sets have.
func Intersect(sets []Set) Members {
	slices.SortStableFunc(sets, func(a, b Set) int { return cmp.Compare(a.Len(), b.Len()) })
	return func(yield func([]byte) bool) {
		others := merge.FindersIn(tablesOf(sets[1:]))
		for member := range sets[0].stored {
			if merge.AllHave(others, member) && !yield(member) {
				return
			}
		}
	}
}

// Unite yields the members that any set has.
func Unite(sets []Set) Members {
	sets = withoutEmptySets(sets)
	return func(yield func([]byte) bool) {
		if totalMembers(sets) > maxArrivalSet {
			var last []byte
			for entry := range merge.Trees(tablesOf(sets)) {
				if (last == nil || !bytes.Equal(last, entry.Key)) && !yield(entry.Key) {
					return
				}
				last = entry.Key
			}
			return
		}
		for i, s := range sets {
			if !s.yieldExcept(sets[:i], yield) {
				return
			}
		}
	}
}

// Subtract yields the members that only the first set has.
func Subtract(sets []Set) Members {
	first, others := sets[0], withoutEmptySets(sets[1:])
	sets = sets[:1+len(others)]
	return func(yield func([]byte) bool) {
		// Probing every set for every member is quadratic when the sets are many.
		if probes := first.Len() * len(others); probes/2 <= max(totalMembers(sets), maxArrivalSet) {
			first.yieldExcept(others, yield)
			return
		}
		for entry := range merge.Subtract(first.Table(), tablesOf(others)) {
			if !yield(entry.Key) {
				return
			}
		}
	}
}

// yieldExcept yields the members that none of others has. It reports false once yield has.
func (s Set) yieldExcept(others []Set, yield func([]byte) bool) bool {
	finders := merge.FindersIn(tablesOf(others))
	for member := range s.stored {
		if !merge.AnyHas(finders, member) && !yield(member) {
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

func tablesOf(sets []Set) []tree.Tree {
	tables := make([]tree.Tree, len(sets))
	for i, s := range sets {
		tables[i] = s.Table()
	}
	return tables
}

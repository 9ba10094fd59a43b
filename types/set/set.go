// Package set is the set type: distinct members, with their unions, intersections and differences.
package set

import (
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"

	"cairn/codec"
	"cairn/storage"
	"cairn/storage/tree"
	"cairn/types"
	"cairn/types/collection"
	"cairn/types/number"
	"cairn/types/sample"
)

// maxNumericSet is the most integers that Redis keeps in numeric order.
const maxNumericSet = 512

// Set is a set key, which may be missing and then reads as empty. Its members
// are the keys of table 0, whose values are empty.
type Set struct{ key storage.Key }

// Members is a sequence of distinct members. Each is valid only until the next.
type Members = iter.Seq[[]byte]

// Open fails with ErrWrongType for a key of another type.
func Open(tx *storage.Tx, name []byte) (Set, error) {
	key, err := types.Open(tx, name, Type)
	return Set{key}, err
}

// Of views a key as a set.
func Of(key storage.Key) Set { return Set{key} }

// Table holds the members as its keys. It is for reading only.
func (s Set) Table() tree.Tree { return s.key.Table(0) }

// Len is the number of members.
func (s Set) Len() int { return s.Table().Len() }

// Has reports whether member is in the set.
func (s Set) Has(member []byte) bool { return s.Table().Has(member) }

// Add reports whether member is new.
func (s Set) Add(member []byte) bool {
	types.Ensure(s.key, Type)
	var cursor tree.Cursor
	if cursor.Find(s.Table(), member) {
		return false
	}
	cursor.Insert(member, nil)
	return true
}

// Remove removes members, and the key with the last. It returns how many were there.
func (s Set) Remove(members [][]byte) (removed int) {
	for _, member := range members {
		if s.Table().Delete(member) {
			removed++
		}
	}
	collection.DeleteIfEmpty(s.key)
	return removed
}

// Move moves a member to another set, and reports whether s had it.
func (s Set) Move(to Set, member []byte) bool {
	if s == to {
		return s.Has(member)
	}
	tx := s.key.Tx()
	tx.SetEvent("srem")
	if s.Remove([][]byte{member}) == 0 {
		return false
	}
	tx.SetEvent("sadd")
	to.Add(member)
	return true
}

// Pop removes up to count random members, and visits each before it goes. They come
// in the order of sample.Entries.
func (s Set) Pop(count int, visit func(member []byte)) {
	switch size := s.Len(); {
	case size == 0:
	case count >= size:
		s.popAll(visit)
	case count == 1:
		var cursor tree.Cursor
		cursor.SeekRank(s.Table(), rand.IntN(size))
		visit(cursor.Key())
		cursor.Remove()
	default:
		picked, popped := sample.Pick(size, count), 0
		s.visitShuffled(picked, visit)
		for rank := range picked.Ascending { // In order, so that each page is written once.
			s.Table().RemoveRange(rank-popped, 1)
			popped++
		}
	}
}

func (s Set) popAll(visit func(member []byte)) {
	if s.Table().Small() {
		for member := range s.All() {
			visit(member)
		}
	} else {
		s.visitShuffled(sample.Pick(s.Len(), s.Len()), visit)
	}
	s.key.Raise("spop")
	s.key.Delete()
}

func (s Set) visitShuffled(picked sample.Ranks, visit func(member []byte)) {
	for rank := range picked.Shuffled(s.key.Tx()) {
		visit(s.Table().At(rank).Key)
	}
}

// All yields the members in the order in which Redis would, where it has one.
func (s Set) All() Members { return IntegersInOrder(s.stored) }

// stored yields the members as they lie in the table.
func (s Set) stored(yield func([]byte) bool) {
	for entry := range s.Table().Ascend(0) {
		if !yield(entry.Key) {
			return
		}
	}
}

// Scan is collection.Scan for the members. As in Redis, a few integers come all at once.
func (s Set) Scan(prefix, from []byte, count int, visit func(member []byte)) (next []byte, more bool) {
	if !s.fewIntegers() {
		return collection.Scan(s.Table(), prefix, from, count, func(entry tree.Entry) { visit(entry.Key) })
	}
	for member := range s.All() {
		visit(member)
	}
	return nil, false
}

func (s Set) fewIntegers() bool {
	if s.Len() > maxNumericSet {
		return false
	}
	for member := range s.stored {
		if !number.SpellsInteger(member) {
			return false
		}
	}
	return true
}

// IntegersInOrder sorts the integers with which members begin, up to 512 of them.
// Redis keeps a set in numeric order until something else arrives, and programs
// come to rely on that.
func IntegersInOrder(members Members) Members {
	return func(yield func([]byte) bool) {
		var held []int64
		holding := true
		for member := range members {
			if holding {
				if n, ok := codec.ParseInt(member); ok && len(held) < maxNumericSet {
					held = append(held, n)
					continue
				}
				holding = false
				if !yieldSorted(held, yield) {
					return
				}
			}
			if !yield(member) {
				return
			}
		}
		if holding {
			yieldSorted(held, yield)
		}
	}
}

// yieldSorted gives back the very members that were parsed, as ParseInt accepts
// only one way to write each.
func yieldSorted(integers []int64, yield func([]byte) bool) bool {
	slices.Sort(integers)
	var text []byte
	for _, n := range integers {
		text = strconv.AppendInt(text[:0], n, 10)
		if !yield(text) {
			return false
		}
	}
	return true
}

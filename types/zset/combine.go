package zset

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"slices"

	"cairn/storage"
	"cairn/storage/tree"
	"cairn/types"
	"cairn/types/collection"
	"cairn/types/merge"
	"cairn/types/set"
)

// Input is a sorted set, or a plain set whose members all score 1, in a
// union, an intersection or a difference.
type Input struct {
	Weight  float64
	members tree.Tree
	size    int
	plain   bool
}

// OpenInput fails with ErrWrongType for a key that is neither kind of set.
func OpenInput(tx *storage.Tx, name []byte) (Input, error) {
	key := tx.Key(name)
	input := Input{Weight: 1, members: SortedSet{key}.Members()}
	if key.Type() == set.Type {
		input.members, input.plain = set.Of(key).Table(), true
	} else if key.Exists() && key.Type() != Type {
		return input, types.ErrWrongType
	}
	input.size = input.members.Len()
	return input, nil
}

// Aggregate is how the scores that a member has in several inputs become one.
type Aggregate uint8

// The aggregates. AggregateCount sums the weights alone.
const (
	AggregateSum Aggregate = iota
	AggregateMin
	AggregateMax
	AggregateCount
)

// weigh returns what an input gives for a member whose stored value is given.
func (a Aggregate) weigh(input Input, value []byte) float64 {
	if input.plain || a == AggregateCount {
		return input.Weight
	}
	return float64(input.Weight * decodeScore(value)) // The conversion forbids a fused multiply-add.
}

func (a Aggregate) fold(total, score float64) float64 {
	switch {
	case a == AggregateSum || a == AggregateCount:
		return zeroIfNaN(total + score)
	case a == AggregateMin && score < total, a == AggregateMax && score > total:
		return score
	}
	return total
}

func zeroIfNaN(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

// sortBySize puts inputs in the order in which Redis adds their scores, on which rounding depends.
func sortBySize(inputs []Input) {
	slices.SortStableFunc(inputs, func(a, b Input) int { return cmp.Compare(a.size, b.size) })
}

func treesOf(inputs []Input) []tree.Tree {
	trees := make([]tree.Tree, len(inputs))
	for i, input := range inputs {
		trees[i] = input.members
	}
	return trees
}

// Combination yields distinct members in byte order, with their scores.
// It can be read once, and its inputs must not change before that.
type Combination iter.Seq2[[]byte, float64]

// Union has the members of any input. It reorders inputs.
func Union(inputs []Input, aggregate Aggregate) Combination {
	sortBySize(inputs)
	return func(yield func([]byte, float64) bool) {
		var member []byte
		var total float64
		for entry, i := range merge.Trees(treesOf(inputs)) {
			score := zeroIfNaN(aggregate.weigh(inputs[i], entry.Value()))
			if member != nil && bytes.Equal(member, entry.Key) {
				total = aggregate.fold(total, score)
				continue
			}
			if member != nil && !yield(member, total) {
				return
			}
			member, total = entry.Key, score
		}
		if member != nil {
			yield(member, total)
		}
	}
}

// Intersection has the members of all inputs. It reorders inputs.
func Intersection(inputs []Input, aggregate Aggregate) Combination {
	sortBySize(inputs)
	return func(yield func([]byte, float64) bool) {
		trees := treesOf(inputs)
		others := merge.FindersIn(trees[1:])
	candidates:
		for entry := range merge.Trees(trees[:1]) {
			total := zeroIfNaN(aggregate.weigh(inputs[0], entry.Value()))
			for i := range others {
				value, found := others[i].Get(entry.Key)
				if !found {
					continue candidates
				}
				total = aggregate.fold(total, aggregate.weigh(inputs[i+1], value))
			}
			if !yield(entry.Key, total) {
				return
			}
		}
	}
}

// Difference has the members that only the first input has.
func Difference(inputs []Input, aggregate Aggregate) Combination {
	return func(yield func([]byte, float64) bool) {
		for entry := range merge.Subtract(inputs[0].members, treesOf(inputs[1:])) {
			if !yield(entry.Key, aggregate.weigh(inputs[0], entry.Value())) {
				return
			}
		}
	}
}

// Count is the number of members, up to limit.
func (c Combination) Count(limit int64) (count int64) {
	for range c {
		count++
		if count == limit {
			break
		}
	}
	return count
}

// ByScore returns the number of members, and yields them in order of score.
func (c Combination) ByScore(tx *storage.Tx) (size int, members iter.Seq2[[]byte, float64]) {
	sorted := tx.NewSorter()
	var room indexKeyRoom
	for member, score := range c {
		own := encodeScore(score) // The key has no -0.
		sorted.Add(room.key(score, member), own[:])
		size++
	}
	return size, func(yield func([]byte, float64) bool) {
		for key, score := range sorted.All() {
			if !yield(key[scoreBytes:], decodeScore(score)) {
				return
			}
		}
	}
}

// StoreAt makes the combination the value of a key, which may be one of its inputs,
// or deletes the key if it is empty. It returns the number of members.
func (c Combination) StoreAt(destination storage.Key) (size int) {
	tx := destination.Tx()
	draft, sorted := newDraft(tx), tx.NewSorter()
	draft.Key.Create(Type)
	members := draft.Members().Appender()
	var room indexKeyRoom
	for member, score := range c {
		encoded := encodeScore(score)
		members.Add(member, encoded[:])
		sorted.Add(room.key(score, member), indexValue(score))
		size++
	}
	members.Finish()
	index := draft.index().Appender()
	for key, value := range sorted.All() {
		index.Add(key, value)
	}
	index.Finish()
	draft.unsignZerosIfPacked()
	collection.DeleteIfEmpty(draft.Key)
	draft.StoreAt(destination)
	return size
}

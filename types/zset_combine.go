package types

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"slices"

	"cairn/storage"
)

// ScoredInput is a sorted set, or a plain set whose members all score 1, in a
// union, an intersection or a difference.
type ScoredInput struct {
	Weight  float64
	members storage.Tree
	size    int
	plain   bool
}

// OpenScoredInput fails with ErrWrongType for a key that is neither kind of set.
func OpenScoredInput(tx *storage.Tx, name []byte) (ScoredInput, error) {
	key := tx.Key(name)
	input := ScoredInput{Weight: 1, members: SortedSet{key}.Members()}
	if key.Type() == TypeSet {
		input.members, input.plain = key.Table(0), true
	} else if key.Exists() && key.Type() != TypeSortedSet {
		return input, ErrWrongType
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
func (a Aggregate) weigh(input ScoredInput, value []byte) float64 {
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
func sortBySize(inputs []ScoredInput) {
	slices.SortStableFunc(inputs, func(a, b ScoredInput) int { return cmp.Compare(a.size, b.size) })
}

// Combination is a union, an intersection or a difference, held in a draft. It
// is a sorted set that has no index yet, and whose scores may be -0.
type Combination struct{ draft SortedSet }

func newCombination(tx *storage.Tx) Combination {
	c := Combination{DraftSortedSet(tx)}
	c.draft.Key.Create(TypeSortedSet)
	return c
}

func (c Combination) put(member []byte, score float64) {
	encoded := encodeScore(score)
	c.draft.Members().Put(member, encoded[:])
}

// ScoredUnion has the members of any input. It reorders inputs.
func ScoredUnion(tx *storage.Tx, inputs []ScoredInput, aggregate Aggregate) Combination {
	sortBySize(inputs)
	result := newCombination(tx)
	var cursor storage.Cursor
	for _, input := range inputs {
		for entry := range input.members.Ascend(0) {
			score := zeroIfNaN(aggregate.weigh(input, entry.Value()))
			if cursor.Seek(result.draft.Members(), entry.Key) {
				total := encodeScore(aggregate.fold(decodeScore(cursor.Value()), score))
				cursor.Set(total[:])
			} else {
				first := encodeScore(score)
				cursor.Insert(entry.Key, first[:])
			}
		}
	}
	return result
}

// ScoredIntersection has the members of all inputs. It reorders inputs.
func ScoredIntersection(tx *storage.Tx, inputs []ScoredInput, aggregate Aggregate) Combination {
	result := newCombination(tx)
	for member, score := range sharedScores(inputs, aggregate) {
		result.put(member, score)
	}
	return result
}

// CountScoredIntersection counts the members of all inputs, up to limit. It reorders inputs.
func CountScoredIntersection(inputs []ScoredInput, limit int64) (count int64) {
	for range sharedScores(inputs, AggregateCount) {
		if count++; count == limit {
			break
		}
	}
	return count
}

func sharedScores(inputs []ScoredInput, aggregate Aggregate) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		sortBySize(inputs)
	candidates:
		for entry := range inputs[0].members.Ascend(0) {
			total := zeroIfNaN(aggregate.weigh(inputs[0], entry.Value()))
			for _, other := range inputs[1:] {
				value, found := other.members.Get(entry.Key)
				if !found {
					continue candidates
				}
				total = aggregate.fold(total, aggregate.weigh(other, value))
			}
			if !yield(entry.Key, total) {
				return
			}
		}
	}
}

// ScoredDifference has the members that only the first input has. It reorders the others.
func ScoredDifference(tx *storage.Tx, inputs []ScoredInput, aggregate Aggregate) Combination {
	// Inputs smaller than the first are read through and the rest are searched,
	// so that none costs more steps than it has members.
	first, others := inputs[0], inputs[1:]
	sortBySize(others)
	split, _ := slices.BinarySearchFunc(others, first.size, func(input ScoredInput, size int) int { return cmp.Compare(input.size, size) })
	result := newCombination(tx)
	for entry := range first.members.Ascend(0) {
		if !slices.ContainsFunc(others[split:], func(other ScoredInput) bool { return other.members.Has(entry.Key) }) {
			result.put(entry.Key, aggregate.weigh(first, entry.Value()))
		}
	}
	for _, other := range others[:split] {
		for entry := range other.members.Ascend(0) {
			result.draft.Members().Delete(entry.Key)
		}
	}
	return result
}

// Len is the number of members.
func (c Combination) Len() int { return c.draft.Len() }

// byScore returns the index keys, each with the member's own score as its value.
func (c Combination) byScore() *storage.Sorter {
	sorted := c.draft.Key.Tx().NewSorter()
	var room indexKeyRoom
	for entry := range c.draft.Members().Ascend(0) {
		sorted.Add(room.key(ScoreOf(entry), entry.Key), entry.Value())
	}
	return sorted
}

// Visit shows each member in order of score.
func (c Combination) Visit(visit func(member []byte, score float64)) {
	for key, score := range c.byScore().All() {
		visit(key[scoreBytes:], decodeScore(score))
	}
}

// StoreAt makes the combination the value of a key, or deletes the key if it is
// empty. It uses up the combination.
func (c Combination) StoreAt(destination storage.Key) {
	sorted := c.byScore()
	index := c.draft.index().Appender()
	for key, score := range sorted.All() {
		if index.Add(key, nil); !bytes.HasPrefix(key, score) { // The score is -0.
			c.put(key[scoreBytes:], 0)
		}
	}
	index.Finish()
	deleteIfEmpty(c.draft.Key)
	c.draft.StoreAt(destination)
}

// Package zset is the sorted-set type: distinct members in the order of their scores.
package zset

import (
	"encoding/binary"
	"iter"
	"math"

	"cairn/codec"
	"cairn/storage"
	"cairn/storage/tree"
	"cairn/types"
	"cairn/types/collection"
	"cairn/types/number"
	"cairn/types/ranks"
)

// ErrScoreNaN is returned for the sum of two opposite infinities.
const ErrScoreNaN types.Error = "ERR resulting score is not a number (NaN)"

// SortedSet is a sorted-set key, which may be missing and then reads as empty.
//
// Tree 0 maps each member to its score. Tree 1, the index, has keys of a score
// followed by the member, and no values but to mark a -0. Scores are 8 bytes that
// sort as the numbers do. A stored score is never NaN.
type SortedSet struct{ Key storage.Key }

const (
	membersTree = iota
	indexTree
)

// Open fails with ErrWrongType for a key of another type.
func Open(tx *storage.Tx, name []byte) (SortedSet, error) {
	key, err := types.Open(tx, name, Type)
	return SortedSet{key}, err
}

// newDraft returns an empty, nameless sorted set in which to build a result.
func newDraft(tx *storage.Tx) SortedSet { return SortedSet{tx.Draft()} }

// StoreAt makes a draft the value of a key, whatever that held. An empty draft deletes the key.
func (z SortedSet) StoreAt(destination storage.Key) {
	if z.Key.Exists() {
		z.Key.MoveTo(destination, "")
	} else {
		destination.Delete()
	}
}

// Members is the tree of members, for reading. ScoreOf decodes its entries.
func (z SortedSet) Members() tree.Tree { return z.Key.Tree(membersTree) }

func (z SortedSet) index() tree.Tree { return z.Key.Tree(indexTree) }

// ScoreOf returns the score in an entry of Members.
func ScoreOf(entry tree.Entry) float64 { return decodeScore(entry.Value()) }

const scoreBytes = 8

// indexKeyRoom holds the index key of a usual member on the stack.
type indexKeyRoom [256]byte

func encodeScore(score float64) (encoded [scoreBytes]byte) {
	binary.BigEndian.PutUint64(encoded[:], codec.OrderedBits(score))
	return encoded
}

func decodeScore(encoded []byte) float64 {
	return codec.FromOrderedBits(binary.BigEndian.Uint64(encoded))
}

func (room *indexKeyRoom) key(score float64, member []byte) []byte {
	return appendIndexKey(room[:0], score, member)
}

func appendIndexKey(dst []byte, score float64, member []byte) []byte {
	encoded := encodeScore(number.UnsignedZero(score))
	return append(append(dst, encoded[:]...), member...)
}

// indexKey leaves no garbage for a long member either.
func (z SortedSet) indexKey(room *indexKeyRoom, score float64, member []byte) []byte {
	if size := scoreBytes + len(member); size > len(room) {
		return appendIndexKey(z.Key.Tx().Room(size), score, member)
	}
	return room.key(score, member)
}

// Len is the number of members.
func (z SortedSet) Len() int { return z.Members().Len() }

// Score returns a member's score.
func (z SortedSet) Score(member []byte) (score float64, found bool) {
	value, found := z.Members().Get(member)
	if !found {
		return 0, false
	}
	return decodeScore(value), true
}

// Rank returns a member's distance from one end, and its score.
func (z SortedSet) Rank(member []byte, from ranks.End) (rank int, score float64, found bool) {
	if score, found = z.Score(member); !found {
		return 0, 0, false
	}
	var room indexKeyRoom
	rank, _ = z.index().Rank(room.key(score, member))
	return from.Rank(rank, z.Len()), score, true
}

// Entries yields the members within an interval with their scores, beginning at one end of it.
func (z SortedSet) Entries(within ranks.Interval, from ranks.End) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		for entry := range ranks.Walk(z.index(), within, from) {
			if !yield(entry.Key[scoreBytes:], indexedScore(entry)) {
				return
			}
		}
	}
}

// AddOptions are the conditions of ZADD.
type AddOptions struct {
	OnlyNew, OnlyExisting bool
	// OnlyGreater and OnlyLess limit the changes to members that exist.
	OnlyGreater, OnlyLess bool
	// Increment adds to the score of a member that exists.
	Increment bool
}

// AddOutcome is what became of a member.
type AddOutcome uint8

// The outcomes of Add.
const (
	MemberRefused AddOutcome = iota // By an option.
	MemberUnchanged
	MemberRescored
	MemberAdded
)

// Add gives a member a score, and creates the set if need be. It returns the resulting score.
func (z SortedSet) Add(member []byte, score float64, options AddOptions) (float64, AddOutcome, error) {
	if !options.OnlyExisting {
		types.Ensure(z.Key, Type)
	}
	var cursor tree.Cursor
	found := cursor.Find(z.Members(), member)
	if found && options.OnlyNew || !found && options.OnlyExisting {
		return 0, MemberRefused, nil
	}
	if !found {
		encoded := encodeScore(score)
		cursor.Insert(member, encoded[:])
		z.addToIndex(member, score)
		return score, MemberAdded, nil
	}
	old := decodeScore(cursor.Value())
	if options.Increment {
		score += old
	}
	switch {
	case math.IsNaN(score):
		return 0, MemberRefused, ErrScoreNaN
	case options.OnlyGreater && score <= old, options.OnlyLess && score >= old:
		return 0, MemberRefused, nil
	case score == old:
		return score, MemberUnchanged, nil
	}
	encoded := encodeScore(score)
	cursor.Set(encoded[:])
	z.addToIndex(member, score)
	var room indexKeyRoom
	z.index().RemoveFromIndex(z.indexKey(&room, old, member))
	return score, MemberRescored, nil
}

// addToIndex follows the write of a member's score.
func (z SortedSet) addToIndex(member []byte, score float64) {
	if isNegativeZero(score) && z.packs() {
		z.setZero(member)
		return
	}
	var room indexKeyRoom
	z.index().AddToIndex(z.indexKey(&room, score, member), indexValue(score))
}

// Delete removes a member, and reports whether it was there.
func (z SortedSet) Delete(member []byte) bool {
	var cursor tree.Cursor
	if !cursor.Find(z.Members(), member) {
		return false
	}
	var room indexKeyRoom
	key := z.indexKey(&room, decodeScore(cursor.Value()), member)
	cursor.Remove()
	z.index().RemoveFromIndex(key)
	collection.DeleteIfEmpty(z.Key)
	return true
}

// Compact reports whether the set has no more members than Redis keeps in a listpack.
func (z SortedSet) Compact() bool { return z.Len() <= maxPackedMembers }

// Scan visits about count members that begin with prefix, from the member from
// on. It returns the member to go on from, and false if there is none. As in
// Redis, a compact set comes whole and in order of score.
func (z SortedSet) Scan(prefix, from []byte, count int, visit func(member []byte, score float64)) (next []byte, more bool) {
	if !z.Compact() {
		return collection.Scan(z.Members(), prefix, from, count, func(entry tree.Entry) { visit(entry.Key, ScoreOf(entry)) })
	}
	for member, score := range z.Entries(z.All(), ranks.Front) {
		visit(member, score)
	}
	return nil, false
}

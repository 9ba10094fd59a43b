package zset

import (
	"bytes"
	"math"

	"cairn/storage/tree"
	"cairn/types/collection"
	"cairn/types/ranks"
)

// As scores, -0 and 0 are equal, so the index has both under 0. Redis keeps the
// sign, except in a set that it packs.

// The limits of a set that Redis packs by default.
const maxPackedMembers, maxPackedMemberBytes = 128, 64

// negativeZeroMark is the value in the index of a member whose score is -0.
var negativeZeroMark = []byte{1}

func isNegativeZero(score float64) bool { return score == 0 && math.Signbit(score) }

// indexValue is what the index holds beside a member with that score.
func indexValue(score float64) []byte {
	if isNegativeZero(score) {
		return negativeZeroMark
	}
	return nil
}

// indexedScore returns the score in an entry of the index.
func indexedScore(entry tree.Entry) float64 {
	score := decodeScore(entry.Key)
	if score == 0 && len(entry.Value()) > 0 {
		return math.Copysign(0, -1)
	}
	return score
}

func (z SortedSet) packs() bool {
	return collection.HasFewShortKeys(z.Members(), maxPackedMembers, maxPackedMemberBytes)
}

func (z SortedSet) setZero(member []byte) {
	var room indexKeyRoom
	key := room.key(0, member)
	z.Members().Put(member, key[:scoreBytes])
	z.index().Put(key, nil)
}

// unsignZerosIfPacked finishes a set that was built whole.
func (z SortedSet) unsignZerosIfPacked() {
	if !z.Compact() {
		return
	}
	var signed [][]byte
	for member, score := range z.Entries(z.Locate(Range{Kind: ByScore}, 0, -1), ranks.Front) {
		if isNegativeZero(score) {
			signed = append(signed, bytes.Clone(member))
		}
	}
	if len(signed) > 0 && z.packs() {
		for _, member := range signed {
			z.setZero(member)
		}
	}
}

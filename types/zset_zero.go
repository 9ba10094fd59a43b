package types

import (
	"bytes"
	"math"

	"cairn/storage"
)

// As scores, -0 and 0 are equal, so the index has both under 0. Redis keeps the
// sign, except in a set that it packs.

// The limits of a set that Redis packs by default.
const maxPackedMembers, maxPackedMemberBytes = 128, 64

// negativeZeroMark is the value in the index of a member whose score is -0.
var negativeZeroMark = []byte{1}

func isNegativeZero(score float64) bool { return score == 0 && math.Signbit(score) }

// unsignedZero turns -0 into 0.
func unsignedZero(score float64) float64 {
	if score == 0 {
		return 0
	}
	return score
}

// indexValue is what the index holds beside a member with that score.
func indexValue(score float64) []byte {
	if isNegativeZero(score) {
		return negativeZeroMark
	}
	return nil
}

// indexedScore returns the score in an entry of the index.
func indexedScore(entry storage.Entry) float64 {
	score := decodeScore(entry.Key)
	if score == 0 && len(entry.Value()) > 0 {
		return math.Copysign(0, -1)
	}
	return score
}

func (z SortedSet) packs() bool {
	return isSmall(z.Members(), maxPackedMembers, func(e storage.Entry) bool { return len(e.Key) <= maxPackedMemberBytes })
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
	for member, score := range z.Entries(z.Locate(Range{Kind: ByScore}, 0, -1), Front) {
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

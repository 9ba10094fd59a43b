package types

import (
	"bytes"
	"slices"

	"cairn/storage"
)

// What is consecutive in one of a sorted set's trees is scattered in the other.
// Work on many members goes in sorted batches, so that each page of the other
// tree is written once for a batch and not once for a member.
const (
	scoredBatchBytes = 4 << 20
	// batchedKeyOverheadBytes is about what a key costs in a batch besides its bytes.
	batchedKeyOverheadBytes = 32
)

// takeIndexKeys returns the index keys for as many of the first entries within
// an interval as fit in a batch, and for at least one.
func takeIndexKeys(tree storage.Tree, within Interval, indexKey func(storage.Entry) []byte) (keys [][]byte) {
	size := 0
	for entry := range walk(tree, within, Front) {
		key := indexKey(entry)
		keys = append(keys, key)
		if size += len(key) + batchedKeyOverheadBytes; size >= scoredBatchBytes {
			break
		}
	}
	return keys
}

func cloneEntryKey(entry storage.Entry) []byte { return bytes.Clone(entry.Key) }

func sortByMember(indexKeys [][]byte) {
	slices.SortFunc(indexKeys, func(a, b []byte) int { return bytes.Compare(a[scoreBytes:], b[scoreBytes:]) })
}

// Remove removes the members within an interval.
func (z SortedSet) Remove(within Interval) {
	if n := within.Len(); n > 0 && n == z.Len() {
		removeAll(z.Key)
		return
	}
	for within.Len() > 0 {
		keys := takeIndexKeys(z.index(), within, cloneEntryKey)
		z.index().RemoveRange(within.From, len(keys))
		within.To -= len(keys)
		sortByMember(keys)
		for _, key := range keys {
			z.Members().Delete(key[scoreBytes:])
		}
	}
}

// Extract returns a draft with the members within an interval.
func (z SortedSet) Extract(within Interval) SortedSet {
	draft := DraftSortedSet(z.Key.Tx())
	for within.Len() > 0 {
		ensure(draft.Key, TypeSortedSet)
		keys := takeIndexKeys(z.index(), within, cloneEntryKey)
		within.From += len(keys)
		for _, key := range keys {
			draft.index().Put(key, nil)
		}
		sortByMember(keys)
		for _, key := range keys {
			draft.Members().Put(key[scoreBytes:], key[:scoreBytes])
		}
	}
	return draft
}

// buildIndex indexes a draft that has only its members. It calls negativeZero
// for each member with that score.
func (z SortedSet) buildIndex(negativeZero func(member []byte)) {
	var room indexKeyRoom
	for rest := z.All(); rest.Len() > 0; {
		keys := takeIndexKeys(z.Members(), rest, func(entry storage.Entry) []byte { return slices.Concat(entry.Value(), entry.Key) })
		rest.From += len(keys)
		slices.SortFunc(keys, bytes.Compare)
		for _, key := range keys {
			member := key[scoreBytes:]
			indexed := room.key(decodeScore(key), member)
			if z.index().Put(indexed, nil); !bytes.Equal(indexed, key) {
				negativeZero(member)
			}
		}
	}
}

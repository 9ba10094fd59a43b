package zset

import (
	"cairn/storage/tree"
	"cairn/types/collection"
	"cairn/types/ranks"
)

// What is consecutive in one of a sorted set's trees is scattered in the other.
// Work on many members sorts them first, so that each page of the other tree is
// written once and not once for each member.

// unsortedRemovals is how many members are not worth sorting.
const unsortedRemovals = 8

// Remove removes the members within an interval.
func (z SortedSet) Remove(within ranks.Interval) {
	n := within.Len()
	if n > 0 && n == z.Len() {
		collection.RemoveAll(z.Key)
		return
	}
	if n <= unsortedRemovals {
		var cursor tree.Cursor
		var room indexKeyRoom
		for range n {
			cursor.SeekRank(z.index(), within.From)
			member := append(room[:0], cursor.Key()[scoreBytes:]...)
			cursor.Remove()
			z.Members().Delete(member)
		}
		return
	}
	members := z.Key.Tx().NewSorter()
	for member := range z.Entries(within, ranks.Front) {
		members.Add(member, nil)
	}
	z.index().RemoveRange(within.From, n)
	for member := range members.All() {
		z.Members().Delete(member)
	}
}

// Extract returns a draft with the members within an interval.
func (z SortedSet) Extract(within ranks.Interval) SortedSet {
	tx := z.Key.Tx()
	draft := newDraft(tx)
	if within.Len() == 0 {
		return draft
	}
	draft.Key.Create(Type)
	index, members := draft.index().Appender(), tx.NewSorter()
	for entry := range ranks.Walk(z.index(), within, ranks.Front) {
		score := indexedScore(entry)
		encoded := encodeScore(score)
		index.Add(entry.Key, indexValue(score))
		members.Add(entry.Key[scoreBytes:], encoded[:])
	}
	index.Finish()
	draft.Members().Load(members)
	draft.unsignZerosIfPacked()
	return draft
}

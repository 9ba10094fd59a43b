package stream

import (
	"bytes"
	"fmt"

	"cairn/storage"
	"cairn/types/rebuild"
)

// fillFromRemnant keeps the groups' bookkeeping only if all of it is there and right.
func fillFromRemnant(to storage.Key, from *storage.Remnant, _ bool) (note string) {
	to.Create(Type)
	rebuild.CopyTree(to, from, entriesTree)
	s, isComplete := Stream{to}, !from.IsStale
	for tree := recordsTree; tree < treeCount; tree++ {
		left := from.Len(tree)
		for range from.Entries(tree) {
			left--
		}
		isComplete = isComplete && left == 0
	}
	if isComplete {
		for tree := recordsTree; tree < treeCount; tree++ {
			rebuild.CopyTree(to, from, tree)
		}
		return ""
	}
	for key, value := range from.Entries(recordsTree) {
		if bytes.Equal(key, stateKey) {
			to.Tree(recordsTree).Put(key, value)
		}
	}
	state := s.State()
	if state.LastID.Before(s.TopID()) {
		state.LastID = s.TopID()
	}
	state.EntriesAdded = max(state.EntriesAdded, int64(s.Len()))
	s.SetState(state)
	for name, value := range from.Entries(groupsTree) {
		old, group := s.decodeGroup(name, value), s.NewGroup(name)
		group.LastID, group.EntriesRead = old.LastID, old.EntriesRead
		group.Save()
	}
	if from.Len(groupsTree)+from.Len(tokensTree) == 0 {
		return ""
	}
	return fmt.Sprintf(", and %d of %d groups, but no consumers, pending entries or idempotence tokens", s.GroupCount(), from.Len(groupsTree))
}

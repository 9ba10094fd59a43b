package types

import (
	"bytes"
	"fmt"
	"math"

	"cairn/storage"
)

// Rebuild makes a key that does not exist a sound value from a remnant that is not whole. It
// says what that lacks, or "" if nothing. If too little is left, the key still does not exist.
func Rebuild(to storage.Key, from *storage.Remnant) (lack string) {
	if from.IsChunked() {
		if from.CopyTo(to) && Check(to) != nil {
			to.Delete()
		}
		if from.LacksPages {
			return "some of its bytes are lost, and read as zeros"
		}
		return ""
	}
	draft, adopted, note := to.Tx().Draft(), from.AdoptLeaves(), ""
	switch from.Type() {
	case TypeList:
		if rebuildList(draft, from); adopted {
			note = "; some may be out of order"
		}
	case TypeSet, TypeHash, TypeSortedSet:
		note = rebuildTable(draft, from)
	case TypeStream:
		note = rebuildStream(draft, from)
	}
	if !draft.Exists() || Check(draft) != nil {
		return ""
	}
	kept, had := draft.Tree(0).Len(), from.Len(0)
	if from.Replace(to, draft); kept == had && note == "" {
		return ""
	}
	return fmt.Sprintf("it keeps %d of %d elements%s", kept, had, note)
}

// copyTree needs a tree that is sorted or keyless, and reports whether it was complete.
func copyTree(to storage.Key, from *storage.Remnant, tree int) bool {
	entries := to.Tree(tree).Appender()
	for key, value := range from.Entries(tree) {
		entries.Add(key, value)
	}
	entries.Finish()
	return to.Tree(tree).Len() == from.Len(tree)
}

func rebuildList(to storage.Key, from *storage.Remnant) {
	to.Create(TypeList)
	copyTree(to, from, 0)
}

// What is known of an element is sorted under its name, after one of these.
const (
	ownFact byte = iota
	deadlineFact
)

// rebuildTable takes each fact from whichever of the trees still has it.
func rebuildTable(to storage.Key, from *storage.Remnant) (note string) {
	facts, kind := to.Tx().NewSorter(), from.Type()
	add := func(name []byte, fact byte, value []byte) { facts.Add(name, append([]byte{fact}, value...)) }
	for name, value := range from.Entries(0) {
		add(name, ownFact, value)
	}
	for key, value := range from.Entries(1) {
		if kind == TypeHash {
			add(key, deadlineFact, value)
			continue
		}
		score := decodeScore(key)
		if len(value) > 0 {
			score = math.Copysign(0, -1)
		}
		encoded := encodeScore(score)
		add(key[scoreBytes:], ownFact, encoded[:])
	}
	for key := range from.Entries(2) {
		add(key[deadlineBytes:], deadlineFact, key[:deadlineBytes])
	}

	var loader Loader
	loader.Begin(to, kind)
	var name, value []byte
	var exists bool
	var deadline int64
	deadlines := 0
	flush := func() {
		switch {
		case !exists:
		case kind == TypeSortedSet:
			loader.Scored(name, decodeScore(value))
		default:
			loader.Field(name, value, deadline)
		}
		exists, deadline = false, 0
	}
	for element, fact := range facts.All() { // Of equal facts, the first counts.
		if !bytes.Equal(element, name) {
			flush()
			name = append(name[:0], element...)
		}
		if fact[0] == ownFact && !exists {
			exists, value = true, append(value[:0], fact[1:]...)
		} else if fact[0] == deadlineFact && deadline == 0 {
			deadline, deadlines = decodeDeadline(fact[1:]), deadlines+1
		}
	}
	if flush(); loader.Finish() != nil {
		to.Delete()
	}
	if kind == TypeHash && deadlines < from.Len(1) {
		return "; some fields have lost their deadlines"
	}
	return ""
}

// rebuildStream keeps the groups' bookkeeping only if all of it is there and right.
func rebuildStream(to storage.Key, from *storage.Remnant) (note string) {
	to.Create(TypeStream)
	copyTree(to, from, streamEntries)
	s, isComplete := Stream{to}, !from.IsStale
	for tree := streamRecords; tree < streamTrees; tree++ {
		left := from.Len(tree)
		for range from.Entries(tree) {
			left--
		}
		isComplete = isComplete && left == 0
	}
	if isComplete {
		for tree := streamRecords; tree < streamTrees; tree++ {
			copyTree(to, from, tree)
		}
		return ""
	}
	for key, value := range from.Entries(streamRecords) {
		if bytes.Equal(key, streamStateKey) {
			to.Tree(streamRecords).Put(key, value)
		}
	}
	state := s.State()
	if state.LastID.Before(s.TopID()) {
		state.LastID = s.TopID()
	}
	state.EntriesAdded = max(state.EntriesAdded, int64(s.Len()))
	s.SetState(state)
	for name, value := range from.Entries(streamGroups) {
		old, group := s.decodeGroup(name, value), s.NewGroup(name)
		group.LastID, group.EntriesRead = old.LastID, old.EntriesRead
		group.Save()
	}
	if from.Len(streamGroups)+from.Len(streamTokens) == 0 {
		return ""
	}
	return fmt.Sprintf(", and %d of %d groups, but no consumers, pending entries or idempotence tokens", s.GroupCount(), from.Len(streamGroups))
}

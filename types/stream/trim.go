package stream

import "cmp"

// References says what deleting an entry means for the groups that still need it.
type References uint8

const (
	// KeepReferences leaves the entry's ID pending.
	KeepReferences References = iota
	// DeleteReferences takes it off every pending list.
	DeleteReferences
	// OnlyAcknowledged spares an entry that some group has not read and acknowledged.
	OnlyAcknowledged
)

// Deletion is the outcome of deleting an entry. Its numbers are those of XDELEX.
type Deletion int

// The outcomes of deleting an entry.
const (
	EntryMissing Deletion = -1
	EntryDeleted Deletion = 1
	EntrySpared  Deletion = 2
)

// Delete deletes an entry.
func (s Stream) Delete(id ID, references References) Deletion {
	if !s.release(id, references) {
		return EntrySpared
	}
	var room [idBytes]byte
	if !s.entries().Delete(id.appendKey(room[:0])) {
		return EntryMissing
	}
	if state := s.State(); state.MaxDeletedID.Before(id) {
		state.MaxDeletedID = id
		s.SetState(state)
	}
	return EntryDeleted
}

// AcknowledgeAndDelete deletes an entry if it is pending. One that is gone already counts as deleted.
func (g *Group) AcknowledgeAndDelete(id ID, references References) Deletion {
	if !g.Acknowledge(id) {
		return EntryMissing
	}
	return max(g.Stream.Delete(id, references), EntryDeleted)
}

// release prepares the groups for an entry's deletion, and reports whether it may go.
func (s Stream) release(id ID, references References) bool {
	if references == KeepReferences {
		return true
	}
	for rank := range s.GroupCount() {
		group := s.GroupAt(rank)
		if references == DeleteReferences {
			group.Acknowledge(id)
		} else if _, pending := group.Pending(id); pending || group.LastID.Before(id) {
			return false
		}
	}
	return true
}

// Trim says which of a stream's oldest entries to delete.
type Trim struct {
	// ByID deletes those before MinID. Otherwise MaxLen entries are kept.
	ByID   bool
	MinID  ID
	MaxLen int64
	// Approximate deletes only whole blocks, if references are kept.
	Approximate bool
	// Limit stops before the block that would take more entries than this. 0 is no limit.
	Limit      int64
	References References
	// BlockEntries is the setting stream-node-max-entries.
	BlockEntries int64
}

// Trim deletes old entries, and returns how many.
//
// Redis keeps entries in nodes and trims node by node, which clients can see. The
// blocks here stand for those: they divide all entries ever added into equal runs.
func (s Stream) Trim(t Trim) (deleted int) {
	// In Redis a node's size in bytes bounds it too, at about this many small entries.
	const defaultBlock, maxBlock = 100, 500
	unseen := s.Len()
	excess := unseen - int(min(t.MaxLen, int64(unseen)))
	if t.ByID {
		var room [idBytes]byte
		excess, _ = s.entries().Rank(t.MinID.appendKey(room[:0]))
	}
	if excess == 0 {
		return 0
	}
	references := t.References
	if s.GroupCount() == 0 {
		references = KeepReferences
	}
	var last ID
	size := int(min(cmp.Or(t.BlockEntries, defaultBlock), maxBlock))
	block := size - int(uint64(s.State().EntriesAdded-int64(unseen))%uint64(size))
	for spared := 0; excess > 0 && unseen > 0; block = size {
		block = min(block, unseen)
		whole := block <= excess
		if t.Limit > 0 && int64(deleted+block) > t.Limit || !whole && t.Approximate && t.References == KeepReferences {
			break
		}
		if t.ByID {
			block = min(block, excess)
		}
		gone, more := s.trimBlock(spared, block, excess, references, &last)
		deleted, spared, unseen, excess = deleted+gone, spared+block-gone, unseen-block, excess-gone
		if t.ByID {
			excess -= block - gone
		}
		if !whole || !more {
			break
		}
	}
	if deleted > 0 {
		s.echoTrim(references, last)
	}
	return deleted
}

// trimBlock deletes up to limit of the n entries from rank on. It returns how many,
// and whether any after them could be deleted. Where it asks the groups, it notes the last that it deletes.
func (s Stream) trimBlock(rank, n, limit int, references References, last *ID) (gone int, more bool) {
	if references == KeepReferences {
		s.entries().RemoveRange(rank, min(n, limit))
		return min(n, limit), true
	}
	horizon := MaxID
	if references == OnlyAcknowledged {
		horizon = s.readByAll()
	}
	for ; n > 0 && gone < limit; n-- {
		switch id := s.idAt(rank); {
		case horizon.Before(id):
			return gone, false
		case s.release(id, references):
			s.entries().RemoveRange(rank, 1)
			gone, *last = gone+1, id
		default:
			rank++
		}
	}
	return gone, true
}

// readByAll is the last ID that every group has read.
func (s Stream) readByAll() ID {
	least := MaxID
	for rank := range s.GroupCount() {
		if id := s.GroupAt(rank).LastID; id.Before(least) {
			least = id
		}
	}
	return least
}

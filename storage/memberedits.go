package storage

import (
	"slices"

	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/members"
	"cairn/storage/node"
	"cairn/storage/oplog"
)

// looseWork is what a transaction has written and read of loose leaves. Members are never
// edited in place, so they need no entries in the overlay, and undoing them only cuts a list short.
type looseWork struct {
	edits []members.Edit
	bytes int // About what the edits take.
	// table orders the first few edits. Only a read of a member brings it up to date.
	table   members.Table
	ordered int
	// hasNewLeaves keeps leaves out of the cache, which must not learn a number that may never be committed.
	hasNewLeaves bool

	// last is the leaf that was last put together, as it is committed. One command often seeks in it several times.
	last   node.Node
	lastID format.PageID
	item   []byte
}

// editOverheadBytes is what an edit takes in the list and the table, and more than it does in the log.
const editOverheadBytes = 96

func (tx *Tx) writeMember(e members.Edit) {
	w, size := &tx.loose, len(e.Item)+editOverheadBytes
	if len(tx.ops)+w.bytes+size > oplog.MaxTransactionBytes {
		fault.Must(ErrTooLarge)
	}
	e.Item = tx.Clone(e.Item)
	w.edits, w.bytes = append(w.edits, e), w.bytes+size
	tx.large.pageBytes += size
}

func (w *looseWork) sorted() *members.Table {
	for ; w.ordered < len(w.edits); w.ordered++ {
		w.table.Apply(&w.edits[w.ordered])
	}
	return &w.table
}

// hasEdits reports whether the members on a shelf differ from the committed ones.
func (w *looseWork) hasEdits(shelf format.Shelf) bool {
	if w.ordered == 0 && len(w.edits) <= searchedEntries {
		return slices.ContainsFunc(w.edits, func(e members.Edit) bool { return e.Shelf == shelf })
	}
	for first := range w.sorted().From(shelf, nil) {
		return first.Shelf == shelf
	}
	return false
}

// truncate forgets the edits from n on.
func (w *looseWork) truncate(n int) {
	for _, e := range w.edits[n:] {
		w.bytes -= len(e.Item) + editOverheadBytes
	}
	clear(w.edits[n:])
	w.edits, w.last, w.lastID = w.edits[:n], nil, format.PageID{}
	if w.ordered > n {
		w.table, w.ordered = members.Table{}, 0
	}
}

func (w *looseWork) reset() {
	if len(w.edits) == 0 && w.last == nil && !w.hasNewLeaves {
		return
	}
	w.truncate(0)
	if w.bytes, w.hasNewLeaves = 0, false; cap(w.edits) > keptEntries {
		w.edits = nil
	}
}

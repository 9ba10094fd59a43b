// Package tree is the counted B+tree in which a collection keeps its elements. It knows nothing of
// transactions, the log or the cache: all that it reads and writes goes through [Records].
package tree

import (
	"bytes"
	"iter"

	"cairn/storage/fault"
	"cairn/storage/node"
)

// Tree is one of a collection's ordered maps: a B+tree whose branches count the
// entries under each child, so that finding by key and by rank both take
// O(log n). Its top node lies in the key's root, so a small tree is one record.
//
// A collection may have any fixed number of trees, told apart by index. A tree
// of a key that does not exist is empty; to write, the key must exist.
type Tree struct {
	records Records
	index   int
	// arrival keeps entries in the order they came while the tree is one node.
	arrival bool
}

// Sorted returns a collection's tree that is sorted by key. Used only by rank, with empty keys, it is a list.
func Sorted(records Records, index int) Tree { return Tree{records: records, index: index} }

// Table returns a tree that keeps its entries in order of arrival until it outgrows one node, and sorted from then on.
func Table(records Records, index int) Tree {
	return Tree{records: records, index: index, arrival: true}
}

// Records returns what the tree lies in.
func (t Tree) Records() Records { return t.records }

// top returns the tree's top node and its offset among the collection's, or -1 if it was never written.
func (t Tree) top() (node.Node, int) {
	tops, at := t.records.Bytes(), 0
	for skip := t.index; skip > 0 && at < len(tops); skip-- {
		at += node.Node(tops[at:]).Size()
	}
	if at == len(tops) {
		return node.Empty, -1
	}
	return node.Node(tops[at:]), at
}

// Len is the number of entries.
func (t Tree) Len() int {
	top, _ := t.top()
	return top.Entries()
}

// Small reports whether the tree is a single node. A Table is sorted only when it is not.
func (t Tree) Small() bool {
	top, _ := t.top()
	return top.Height() == 0
}

// Get returns the value under key.
func (t Tree) Get(key []byte) (value []byte, found bool) {
	var c Cursor
	if !c.Find(t, key) {
		return nil, false
	}
	return c.Value(), true
}

// Has reports whether key is there, without reading its value.
func (t Tree) Has(key []byte) bool {
	var c Cursor
	return c.Find(t, key)
}

// Rank counts the entries below key, and reports whether key is there.
func (t Tree) Rank(key []byte) (rank int, found bool) {
	var c Cursor
	found = c.seekToRank(t, key)
	return c.Rank(), found
}

// Put stores value under key, and reports whether the key is new.
func (t Tree) Put(key, value []byte) (added bool) {
	var c Cursor
	if c.Find(t, key) {
		c.Set(value)
		return false
	}
	c.Insert(key, value)
	return true
}

// Delete removes key, and reports whether it was there.
func (t Tree) Delete(key []byte) bool {
	var c Cursor
	if !c.Find(t, key) {
		return false
	}
	c.Remove()
	return true
}

// Add is Put for a key that is known to be missing. It reads less.
func (t Tree) Add(key, value []byte) {
	var c Cursor
	c.approach(t, key)
	c.Insert(key, value)
}

// AddToIndex is Add for a tree that is read by ranges and not by key. The tables' filters can then leave its keys out.
func (t Tree) AddToIndex(key, value []byte) {
	var c Cursor
	c.approach(t, key)
	c.inIndex = true
	c.Insert(key, value)
}

// RemoveFromIndex is Delete for a key that is known to be in such a tree, with a value of at most node.MaxValueBytes. It reads less.
func (t Tree) RemoveFromIndex(key []byte) {
	var c Cursor
	if !c.approach(t, key) && !c.loose {
		fault.Must(fault.Corruptf("a tree lacks %.100q", string(key)))
	}
	c.inIndex = true
	c.removeRun(key, 1)
}

// InsertAt adds a keyless entry before the one at rank, or after the last.
func (t Tree) InsertAt(rank int, value []byte) {
	var c Cursor
	c.approachRank(t, rank)
	c.Insert(nil, value)
}

// RemoveRange removes n entries from rank on, which must all exist.
func (t Tree) RemoveRange(rank, n int) {
	for n > 0 {
		var c Cursor
		c.approachRank(t, rank)
		run := min(n, c.leafEntries()-c.index())
		if run <= 0 {
			panic("storage: RemoveRange past the end of a tree")
		}
		// The members need no reading if their names are known or needless, and none has a page.
		if c.loose && (t.records.HasValuePages() || !c.looseLeaf().IsKeyless() && !isDropped(c.looseLeaf(), run)) {
			c.widen(nil)
		}
		c.removeRun(nil, run)
		n -= run
	}
}

// Ascend yields each entry from rank on. The tree must not change meanwhile.
func (t Tree) Ascend(rank int) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		var c Cursor
		for c.SeekRank(t, rank); c.Valid() && yield(c.Entry()); {
			c.Next()
		}
	}
}

// At returns the entry at rank, which must exist.
func (t Tree) At(rank int) Entry {
	var c Cursor
	c.SeekRankRun(t, rank, 1)
	return c.Entry()
}

// Entry is a key and value of a tree.
type Entry struct {
	Key   []byte
	value []byte
	// owner is set if the value has a page of its own, which is read only on demand.
	owner Records
}

// NewEntry returns an entry that lies in no tree.
func NewEntry(key, value []byte) Entry { return Entry{Key: key, value: value} }

// Value returns the entry's value.
func (e Entry) Value() []byte {
	if e.owner == nil {
		return e.value
	}
	return e.owner.ReadPage(le.Uint64(e.value))
}

// Check verifies a tree's shape and counts, and that its keys, if it has any, are in order.
func (t Tree) Check(keyed bool) error {
	top, _ := t.top()
	if t.arrival && top.Height() == 0 {
		for i := range top.Count() {
			if first, _ := top.SearchUnsorted(top.Key(i)); first != i {
				return fault.Corruptf("a table holds %.100q twice", top.Key(i))
			}
		}
		return nil
	}
	return t.checkNode(top, nil, nil, keyed)
}

// checkNode takes the bounds of the node's keys; a nil high is none.
func (t Tree) checkNode(n node.Node, low, high []byte, keyed bool) error {
	for i := range n.Count() {
		from, to := n.Key(i), high
		if i == 0 && n.Height() > 0 {
			from = low
		}
		if i+1 < n.Count() {
			to = n.Key(i + 1)
		}
		if keyed && (bytes.Compare(from, low) < 0 || to != nil && bytes.Compare(from, to) >= 0) {
			return fault.Corruptf("a tree is out of order at %.100q", from)
		}
		if n.Height() == 0 {
			continue
		}
		link := n.Child(i)
		var below node.Node
		if n.IsLoose(i) {
			below = t.records.ReadLoose(n.Loose(i))
		} else {
			below = t.records.ReadPage(link.Page)
		}
		if below.Height() != n.Height()-1 || below.Size() != len(below) || below.Count() == 0 || below.Entries() != link.Entries {
			return fault.Corruptf("page %d does not match the branch above it", link.Page)
		}
		if err := t.checkNode(below, from, to, keyed); err != nil {
			return err
		}
	}
	return nil
}

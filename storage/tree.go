package storage

import (
	"bytes"
	"iter"
)

// Tree is one of a collection's ordered maps: a B+tree whose branches count the
// entries under each child, so that finding by key and by rank both take
// O(log n). Its top node lies in the key's root, so a small tree is one record.
//
// A collection may have any fixed number of trees, told apart by index. A tree
// of a key that does not exist is empty; to write, first Create the key.
type Tree struct {
	key   Key
	index int
	// arrival keeps entries in the order they came while the tree is one node.
	arrival bool
}

// Tree returns a map sorted by key. Used only by rank, with empty keys, it is a list.
func (k Key) Tree(index int) Tree { return Tree{key: k, index: index} }

// Table returns a map that promises no order. Like Redis's, a small one keeps
// its entries in order of arrival. A larger one is sorted.
func (k Key) Table(index int) Tree { return Tree{key: k, index: index, arrival: true} }

// top returns the tree's top node and its offset in the root, or -1 if it was never written.
func (t Tree) top() (node, int) {
	if !t.key.root.exists {
		return emptyNode, -1
	}
	root := t.key.root.value
	at := bodyOffset(root)
	for skip := t.index; skip > 0 && at < len(root); skip-- {
		at += node(root[at:]).size()
	}
	if at == len(root) {
		return emptyNode, -1
	}
	return node(root[at:]), at
}

// Tx is the transaction that opened the tree.
func (t Tree) Tx() *Tx { return t.key.tx }

// Len is the number of entries.
func (t Tree) Len() int {
	top, _ := t.top()
	return top.entries()
}

// Small reports whether the tree is a single node. A Table is sorted only when it is not.
func (t Tree) Small() bool {
	top, _ := t.top()
	return top.height() == 0
}

// Get returns the value under key.
func (t Tree) Get(key []byte) (value []byte, found bool) {
	var c Cursor
	if !c.Seek(t, key) {
		return nil, false
	}
	return c.Value(), true
}

// Has reports whether key is there, without reading its value.
func (t Tree) Has(key []byte) bool {
	var c Cursor
	return c.Seek(t, key)
}

// Rank counts the entries below key, and reports whether key is there.
func (t Tree) Rank(key []byte) (rank int, found bool) {
	var c Cursor
	found = c.Seek(t, key)
	return c.Rank(), found
}

// Put stores value under key, and reports whether the key is new.
func (t Tree) Put(key, value []byte) (added bool) {
	var c Cursor
	if c.Seek(t, key) {
		c.Set(value)
		return false
	}
	c.Insert(key, value)
	return true
}

// Delete removes key, and reports whether it was there.
func (t Tree) Delete(key []byte) bool {
	var c Cursor
	if !c.Seek(t, key) {
		return false
	}
	c.Remove()
	return true
}

// InsertAt adds a keyless entry before the one at rank, or after the last.
func (t Tree) InsertAt(rank int, value []byte) {
	var c Cursor
	c.SeekRank(t, rank)
	c.Insert(nil, value)
}

// RemoveRange removes n entries from rank on, which must all exist.
func (t Tree) RemoveRange(rank, n int) {
	for n > 0 {
		var c Cursor
		c.SeekRank(t, rank)
		leaf := c.leaf()
		run := min(n, leaf.node.count()-leaf.index)
		if run <= 0 {
			panic("storage: RemoveRange past the end of a tree")
		}
		c.removeRun(run)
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
	c.SeekRank(t, rank)
	return c.Entry()
}

// Entry is a key and value of a tree.
type Entry struct {
	Key   []byte
	value []byte
	// owner is set if the value has a page of its own, which is read only on demand.
	owner Key
}

// NewEntry returns an entry that lies in no tree.
func NewEntry(key, value []byte) Entry { return Entry{Key: key, value: value} }

// Value returns the entry's value.
func (e Entry) Value() []byte {
	if e.owner.tx == nil {
		return e.value
	}
	return e.owner.tx.readPage(pageID{e.owner.header().id, le.Uint64(e.value)})
}

// searchUnsorted returns the key's index in a leaf, or the end.
func searchUnsorted(n node, key []byte) (index int, found bool) {
	count := n.count()
	for i := range count {
		if bytes.Equal(n.key(i), key) {
			return i, true
		}
	}
	return count, false
}

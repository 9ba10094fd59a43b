package tree

import (
	"bytes"

	"cairn/storage/node"
	"cairn/storage/sorter"
)

// Appender fills an empty tree with entries that come in order. It writes each
// page once and full, and is many times faster than inserting.
//
// Nothing else may use the tree before Finish. The key's other trees may be written.
type Appender struct {
	cursor Cursor
	levels []openLevel // From the leaf up.
	item   []byte
}

// openLevel is the last node of a level, which is still being filled.
type openLevel struct {
	node.Builder
	separator []byte // Its key in the level above.
}

// Appender returns an appender for a tree without entries, of a collection that exists.
func (t Tree) Appender() *Appender {
	a := &Appender{levels: make([]openLevel, 1)}
	a.cursor.start(t, true)
	a.cursor.prepare()
	return a
}

// Add appends an entry. Its key must be above the last one, or all must be empty.
func (a *Appender) Add(key, value []byte) {
	a.item = a.cursor.appendLeafItem(a.item[:0], key, value, node.MaxValueBytes)
	if leaf := &a.levels[0]; leaf.Count() > 0 && !leaf.Fits(a.item) {
		separator := bytes.Clone(shortestAbove(leaf.LastKey(), key))
		a.closeNode(0)
		a.levels[0].separator = separator
	}
	a.levels[0].Add(a.item)
	a.cursor.tree.records.EndEdit()
}

// closeNode writes a level's node to a page, and enters it in the level above.
func (a *Appender) closeNode(height int) {
	open := &a.levels[height]
	n := open.Node(height)
	separator := open.separator
	item := node.Child{Page: a.cursor.tree.records.AddPage(n), Entries: n.Entries()}.AppendItem(nil, separator)
	open.Reset()
	if height+1 == len(a.levels) {
		a.levels = append(a.levels, openLevel{})
	}
	if above := &a.levels[height+1]; above.Count() >= node.MinBranchSplit && !above.Fits(item) {
		a.closeNode(height + 1)
		a.levels[height+1].separator = separator
	}
	a.levels[height+1].Add(item)
}

// Finish completes the tree.
func (a *Appender) Finish() {
	if len(a.levels) == 1 && a.levels[0].IsTooLarge() { // One huge entry stays out of the root.
		a.closeNode(0)
	} else {
		for height := 0; height+1 < len(a.levels); height++ { // Closing a node may add a level.
			a.closeNode(height)
		}
	}
	top := len(a.levels) - 1
	a.cursor.replaceTop(a.levels[top].Node(top))
}

// Load fills an empty tree, of a key that exists, with a sorter's entries. It
// reports false if a key came twice; the transaction must then fail.
func (t Tree) Load(entries *sorter.Sorter) (distinct bool) {
	if entries.HoldsAtMost(2 * node.MaxBytes) {
		for key, value := range entries.InArrivalOrder() {
			if !t.Put(key, value) {
				return false
			}
		}
		return true
	}
	a := t.Appender()
	var last []byte
	for key, value := range entries.All() {
		if last != nil && bytes.Equal(key, last) {
			return false
		}
		last = append(last[:0], key...)
		if last == nil {
			last = []byte{}
		}
		a.Add(key, value)
	}
	a.Finish()
	return true
}

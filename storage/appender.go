package storage

import "bytes"

// Appender fills an empty tree with entries that come in order. It writes each
// page once and full, and is many times faster than inserting.
//
// Nothing else may use the tree before Finish. The key's other trees may be written.
type Appender struct {
	cursor Cursor
	levels []openNode // From the leaf up.
	item   []byte
}

// openNode is the last node of its level.
type openNode struct {
	items     []byte
	ends      []byte
	separator []byte // Its key in the level above.
}

// Appender needs a key that exists, and a tree without entries.
func (t Tree) Appender() *Appender {
	a := &Appender{levels: make([]openNode, 1)}
	a.cursor.start(t)
	a.cursor.prepare()
	return a
}

// Add appends an entry. Its key must be above the last one, or all must be empty.
func (a *Appender) Add(key, value []byte) {
	a.item = a.cursor.appendLeafItem(a.item[:0], key, value)
	if leaf := &a.levels[0]; leaf.count() > 0 && leaf.size()+itemEndBytes+len(a.item) > nodeBytes {
		last, _, _ := splitItem(leaf.items[leaf.lastStart():])
		separator := bytes.Clone(shortestAbove(last, key))
		a.closeNode(0)
		a.levels[0].separator = separator
	}
	a.levels[0].add(a.item)
	a.cursor.tree.key.tx.spillIfLarge()
}

// closeNode writes a level's node to a page, and enters it in the level above.
func (a *Appender) closeNode(height int) {
	k, open := a.cursor.tree.key, &a.levels[height]
	n := open.node(height)
	separator := open.separator
	item := child{k.tx.createPage(k.id(), n), n.entries()}.appendItem(nil, separator)
	open.items, open.ends = open.items[:0], open.ends[:0]
	if height+1 == len(a.levels) {
		a.levels = append(a.levels, openNode{})
	}
	if above := &a.levels[height+1]; above.count() >= minBranchSplit && above.size()+itemEndBytes+len(item) > nodeBytes {
		a.closeNode(height + 1)
		a.levels[height+1].separator = separator
	}
	a.levels[height+1].add(item)
}

// Finish completes the tree.
func (a *Appender) Finish() {
	if len(a.levels) == 1 && a.levels[0].size() > nodeBytes { // One huge entry stays out of the root.
		a.closeNode(0)
	} else {
		for height := 0; height+1 < len(a.levels); height++ { // Closing a node may add a level.
			a.closeNode(height)
		}
	}
	top := len(a.levels) - 1
	a.cursor.replaceTop(a.levels[top].node(top))
}

func (n *openNode) count() int { return len(n.ends) / itemEndBytes }

func (n *openNode) size() int { return nodeHeaderBytes + len(n.ends) + len(n.items) }

func (n *openNode) lastStart() int {
	if n.count() == 1 {
		return 0
	}
	return int(le.Uint32(n.ends[len(n.ends)-2*itemEndBytes:]))
}

func (n *openNode) add(item []byte) {
	n.items = append(n.items, item...)
	n.ends = le.AppendUint32(n.ends, uint32(len(n.items)))
}

func (n *openNode) node(height int) node {
	header := le.AppendUint16(append(make([]byte, 0, n.size()), byte(height)), uint16(n.count()))
	return append(append(header, n.ends...), n.items...)
}

// Load fills an empty tree, of a key that exists, with a sorter's entries. It
// reports false if a key came twice; the transaction must then fail.
func (t Tree) Load(entries *Sorter) (distinct bool) {
	if entries.fitOneNode() {
		for key, value := range entries.inArrivalOrder() {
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
		if last = append(last[:0], key...); last == nil {
			last = []byte{}
		}
		a.Add(key, value)
	}
	a.Finish()
	return true
}

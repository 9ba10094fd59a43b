package tree

import (
	"bytes"
	"encoding/binary"

	"cairn/storage/node"
)

var le = binary.LittleEndian

// Insert adds an entry in the gap that Seek stopped at, or before the entry that
// SeekRank did. Its key must keep the tree in order.
func (c *Cursor) Insert(key, value []byte) {
	atEdge := c.byKey || c.index() == 0 || c.index() == c.leafEntries()
	if c.needsOtherForm(key, atEdge, true) {
		key, value = c.changeForm(key, value)
	}
	if c.loose {
		c.insertMember(key, value)
		return
	}
	c.prepare()
	item := c.leafItem(key, value, node.MaxValueBytes)
	if leaf := c.leaf(); len(item) > node.MaxBytes/2 && c.depth > 0 && (leaf.index == 0 || leaf.index == leaf.node.Count()) {
		low, _, _ := node.SplitItem(item)
		high := leaf.node.Key(0)
		if leaf.index > 0 {
			low, high = leaf.node.Key(leaf.index-1), low
		}
		c.addLeaf(item, leaf.index == 0, bytes.Clone(shortestAbove(low, high)))
		return
	}
	c.spliceLeaf(0, item)
}

// leafEntries is how many entries the cursor's whole leaf has.
func (c *Cursor) leafEntries() int {
	if c.glimpsed {
		return c.looseLeaf().Entries
	}
	return c.leaf().node.Count()
}

// Set replaces the value of the entry that the cursor is on.
func (c *Cursor) Set(value []byte) {
	if c.needsOtherForm(c.Key(), true, c.byKey) {
		_, value = c.changeForm(c.Key(), value)
	}
	if c.loose {
		c.setMember(value)
	} else {
		c.setPacked(value)
	}
}

func (c *Cursor) setPacked(value []byte) {
	leaf := *c.leaf()
	key, old, external := node.SplitItem(leaf.node.Item(leaf.index))
	c.prepare()
	if records := c.tree.records; !external && len(old) == len(value) {
		holder, at := c.holder(c.depth)
		holder.Overwrite(at+leaf.node.Offset(leaf.index+1)-len(value), append(records.Scratch(len(value)), value...))
		records.EndEdit()
		return
	}
	c.freeValues(1)
	c.spliceLeaf(1, c.leafItem(key, value, node.MaxValueBytes))
}

// Remove removes the entry that the cursor is on.
func (c *Cursor) Remove() { c.removeRun(c.Key(), 1) }

// removeRun removes n entries that all lie in the cursor's leaf. Key is the first one's, if the cursor was led there by that.
func (c *Cursor) removeRun(key []byte, n int) {
	if c.loose {
		c.renew(key)
	}
	suits := !c.loose || !c.looseLeaf().IsKeyless() || c.index() == 0 || c.index()+n == c.leafEntries()
	dropsLeaf := c.loose && isDropped(c.looseLeaf(), n)
	// A leaf at an end of the tree is a queue's, and will soon be gone.
	if !dropsLeaf && c.needsOtherForm(key, suits, c.byKey && !c.inFirstLeaf() && !c.inLastLeaf()) {
		key, _ = c.changeForm(key, nil)
	}
	if c.loose {
		c.removeMembers(key, n)
		return
	}
	c.prepare()
	c.freeValues(n)
	c.spliceLeaf(n, nil)
}

// prepare makes the path writable.
func (c *Cursor) prepare() {
	records := c.tree.records
	renumbers := records.BeginEdit(c.depth)
	for _, at := c.tree.top(); at < 0; _, at = c.tree.top() {
		records.Splice(len(records.Bytes()), 0, node.Empty)
	}
	for depth := 1; renumbers && (depth < c.depth || depth == c.depth && !c.loose); depth++ {
		at := &c.path[depth]
		if page := records.Renumber(at.page, at.node); page != at.page {
			at.page = page
			c.setChild(depth-1, c.path[depth-1].index, node.Child{Page: page, Entries: at.node.Entries()})
		}
	}
}

// holder returns the record in which the path's node at depth lies, and its offset there.
func (c *Cursor) holder(depth int) (Holder, int) {
	if depth == 0 {
		_, at := c.tree.top()
		return c.tree.records.Root(), at
	}
	return c.tree.records.OpenPage(c.path[depth].page, c.path[depth].node), 0
}

// current returns the path's node at depth with the edits made since the seek.
func (c *Cursor) current(depth int) node.Node {
	holder, at := c.holder(depth)
	return holder.Bytes()[at:]
}

func (c *Cursor) splice(depth, index, remove int, item []byte) node.Node {
	holder, at := c.holder(depth)
	holder.SpliceNode(at, index, remove, item)
	return holder.Bytes()[at:]
}

func (c *Cursor) setChild(depth, index int, to node.Child) {
	holder, at := c.holder(depth)
	value := to.Encode()
	holder.Overwrite(at+node.Node(holder.Bytes()[at:]).Offset(index+1)-node.ChildBytes, append(c.tree.records.Scratch(0), value[:]...))
}

// leafItem is appendLeafItem in the scratch buffer.
func (c *Cursor) leafItem(key, value []byte, maxValueBytes int) []byte {
	bytes := len(key)
	if len(value) <= maxValueBytes {
		bytes += len(value)
	}
	return c.appendLeafItem(c.tree.records.Scratch(bytes), key, value, maxValueBytes)
}

// appendLeafItem gives a long value a page of its own, so that its neighbours
// are read and written without it.
func (c *Cursor) appendLeafItem(dst, key, value []byte, maxValueBytes int) []byte {
	c.tree.records.NeedRecord(len(key) + len(value))
	if len(value) <= maxValueBytes {
		return node.AppendItem(dst, key, value, false)
	}
	dst = node.AppendItem(dst, key, nil, true) // Before the root changes, which key may point into.
	number, room := c.tree.records.AddValuePage(len(value))
	copy(room, value)
	return le.AppendUint64(dst, number)
}

// freeValues deletes the pages of the values of the next n entries.
func (c *Cursor) freeValues(n int) {
	if !c.tree.records.HasValuePages() {
		return
	}
	leaf, first := c.leaf().node, c.leaf().index
	if !c.loose {
		leaf = c.current(c.depth)
	}
	for i := first; i < min(first+n, leaf.Count()); i++ { // A member that is removed unread has no page.
		if number, ok := leaf.Page(i); ok {
			c.tree.records.DeletePage(number)
		}
	}
}

// spliceLeaf replaces remove entries at the cursor with item, or with nothing if that is empty.
func (c *Cursor) spliceLeaf(remove int, item []byte) {
	growth := min(len(item), 1) - remove
	leaf := c.splice(c.depth, c.leaf().index, remove, item)
	tooLarge, tooSmall := len(item) > 0 && leaf.Size() > node.MaxBytes, growth <= 0 && leaf.Size() < node.MaxBytes/4
	if growth != 0 {
		c.recount(c.depth, growth)
	}
	if tooLarge {
		c.splitUpwards(c.depth)
	} else if tooSmall && c.depth > 0 {
		c.mergeUpwards()
	}
	c.tree.records.EndEdit()
}

// recount adds growth to the counts along the first levels of the path.
func (c *Cursor) recount(levels, growth int) {
	for depth := range levels {
		holder, at := c.holder(depth)
		n := node.Node(holder.Bytes()[at:])
		end := n.Offset(c.path[depth].index+1) - 8
		holder.Overwrite(at+end, le.AppendUint64(c.tree.records.Scratch(0), le.Uint64(n[end:])+uint64(growth)))
	}
}

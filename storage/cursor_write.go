package storage

// minMovingDepth is the depth from which a tree's pages take a new number when they
// are first written after a checkpoint. New pages go straight to the bottom of the
// tables, where changed ones would be rewritten at each level.
const minMovingDepth = 3

// Insert adds an entry in the gap that Seek stopped at, or before the entry that
// SeekRank did. Its key must keep the tree in order.
func (c *Cursor) Insert(key, value []byte) {
	c.prepare()
	var room [256]byte
	item := c.appendLeafItem(room[:0], key, value)
	if leaf := c.leaf(); len(item) > nodeBytes/2 && c.depth > 0 && (leaf.index == 0 || leaf.index == leaf.node.count()) {
		c.addLeaf(item)
		return
	}
	c.spliceLeaf(0, item)
}

// Set replaces the value of the entry that the cursor is on.
func (c *Cursor) Set(value []byte) {
	leaf := *c.leaf()
	key, old, external := splitItem(leaf.node.item(leaf.index))
	c.prepare()
	if tx := c.tree.key.tx; !external && len(old) == len(value) {
		holder, at := c.holder(c.depth)
		tx.overwrite(holder, at+leaf.node.offset(leaf.index+1)-len(value), value)
		tx.spillIfLarge()
		return
	}
	c.freeValues(1)
	var room [256]byte
	c.spliceLeaf(1, c.appendLeafItem(room[:0], key, value))
}

// Remove removes the entry that the cursor is on.
func (c *Cursor) Remove() { c.removeRun(1) }

// removeRun removes n entries that all lie in the cursor's leaf.
func (c *Cursor) removeRun(n int) {
	c.prepare()
	c.freeValues(n)
	c.spliceLeaf(n, nil)
}

// prepare makes the path writable.
func (c *Cursor) prepare() {
	k := c.tree.key
	if !k.root.exists {
		panic("storage: write to a tree of a key that does not exist")
	}
	k.touch()
	for _, at := c.tree.top(); at < 0; _, at = c.tree.top() {
		k.tx.splice(k.root, len(k.root.value), 0, emptyNode)
	}
	tx := k.tx
	if !tx.large.shadowing && c.depth < minMovingDepth {
		return
	}
	for depth := 1; depth <= c.depth; depth++ {
		at, parent := &c.path[depth], c.path[depth-1]
		if tx.isFresh(pageID{c.id, at.page}) || !tx.large.shadowing && at.page >= tx.store.epochFirstID.Load() {
			continue
		}
		old, _ := c.holder(depth)
		at.page = tx.newID()
		tx.move(old, tx.openPage(pageID{c.id, at.page}))
		c.setChild(depth-1, parent.index, child{at.page, at.node.entries()})
	}
}

// holder returns the record in which the path's node at depth lies, and its offset there.
func (c *Cursor) holder(depth int) (*entry, int) {
	if depth == 0 {
		_, at := c.tree.top()
		return c.tree.key.root, at
	}
	e := c.tree.key.tx.openPage(pageID{c.id, c.path[depth].page})
	if !e.loaded {
		e.assume(c.path[depth].node, true)
	}
	return e, 0
}

// current returns the path's node at depth with the edits made since the seek.
func (c *Cursor) current(depth int) node {
	holder, at := c.holder(depth)
	return holder.value[at:]
}

func (c *Cursor) splice(depth, index, remove int, item []byte) node {
	holder, at := c.holder(depth)
	c.tree.key.tx.spliceNode(holder, at, index, remove, item)
	return holder.value[at:]
}

func (c *Cursor) setChild(depth, index int, to child) {
	holder, at := c.holder(depth)
	value := to.encode()
	c.tree.key.tx.overwrite(holder, at+node(holder.value[at:]).offset(index+1)-childBytes, value[:])
}

// appendLeafItem gives a long value a page of its own, so that its neighbours
// are read and written without it.
func (c *Cursor) appendLeafItem(dst, key, value []byte) []byte {
	c.tree.key.tx.NeedRecord(len(key) + len(value))
	if len(value) <= maxItemValueBytes {
		return appendItem(dst, key, value, false)
	}
	k := c.tree.key
	dst = appendItem(dst, key, nil, true) // Before the root moves, which key may point into.
	if h := k.header(); h.flags&flagExternal == 0 {
		h.flags |= flagExternal
		k.setHeader(h)
	}
	c.id = k.id()
	return le.AppendUint64(dst, k.tx.createPage(c.id, value))
}

// freeValues deletes the pages of the values of the next n entries.
func (c *Cursor) freeValues(n int) {
	k := c.tree.key
	if k.root.value[1]&flagExternal == 0 {
		return
	}
	leaf, first := c.current(c.depth), c.leaf().index
	for i := first; i < first+n; i++ {
		if number, ok := leaf.page(i); ok {
			k.tx.deletePage(pageID{k.header().id, number})
		}
	}
}

// spliceLeaf replaces remove entries at the cursor with item, or with nothing if that is empty.
func (c *Cursor) spliceLeaf(remove int, item []byte) {
	growth := min(len(item), 1) - remove
	leaf := c.splice(c.depth, c.leaf().index, remove, item)
	tooLarge, tooSmall := leaf.size() > nodeBytes, growth <= 0 && leaf.size() < nodeBytes/4
	if growth != 0 {
		c.recount(c.depth, growth)
	}
	if tooLarge {
		c.splitUpwards(c.depth)
	} else if tooSmall && c.depth > 0 {
		c.mergeUpwards()
	}
	c.tree.key.tx.spillIfLarge()
}

// recount adds growth to the counts along the first levels of the path.
func (c *Cursor) recount(levels, growth int) {
	for depth := range levels {
		holder, at := c.holder(depth)
		at += node(holder.value[at:]).offset(c.path[depth].index+1) - 8
		var entries [8]byte
		le.PutUint64(entries[:], le.Uint64(holder.value[at:])+uint64(growth))
		c.tree.key.tx.overwrite(holder, at, entries[:])
	}
}

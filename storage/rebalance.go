package storage

import (
	"bytes"
	"slices"
)

// splitUpwards splits the path's nodes that have grown too large, from depth up.
func (c *Cursor) splitUpwards(depth int) {
	for ; depth > 0; depth-- {
		if !c.split(depth) {
			return
		}
	}
	if top := c.current(0); top.height() == 0 || top.splittable() {
		c.sinkTop()
		c.split(1)
	}
}

// addLeaf gives a large item a leaf of its own, beside the cursor's, which must be
// at one of its ends. A split would come to the same, but rewrite the neighbours.
func (c *Cursor) addLeaf(item []byte) {
	tx, leaf, above := c.tree.key.tx, c.leaf(), c.depth-1
	parent, own := &c.path[above], buildNode(0, item)
	left, right := child{leaf.page, leaf.node.count()}, child{tx.createPage(c.id, own), 1}
	low, high := leaf.node.key(left.entries-1), own.key(0)
	if leaf.index == 0 {
		left, right, low, high = right, left, high, leaf.node.key(0)
		c.setChild(above, parent.index, left)
	}
	c.recount(above, 1)
	parent.index++
	c.splice(above, parent.index, 0, right.appendItem(nil, shortestAbove(low, high)))
	c.splitUpwards(above)
	tx.spillIfLarge()
}

// sinkTop moves the top node into a page, under a new top with that one child.
func (c *Cursor) sinkTop() {
	tx := c.tree.key.tx
	c.id = c.tree.key.id()
	top := c.current(0)
	items := top.items(0, top.count())
	if c.tree.arrival && top.height() == 0 {
		slices.SortFunc(items, func(a, b []byte) int {
			keyA, _, _ := splitItem(a)
			keyB, _, _ := splitItem(b)
			return bytes.Compare(keyA, keyB)
		})
	}
	sunk := buildNode(top.height(), items...)
	page := tx.createPage(c.id, sunk)
	c.replaceTop(buildNode(sunk.height()+1, child{page, sunk.entries()}.appendItem(nil, nil)))
	c.path[1] = level{sunk, page, c.path[0].index}
	c.path[0].index = 0
}

func (c *Cursor) replaceTop(top node) {
	holder, at := c.holder(0)
	c.tree.key.tx.splice(holder, at, node(holder.value[at:]).size(), top[:top.size()])
}

// split moves the upper part of a node that is too large into a new page. It
// leaves the parent's place on the new child, as that is what was inserted there.
func (c *Cursor) split(depth int) bool {
	n := c.current(depth)
	if !n.splittable() {
		return false
	}
	at := c.splitPoint(depth, n)
	right := buildNode(n.height(), n.items(at, n.count())...)
	separator := right.key(0)
	if n.height() == 0 {
		separator = shortestAbove(n.key(at-1), separator)
	}
	left, parent := child{c.path[depth].page, n.entriesBefore(at)}, &c.path[depth-1]
	c.splice(depth, at, n.count()-at, nil)
	c.setChild(depth-1, parent.index, left)
	parent.index++
	added := child{c.tree.key.tx.createPage(c.id, right), right.entries()}
	c.splice(depth-1, parent.index, 0, added.appendItem(nil, separator))
	return true
}

// splitPoint halves a node by size. But a leaf that grows at an end of the tree,
// as queues and ordered loads do, stays full.
func (c *Cursor) splitPoint(depth int, n node) int {
	switch {
	case n.height() > 0:
		return n.count() / 2
	case c.atStart(depth):
		return 1
	case c.atEnd(depth, 1):
		return n.count() - 1
	}
	at := 1
	for middle := (n.offset(0) + n.size()) / 2; at < n.count()-1 && n.offset(at) < middle; {
		at++
	}
	return at
}

func (c *Cursor) atStart(depth int) bool {
	return !slices.ContainsFunc(c.path[:depth+1], func(at level) bool { return at.index > 0 })
}

// atEnd reports whether the path leads to the last leaf, with no more than
// following entries from its place on.
func (c *Cursor) atEnd(depth, following int) bool {
	for above := range depth {
		if c.path[above].index < c.current(above).count()-1 {
			return false
		}
	}
	return c.path[depth].index+following >= c.current(depth).count()
}

// shortestAbove returns the shortest prefix of high that is above low.
func shortestAbove(low, high []byte) []byte {
	shared := 0
	for shared < min(len(low), len(high)) && low[shared] == high[shared] {
		shared++
	}
	return high[:min(shared+1, len(high))]
}

// mergeUpwards removes the path's nodes that are empty and merges those that are
// nearly so, from the leaf up.
func (c *Cursor) mergeUpwards() {
	// A leaf that shrinks at an end of the tree will soon be empty anyway.
	if c.current(c.depth).count() > 0 && (c.atStart(c.depth) || c.atEnd(c.depth, 0)) {
		return
	}
	for depth := c.depth; depth > 0; depth-- {
		n := c.current(depth)
		if n.count() == 0 {
			c.tree.key.tx.deletePage(pageID{c.id, c.path[depth].page})
			c.splice(depth-1, c.path[depth-1].index, 1, nil)
		} else if n.size() >= nodeBytes/4 || !c.merge(depth, n) {
			break
		}
	}
	c.raiseTop()
}

// merge takes a neighbour's items into n, if the result leaves room to grow.
func (c *Cursor) merge(depth int, n node) bool {
	tx, parent, index := c.tree.key.tx, c.current(depth-1), c.path[depth-1].index
	for _, other := range [2]int{index - 1, index + 1} {
		if other < 0 || other >= parent.count() {
			continue
		}
		neighbour := pageID{c.id, parent.child(other).page}
		left, right := n, node(tx.readPage(neighbour))
		if left.size()+right.size() > nodeBytes*3/4 {
			continue
		}
		if other < index {
			left, right = right, left
		}
		first := min(index, other)
		items := append(left.items(0, left.count()), right.items(0, right.count())...)
		if n.height() > 0 { // The right node's first key begins to matter.
			items[left.count()] = right.child(0).appendItem(nil, parent.key(first+1))
		}
		merged := buildNode(n.height(), items...)
		holder, _ := c.holder(depth)
		tx.put(holder, nil, merged)
		tx.deletePage(neighbour)
		c.setChild(depth-1, first, child{c.path[depth].page, merged.entries()})
		c.splice(depth-1, first+1, 1, nil)
		return true
	}
	return false
}

// raiseTop lowers the tree while its top has at most one child, and that is small.
func (c *Cursor) raiseTop() {
	tx := c.tree.key.tx
	for top := c.current(0); top.height() > 0 && top.count() <= 1; top = c.current(0) {
		if top.count() == 0 {
			c.replaceTop(emptyNode)
			return
		}
		page := pageID{c.id, top.child(0).page}
		only := node(tx.readPage(page))
		if only.size() > nodeBytes*3/4 {
			return
		}
		c.replaceTop(only)
		tx.deletePage(page)
	}
}

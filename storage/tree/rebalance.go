package tree

import (
	"bytes"
	"slices"

	"cairn/storage/node"
)

// splitUpwards splits the path's nodes that have grown too large, from depth up.
func (c *Cursor) splitUpwards(depth int) {
	for ; depth > 0; depth-- {
		if !c.split(depth) {
			return
		}
	}
	if top := c.current(0); top.Height() == 0 || top.Splittable() {
		c.sinkTop()
		c.split(1)
	}
}

// addLeaf gives an item a page of its own, before or after the cursor's leaf. The separator is above
// the keys of the left one of the two, and not above those of the right one.
func (c *Cursor) addLeaf(item []byte, before bool, separator []byte) {
	above := c.depth - 1
	parent, added := &c.path[above], node.Child{Page: c.tree.records.AddPage(node.Build(0, item)), Entries: 1}
	right := added.AppendItem(nil, separator)
	if before {
		branch := c.current(above)
		right = branch.Rekeyed(parent.index, separator)
		c.splice(above, parent.index, 1, added.AppendItem(nil, branch.Separator(parent.index)))
	}
	c.recount(above, 1)
	parent.index++
	c.splice(above, parent.index, 0, right)
	c.splitUpwards(above)
	c.tree.records.EndEdit()
}

// sinkTop moves the top node into a page, under a new top with that one child.
func (c *Cursor) sinkTop() {
	top := c.current(0)
	items := top.Items(0, top.Count())
	if c.tree.arrival && top.Height() == 0 {
		slices.SortFunc(items, func(a, b []byte) int {
			keyA, _, _ := node.SplitItem(a)
			keyB, _, _ := node.SplitItem(b)
			return bytes.Compare(keyA, keyB)
		})
	}
	sunk := node.Build(top.Height(), items...)
	page := c.tree.records.AddPage(sunk)
	c.replaceTop(node.Build(sunk.Height()+1, node.Child{Page: page, Entries: sunk.Entries()}.AppendItem(nil, nil)))
	c.path[1] = level{sunk, page, c.path[0].index}
	c.path[0].index = 0
}

func (c *Cursor) replaceTop(top node.Node) {
	holder, at := c.holder(0)
	holder.Splice(at, node.Node(holder.Bytes()[at:]).Size(), top[:top.Size()])
}

// split moves the upper part of a node that is too large into a new page. It
// leaves the parent's place on the new child, as that is what was inserted there.
func (c *Cursor) split(depth int) bool {
	n := c.current(depth)
	if !n.Splittable() {
		return false
	}
	at := c.splitPoint(depth, n)
	right := node.Build(n.Height(), n.Items(at, n.Count())...)
	var separator []byte
	if n.Height() == 0 {
		separator = shortestAbove(n.Key(at-1), right.Key(0))
	} else {
		separator = right.Separator(0)
	}
	left, parent := node.Child{Page: c.path[depth].page, Entries: n.EntriesBefore(at)}, &c.path[depth-1]
	c.splice(depth, at, n.Count()-at, nil)
	c.setChild(depth-1, parent.index, left)
	parent.index++
	added := node.Child{Page: c.tree.records.AddPage(right), Entries: right.Entries()}
	c.splice(depth-1, parent.index, 0, added.AppendItem(nil, separator))
	return true
}

// splitPoint halves a node by size. But a leaf that grows at an end of the tree,
// as queues and ordered loads do, stays full.
func (c *Cursor) splitPoint(depth int, n node.Node) int {
	switch {
	case n.Height() > 0:
		return n.Count() / 2
	case n.Size() > 2*node.MaxBytes && n.Count() > 2: // It was loose, or has large keys.
	case c.atStart(depth):
		return 1
	case c.atEnd(depth, 1):
		return n.Count() - 1
	}
	at := 1
	for middle := (n.Offset(0) + n.Size()) / 2; at < n.Count()-1 && n.Offset(at) < middle; {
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
		if c.path[above].index < c.current(above).Count()-1 {
			return false
		}
	}
	return c.path[depth].index+following >= c.current(depth).Count()
}

func (c *Cursor) inFirstLeaf() bool { return c.depth == 0 || c.atStart(c.depth-1) }

// inLastLeaf must come before any edit.
func (c *Cursor) inLastLeaf() bool {
	return !slices.ContainsFunc(c.path[:c.depth], func(at level) bool { return at.index < at.node.Count()-1 })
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
	if c.current(c.depth).Count() > 0 && (c.atStart(c.depth) || c.atEnd(c.depth, 0)) {
		return
	}
	c.mergeFrom(c.depth)
}

func (c *Cursor) mergeFrom(depth int) {
	for ; depth > 0; depth-- {
		n := c.current(depth)
		if n.Count() == 0 {
			c.tree.records.DeletePage(c.path[depth].page)
			c.splice(depth-1, c.path[depth-1].index, 1, nil)
		} else if n.Size() >= node.MaxBytes/4 || !c.merge(depth, n) {
			break
		}
	}
	c.raiseTop()
}

// merge takes a neighbour's items into n, if the result leaves room to grow.
func (c *Cursor) merge(depth int, n node.Node) bool {
	parent, index := c.current(depth-1), c.path[depth-1].index
	for _, other := range [2]int{index - 1, index + 1} {
		if other < 0 || other >= parent.Count() || parent.IsLoose(other) {
			continue
		}
		neighbour := parent.Child(other).Page
		left, right := n, node.Node(c.tree.records.ReadPage(neighbour))
		if left.Size()+right.Size() > node.MaxBytes*3/4 {
			continue
		}
		if other < index {
			left, right = right, left
		}
		first := min(index, other)
		items := append(left.Items(0, left.Count()), right.Items(0, right.Count())...)
		if n.Height() > 0 { // The right node's first key begins to matter.
			items[left.Count()] = right.Rekeyed(0, parent.Key(first+1))
		}
		merged := node.Build(n.Height(), items...)
		c.tree.records.ReplacePage(c.path[depth].page, merged)
		c.tree.records.DeletePage(neighbour)
		c.setChild(depth-1, first, node.Child{Page: c.path[depth].page, Entries: merged.Entries()})
		c.splice(depth-1, first+1, 1, nil)
		return true
	}
	return false
}

// raiseTop lowers the tree while its top has at most one child, and that is small.
func (c *Cursor) raiseTop() {
	for top := c.current(0); top.Height() > 0 && top.Count() <= 1; top = c.current(0) {
		if top.Count() == 0 {
			c.replaceTop(node.Empty)
			return
		}
		// A loose leaf cannot rise. So no leaf of a table does, or the order of its later entries would depend on the cache.
		if top.IsLoose(0) || c.tree.arrival && top.Height() == 1 {
			return
		}
		page := top.Child(0).Page
		only := node.Node(c.tree.records.ReadPage(page))
		if only.Size() > node.MaxBytes*3/4 {
			return
		}
		c.replaceTop(only)
		c.tree.records.DeletePage(page)
	}
}

package tree

import (
	"cairn/storage/members"
)

// A run is a few entries in a row. A cursor that knows how many are wanted reads only those of a loose leaf.

// SeekRun is Seek for a cursor that will only read about n entries from there, with Next, or -n with Prev.
// It must not turn around, nor tell its rank. Going back, key must not be empty.
func (c *Cursor) SeekRun(t Tree, key []byte, n int) (found bool) {
	found = c.approach(t, key)
	if c.wanted = n; !c.loose {
		return found
	}
	// One more allows for the key itself.
	c.readPart(members.Part{From: append(t.records.Scratch(len(key)), key...), Count: min(max(n, -n), maxLooseEntries) + 1, Backward: n < 0})
	leaf := c.leaf()
	leaf.index, found = leaf.node.Search(key, 0)
	c.countRead()
	return found
}

// SeekRankRun is to SeekRank what SeekRun is to Seek. The entry must exist.
func (c *Cursor) SeekRankRun(t Tree, rank, n int) {
	c.approachRank(t, rank)
	if c.wanted = n; !c.loose {
		return
	}
	l, leaf := c.looseLeaf(), c.leaf()
	from, to := c.place, c.place+min(n, l.Entries-c.place)
	if n < 0 {
		from, to = c.place+1-min(-n, c.place+1), c.place+1
	}
	skipped := 0
	switch {
	case l.IsKeyless():
		if c.readPart(members.Part{From: l.AppendName(t.records.Scratch(0), from), Count: to - from}) {
			skipped = from
		}
	case to <= l.Entries-from:
		c.readPart(members.Part{Count: to})
	case c.readPart(members.Part{Count: l.Entries - from, Backward: true}):
		skipped = from
	}
	leaf.index = c.place - skipped
	c.countRead()
	c.cut = c.glimpsed && (n < 0 && skipped > 0 || n > 0 && skipped+leaf.node.Count() < l.Entries)
}

// seekToRank is Seek for a cursor that will only tell its rank. It reads a loose leaf only as far as the key.
func (c *Cursor) seekToRank(t Tree, key []byte) (found bool) {
	if found = c.approach(t, key); !c.loose {
		return found
	}
	c.readPart(members.Part{From: append(t.records.Scratch(len(key)), key...), Count: c.looseLeaf().Entries + 1, Backward: true})
	leaf := c.leaf()
	leaf.index, found = leaf.node.Search(key, 0)
	return found
}

// readPart reads some of the cursor's loose leaf, and reports false if it got all.
func (c *Cursor) readPart(p members.Part) (partial bool) {
	l, leaf := c.looseLeaf(), c.leaf()
	if p.Count >= l.Entries && len(p.From) == 0 {
		leaf.node = c.tree.records.ReadLoose(l)
	} else {
		leaf.node = c.tree.records.ReadPart(l, p)
	}
	c.glimpsed = leaf.node.Count() < l.Entries
	c.cut = c.glimpsed && leaf.node.Count() == p.Count
	return c.glimpsed
}

// passCut moves on from the end of a part to the rest of its leaf, and reports whether there is any.
func (c *Cursor) passCut(direction int) bool {
	leaf := c.leaf()
	edge := leaf.node.Key(0)
	if direction > 0 {
		edge = leaf.node.Key(leaf.node.Count() - 1)
	}
	c.cut, c.wanted = false, 0
	c.widen(nil)
	index, _ := leaf.node.Search(edge, 0)
	leaf.index = index + direction
	return uint(leaf.index) < uint(leaf.node.Count())
}

// enterLoose reads the loose leaf that the cursor has just moved into.
func (c *Cursor) enterLoose(direction int) {
	if c.wanted == 0 {
		c.widen(nil)
		return
	}
	c.readPart(members.Part{Count: min(c.wanted*direction, maxLooseEntries), Backward: direction < 0})
	if leaf := c.leaf(); direction < 0 {
		leaf.index = leaf.node.Count() - 1
	}
	c.countRead()
}

// countRead takes the entries that lie ahead in the cursor's node off those that are wanted. It leaves at least one.
func (c *Cursor) countRead() {
	if leaf := c.leaf(); c.wanted > 0 {
		c.wanted = max(1, c.wanted-(leaf.node.Count()-leaf.index))
	} else {
		c.wanted = min(-1, c.wanted+leaf.index)
	}
}

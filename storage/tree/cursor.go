package tree

import (
	"bytes"

	"cairn/storage/node"
)

// maxTreeLevels holds billions of leaves, since a branch splits into halves of eight or more.
const maxTreeLevels = 12

// Cursor is a place in a tree: on an entry, or in the gap where one would go.
// Declare one and call Seek or SeekRank. Any write to the key, also through the
// cursor itself, leaves it good only for seeking again.
type Cursor struct {
	tree  Tree
	depth int // Of the leaf.
	path  [maxTreeLevels]level

	// loose is the leaf's form. If it is glimpsed, its node has at most the member that was
	// sought, and in a list place is that member's index.
	loose, glimpsed bool
	place           int
	// byKey is false after a seek by rank, and inIndex says that the tree is not read by key.
	byKey, inIndex bool
	// wanted is the length of a run, negative if that goes back, or 0. The node of a glimpsed leaf
	// is then a part of it, and cut says that the leaf may have more in that direction.
	wanted int
	cut    bool
}

type level struct {
	node  node.Node
	page  uint64 // 0 for the top node, which lies in the root.
	index int
}

func (c *Cursor) leaf() *level { return &c.path[c.depth] }

func (c *Cursor) start(t Tree, byKey bool) {
	top, _ := t.top()
	c.tree, c.depth, c.path[0] = t, top.Height(), level{node: top}
	c.loose, c.glimpsed, c.byKey, c.inIndex = false, false, byKey, false
	c.wanted, c.cut = 0, false
}

// descend reads the child that the branch at depth points to, unless that is a loose leaf.
func (c *Cursor) descend(depth int) *level {
	parent, next := &c.path[depth], &c.path[depth+1]
	next.page = parent.node.Child(parent.index).Page
	if c.loose = parent.node.IsLoose(parent.index); c.loose {
		next.node, next.index, c.glimpsed = node.Empty, 0, true
	} else {
		next.node, c.glimpsed = c.tree.records.ReadPage(next.page), false
	}
	return next
}

// Seek moves to key and reports true, or moves to the gap where it belongs.
// From a gap, Valid steps to the next entry and Prev to the one before.
func (c *Cursor) Seek(t Tree, key []byte) (found bool) {
	if found = c.approach(t, key); !c.loose {
		return found
	}
	c.widen(key)
	leaf := c.leaf()
	return leaf.index < leaf.node.Count() && bytes.Equal(key, leaf.node.Key(leaf.index))
}

// Find is Seek for a cursor that will only read or write that one entry, and neither move nor
// tell its rank. It reads less.
func (c *Cursor) Find(t Tree, key []byte) (found bool) {
	if found = c.approach(t, key); c.loose {
		return c.glimpse(key)
	}
	return found
}

// approach is Seek, but stops before a loose leaf.
func (c *Cursor) approach(t Tree, key []byte) (found bool) {
	c.start(t, true)
	at := &c.path[0]
	if t.arrival && c.depth == 0 {
		at.index, found = at.node.SearchUnsorted(key)
		return found
	}
	for depth := range c.depth {
		at.index, found = at.node.Search(key, 1)
		if !found {
			at.index--
		}
		at = c.descend(depth)
	}
	at.index, found = at.node.Search(key, 0)
	return found
}

// SeekNearby is Find within the tree that the cursor is in, which must not have changed.
// It is quick for a key within the cursor's leaf.
func (c *Cursor) SeekNearby(key []byte) (found bool) {
	leaf := c.leaf()
	last := leaf.node.Count() - 1
	if next := leaf.index + 1; next <= last && bytes.Equal(key, leaf.node.Key(next)) {
		leaf.index = next
		return true
	}
	if c.depth == 0 || last < 0 || c.glimpsed || bytes.Compare(key, leaf.node.Key(last)) > 0 || bytes.Compare(key, leaf.node.Key(0)) < 0 {
		page, glimpsed := leaf.page, c.glimpsed
		if found = c.approach(c.tree, key); !c.loose {
			return found
		} else if !glimpsed || leaf.page != page { // Only a leaf that is sought twice in a row is worth reading whole.
			return c.glimpse(key)
		}
		c.widen(key)
	}
	leaf.index, found = leaf.node.Search(key, 0)
	return found
}

// SeekRank moves to the entry with this many before it, or else past the last.
func (c *Cursor) SeekRank(t Tree, rank int) {
	c.approachRank(t, rank)
	c.widen(nil)
}

// FindRank is to SeekRank what Find is to Seek. The entry must exist.
func (c *Cursor) FindRank(t Tree, rank int) {
	c.approachRank(t, rank)
	if c.loose && !c.glimpseInList() {
		c.widen(nil)
	}
}

func (c *Cursor) glimpseInList() (found bool) {
	var room [8]byte
	l := c.looseLeaf()
	return l.IsKeyless() && c.glimpse(l.AppendName(room[:0], c.place))
}

// approachRank is SeekRank, but stops before a loose leaf.
func (c *Cursor) approachRank(t Tree, rank int) {
	c.start(t, false)
	at := &c.path[0]
	for depth := range c.depth {
		last := at.node.Count() - 1
		for at.index = 0; at.index < last; at.index++ {
			entries := at.node.Child(at.index).Entries
			if rank < entries {
				break
			}
			rank -= entries
		}
		at = c.descend(depth)
	}
	if at.index = min(rank, at.node.Count()); c.loose {
		c.place = min(rank, c.looseLeaf().Entries)
	}
}

// Rank counts the entries before the cursor.
func (c *Cursor) Rank() int {
	rank := 0
	for _, at := range c.path[:c.depth+1] {
		rank += at.node.EntriesBefore(at.index)
	}
	return rank
}

// Valid reports whether there is an entry at or after the cursor, and moves to it.
func (c *Cursor) Valid() bool {
	leaf := c.leaf()
	return leaf.index >= 0 && (leaf.index < leaf.node.Count() || c.changeLeaf(1))
}

// Next moves on by one entry.
func (c *Cursor) Next() { c.leaf().index++ }

// Prev moves back by one entry. Before the first, the cursor is not valid.
func (c *Cursor) Prev() {
	leaf := c.leaf()
	leaf.index--
	if leaf.index < 0 {
		c.changeLeaf(-1)
	}
}

// changeLeaf moves to the near end of the next or previous leaf, if there is one.
func (c *Cursor) changeLeaf(direction int) bool {
	if c.cut && c.passCut(direction) {
		return true
	}
	depth := c.depth - 1
	for depth >= 0 && uint(c.path[depth].index+direction) >= uint(c.path[depth].node.Count()) {
		depth--
	}
	if depth < 0 {
		return false
	}
	c.path[depth].index += direction
	for ; depth < c.depth; depth++ {
		next := c.descend(depth)
		if c.loose {
			c.enterLoose(direction)
		}
		next.index = 0
		if direction < 0 {
			next.index = next.node.Count() - 1
		}
	}
	return true
}

// Entry returns the entry that the cursor is on.
func (c *Cursor) Entry() Entry {
	leaf := c.leaf()
	key, value, external := node.SplitItem(leaf.node.Item(leaf.index))
	if external {
		return Entry{key, value, c.tree.records}
	}
	return Entry{Key: key, value: value}
}

// HeldBytes is the size of the nodes that the cursor keeps in memory.
func (c *Cursor) HeldBytes() (bytes int) {
	for _, at := range c.path[1 : c.depth+1] {
		bytes += len(at.node)
	}
	return bytes
}

// Key returns the key of the entry that the cursor is on.
func (c *Cursor) Key() []byte { return c.leaf().node.Key(c.leaf().index) }

// Value returns the value of the entry that the cursor is on.
func (c *Cursor) Value() []byte { return c.Entry().Value() }

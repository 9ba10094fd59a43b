package tree

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"

	"cairn/storage/format"
	"cairn/storage/members"
	"cairn/storage/node"
)

// A leaf is packed, as one page, or loose, as a record for each member. An edit of a packed leaf
// that is seldom written costs a whole page on disk, so such an edit loosens the leaf first.

const (
	// A loose leaf splits at so many members, or once it would take so many bytes if all were like the
	// newest. It is larger than a page so that branches, whose counts change with every insertion, are few.
	maxLooseEntries, maxLooseBytes = 512, 32 << 10
	minLooseSplit                  = 32
	// maxRemovedOneByOne is the largest leaf whose members are deleted singly. Pebble slows down among many range deletions.
	maxRemovedOneByOne = 8
	// minLooseTopBytes leaves a tree in its root while rewriting that costs little.
	minLooseTopBytes = 512
	// packingOdds is how many removals a loose leaf sees, on average, before it is packed. That
	// bounds the markers of deleted members that a read must cross.
	packingOdds = 1024
	// firstListName leaves a list room to grow at both ends.
	firstListName = 1 << 63
	// maxLooseKeyBytes leaves room for the item's header, and for the number of a value's page.
	maxLooseKeyBytes = members.MaxItemBytes - 16
)

// looseLeaf returns the cursor's leaf as the branch above had it at the seek.
func (c *Cursor) looseLeaf() node.Loose {
	parent := &c.path[c.depth-1]
	return parent.node.Loose(parent.index)
}

// glimpse makes the cursor's leaf hold only the member with this name, if there is one.
func (c *Cursor) glimpse(name []byte) (found bool) {
	leaf, records := c.leaf(), c.tree.records
	leaf.node, leaf.index, c.glimpsed = node.Empty, 0, true
	if l := c.looseLeaf(); l.IsKeyless() || l.Admits(name) {
		leaf.node = records.ReadMember(l, append(records.Scratch(len(name)), name...))
	}
	return leaf.node.Count() > 0
}

// widen reads the whole of a leaf that was only glimpsed, and finds the cursor's place in it again.
func (c *Cursor) widen(key []byte) {
	if !c.glimpsed {
		return
	}
	leaf := c.leaf()
	leaf.node, leaf.index, c.glimpsed = c.tree.records.ReadLoose(c.looseLeaf()), c.place, false
	if c.byKey {
		leaf.index, _ = leaf.node.Search(key, 0)
	}
}

// index is the cursor's place in its whole leaf. For a glimpsed leaf it is known only in a list.
func (c *Cursor) index() int {
	if c.glimpsed {
		return c.place
	}
	return c.leaf().index
}

// needsOtherForm reports whether the leaf must be packed or loosened before an edit. Suits says that the
// edit can be made loosely, and worthLoosening that it is a reason to loosen.
func (c *Cursor) needsOtherForm(key []byte, suits, worthLoosening bool) bool {
	suits = suits && len(key) <= maxLooseKeyBytes
	if c.loose {
		return !suits || c.tree.records.MustPack()
	}
	return suits && worthLoosening && c.tree.records.MayLoosen() && c.isWorthLoosening()
}

// changeForm returns a key and a value that outlast it, since those given may point into the root.
func (c *Cursor) changeForm(key, value []byte) (keptKey, keptValue []byte) {
	if key = bytes.Clone(key); len(value) <= members.MaxItemBytes {
		value = bytes.Clone(value)
	}
	if c.loose {
		c.pack(key)
	} else {
		c.loosen()
	}
	return key, value
}

func (c *Cursor) isWorthLoosening() bool {
	leaf := c.leaf()
	if c.depth == 0 && (c.tree.arrival || leaf.node.Size() < minLooseTopBytes) {
		return false
	}
	for i := range leaf.node.Count() {
		if len(leaf.node.Key(i)) > maxLooseKeyBytes || len(leaf.node.Item(i)) > members.MaxItemBytes {
			return false
		}
	}
	return c.tree.records.IsCold(leaf.page)
}

// loosen gives each item of the cursor's leaf a record, on a new shelf.
func (c *Cursor) loosen() {
	records, packed := c.tree.records, *c.leaf()
	packed.node = bytes.Clone(packed.node[:packed.node.Size()])
	c.loose = true
	c.prepare()
	number := records.NewLoose()
	l := node.Loose{Child: node.Child{Page: number, Entries: packed.node.Count()}, Shelf: format.ShelfNumber(number) << format.ShelfFlagBits}
	switch {
	case !c.byKey:
		l.Shelf, l.Low = l.Shelf|format.ShelfKeyless, binary.BigEndian.AppendUint64(nil, firstListName)
	case c.depth > 0 && c.path[c.depth-1].index > 0:
		l.Low = c.path[c.depth-1].node.Key(c.path[c.depth-1].index)
	}
	if c.inIndex {
		l.Shelf |= format.ShelfUnfiltered
	}
	for i := range packed.node.Count() {
		key, value, external := node.SplitItem(packed.node.Item(i))
		var room [8]byte
		if l.IsKeyless() {
			key = l.AppendName(room[:0], i)
		}
		records.WriteMember(l, members.Added, node.AppendItem(records.Scratch(len(key)+len(value)), key, value, external))
	}
	if c.depth == 0 {
		c.replaceTop(node.Build(1, l.Item()))
		c.depth, c.path[0] = 1, level{node: c.current(0)}
	} else {
		records.DeletePage(packed.page)
		c.replaceLeafItem(l.Item())
	}
	*c.leaf() = level{packed.node, number, packed.index}
}

// pack moves the members of the cursor's leaf into one page, which may be too large until it next grows.
func (c *Cursor) pack(key []byte) {
	c.widen(key)
	c.prepare()
	records, l, leaf := c.tree.records, c.looseLeaf(), c.leaf()
	leaf.node = l.Pack(leaf.node)
	leaf.page, c.loose = records.AddPage(leaf.node), false
	records.DropLoose(l)
	c.replaceLeafItem(l.PackedItem(leaf.page))
}

// replaceLeafItem replaces the item for the cursor's leaf in the branch above.
func (c *Cursor) replaceLeafItem(item []byte) {
	parent := &c.path[c.depth-1]
	parent.node = c.splice(c.depth-1, parent.index, 1, item)
}

// moveListStart moves the start of a keyless leaf by so many places.
func (c *Cursor) moveListStart(by int) {
	holder, at := c.holder(c.depth - 1)
	at += node.Node(holder.Bytes()[at:]).Offset(c.path[c.depth-1].index) + 1
	holder.Overwrite(at, c.currentLoose().AppendName(c.tree.records.Scratch(0), by))
}

// currentLoose is looseLeaf with the edits made since the seek.
func (c *Cursor) currentLoose() node.Loose {
	return c.current(c.depth - 1).Loose(c.path[c.depth-1].index)
}

func isFull(l node.Loose, itemBytes int) bool {
	return l.Entries >= maxLooseEntries || l.Entries >= minLooseSplit && l.Entries*(node.ItemEndBytes+itemBytes) > maxLooseBytes
}

// maxMemberValueBytes is the longest value that lies in a member with this key, where one read finds both.
func maxMemberValueBytes(key []byte) int { return max(0, maxLooseKeyBytes-len(key)) }

func itemBytes(key, value []byte) int {
	if len(value) > maxMemberValueBytes(key) {
		return len(key) + 8
	}
	return len(key) + len(value)
}

// insertMember is Insert for a loose leaf. In a list, the cursor must be at one of the leaf's ends.
func (c *Cursor) insertMember(key, value []byte) {
	records, l := c.tree.records, c.looseLeaf()
	full, atFront := isFull(l, itemBytes(key, value)), c.index() == 0
	var separator []byte
	beside := full
	switch {
	case l.IsKeyless():
	case !l.Admits(key):
		beside, atFront, separator = true, bytes.Compare(key, l.Low) < 0, l.High
		if atFront {
			separator = l.Low
		}
	case full:
		beside, atFront, separator = c.extendsTree(l, key)
	}
	if beside {
		separator = append([]byte(nil), separator...)
		c.prepare()
		c.addLeaf(c.leafItem(key, value, node.MaxValueBytes), atFront, separator)
		return
	}
	c.prepare()
	var room [8]byte
	if l.IsKeyless() {
		if atFront {
			c.moveListStart(-1)
		}
		key = c.currentLoose().AppendName(room[:0], c.index())
	}
	item := c.leafItem(key, value, maxMemberValueBytes(key))
	records.WriteMember(c.currentLoose(), members.Added, item)
	c.recount(c.depth, 1)
	if full {
		c.splitLoose()
	}
	records.EndEdit()
}

// extendsTree reports whether a new key lies before or after all others, and what then parts it from the cursor's leaf.
// A leaf that grows at an end of the tree stays full. The new one is packed, as it may well be hot.
func (c *Cursor) extendsTree(l node.Loose, key []byte) (extends, atFront bool, separator []byte) {
	if c.inLastLeaf() {
		part := c.tree.records.ReadPart(l, members.Part{Count: 1, Backward: true})
		if last := part.Key(part.Count() - 1); bytes.Compare(last, key) < 0 {
			return true, false, shortestAbove(last, key)
		}
	}
	if c.inFirstLeaf() {
		if first := c.tree.records.ReadPart(l, members.Part{Count: 1}).Key(0); bytes.Compare(key, first) < 0 {
			return true, true, shortestAbove(key, first)
		}
	}
	return false, false, nil
}

// setMember is Set for a loose leaf.
func (c *Cursor) setMember(value []byte) {
	records, l, key := c.tree.records, c.looseLeaf(), c.Key()
	grows := itemBytes(key, value) > len(c.leaf().node.Item(c.leaf().index))
	if grows && l.IsKeyless() && isFull(l, itemBytes(key, value)) {
		c.pack(nil)
		c.setPacked(value)
		return
	}
	splits := grows && isFull(l, itemBytes(key, value))
	if splits {
		c.prepare()
	} else {
		records.BeginEdit(0) // No branch changes, so none needs a new number.
	}
	c.freeValues(1)
	item := c.leafItem(key, value, maxMemberValueBytes(key))
	records.WriteMember(l, members.Replaced, item)
	if splits {
		c.splitLoose()
	}
	records.EndEdit()
}

// splitLoose halves the cursor's leaf. Its members stay where they are.
func (c *Cursor) splitLoose() {
	records, above, left := c.tree.records, c.depth-1, c.currentLoose()
	right, at := left, left.Entries/2
	lower := records.ReadPart(left, members.Part{Count: at + 1})
	separator := shortestAbove(lower.Key(at-1), lower.Key(at))
	left.Child, left.High = node.Child{Entries: at}, separator
	right.Child, right.Low = node.Child{Entries: right.Entries - at}, separator
	left.Page, right.Page = records.NewLoose(), records.NewLoose()
	leftItem, rightItem := left.Item(), right.Item()
	c.replaceLeafItem(leftItem)
	c.path[above].index++
	c.splice(above, c.path[above].index, 0, rightItem)
	c.splitUpwards(above)
}

// renew packs the cursor's loose leaf now and then, and loosens it again if the store still needs that.
func (c *Cursor) renew(key []byte) {
	if rand.N(packingOdds) != 0 {
		return
	}
	l := c.looseLeaf()
	c.pack(key)
	if (c.byKey || l.IsKeyless()) && c.tree.records.MayLoosen() {
		c.loosen()
	}
}

// isDropped reports whether removing n of a leaf's members deletes their span, and not each one.
func isDropped(l node.Loose, n int) bool { return n == l.Entries && n > maxRemovedOneByOne }

// removeMembers is removeRun for a loose leaf. In a list, the run must reach one of the leaf's ends.
// Key is that of a member that was removed from an index, unread.
func (c *Cursor) removeMembers(key []byte, n int) {
	c.prepare()
	c.freeValues(n)
	records, l, leaf, first := c.tree.records, c.currentLoose(), c.leaf(), c.index()
	if isDropped(l, n) {
		records.DropLoose(l)
	} else {
		for i := range n {
			var room [8]byte
			if l.IsKeyless() {
				key = l.AppendName(room[:0], first+i)
			} else if leaf.node.Count() > 0 {
				key = leaf.node.Key(leaf.index + i)
			}
			records.WriteMember(l, members.Removed, node.AppendItem(records.Scratch(len(key)), key, nil, false))
		}
	}
	if l.IsKeyless() && first == 0 {
		c.moveListStart(n)
	}
	c.recount(c.depth, -n)
	if n == l.Entries {
		c.splice(c.depth-1, c.path[c.depth-1].index, 1, nil)
		c.mergeFrom(c.depth - 1)
	}
	records.EndEdit()
}

package storage

import (
	"cairn/storage/arena"
	"cairn/storage/format"
	"cairn/storage/tree"
)

// Tree returns a map sorted by key. Used only by rank, with empty keys, it is a list.
// A key may have any fixed number of trees, told apart by index. To write to one, first Create the key.
func (k Key) Tree(index int) tree.Tree { return tree.Sorted(k.collection(), index) }

// Table returns a map that promises no order. Like Redis's, a small one keeps
// its entries in order of arrival. A larger one is sorted.
func (k Key) Table(index int) tree.Tree { return tree.Table(k.collection(), index) }

// TxOf returns the transaction that opened a tree.
func TxOf(t tree.Tree) *Tx { return t.Records().(*collection).tx }

// collection is a key's root as tree.Records, and so the only way from a tree to the store. It and
// heldPage are views of an overlay entry, so that making an interface of either allocates nothing.
type collection entry

// heldPage is a page as a tree.Holder.
type heldPage entry

// minMovingDepth is the depth from which a tree's pages take a new number when they
// are first written after a checkpoint. New pages go straight to the bottom of the
// tables, where changed ones would be rewritten at each level.
const minMovingDepth = 3

func (k Key) collection() *collection {
	k.root.tx = k.tx
	return (*collection)(k.root)
}

func (c *collection) asKey() Key { return Key{c.tx, (*entry)(c)} }

func (c *collection) page(number uint64) format.PageID {
	return format.PageID{ID: format.RootID(c.value), Number: number}
}

func (c *collection) Root() tree.Holder { return c }

func (c *collection) Bytes() []byte { return c.asKey().body() }

func (c *collection) Overwrite(at int, data []byte) {
	c.tx.overwrite((*entry)(c), format.BodyOffset(c.value)+at, data)
}

func (c *collection) SpliceNode(at, index, remove int, item []byte) {
	c.tx.spliceNode((*entry)(c), format.BodyOffset(c.value)+at, index, remove, item)
}

func (c *collection) Splice(at, remove int, insert []byte) {
	c.tx.splice((*entry)(c), format.BodyOffset(c.value)+at, remove, insert)
}

func (c *collection) ReadPage(number uint64) []byte { return c.tx.readPage(c.page(number)) }

func (c *collection) BeginEdit(depth int) (renumbers bool) {
	if !c.exists {
		panic("storage: write to a tree of a key that does not exist")
	}
	c.asKey().touch()
	return c.tx.large.shadowing || depth >= minMovingDepth
}

func (c *collection) Renumber(number uint64, seen []byte) uint64 {
	tx := c.tx
	if tx.isFresh(c.page(number)) || !tx.large.shadowing && number >= tx.store.checkpoints.nextID.Load() {
		return number
	}
	old := c.open(number, seen)
	number = tx.newID()
	tx.move(old, tx.openPage(c.page(number)))
	return number
}

func (c *collection) EndEdit() { c.tx.spillIfLarge() }

func (c *collection) open(number uint64, seen []byte) *entry {
	e := c.tx.openPage(c.page(number))
	if !e.loaded {
		e.assume(seen, true)
	}
	return e
}

func (c *collection) OpenPage(number uint64, seen []byte) tree.Holder {
	e := c.open(number, seen)
	e.tx = c.tx
	return (*heldPage)(e)
}

func (c *collection) AddPage(content []byte) uint64 {
	number, room := c.tx.createPage(c.asKey().id(), len(content))
	copy(room, content)
	return number
}

func (c *collection) ReplacePage(number uint64, content []byte) {
	c.tx.put(c.tx.openPage(c.page(number)), nil, content)
}

func (c *collection) DeletePage(number uint64) { c.tx.deletePage(c.page(number)) }

func (c *collection) AddValuePage(bytes int) (number uint64, room []byte) {
	k := c.asKey()
	if !c.HasValuePages() {
		h := k.header()
		h.Flags |= format.FlagExternal
		k.setHeader(h)
	}
	return c.tx.createPage(k.id(), bytes)
}

func (c *collection) HasValuePages() bool { return c.value[1]&format.FlagExternal != 0 }

func (c *collection) Scratch(bytes int) []byte {
	// usualBytes holds the longest value that lies in a page's leaf, with a key of a usual length.
	const usualBytes, headerBytes = 1 << 10, 16
	if bytes += headerBytes; bytes > usualBytes && bytes <= arena.MaxBytes {
		return c.tx.arena.Room(bytes)
	} else if c.tx.treeRoom == nil {
		c.tx.treeRoom = make([]byte, 0, usualBytes)
	}
	return c.tx.treeRoom
}

func (c *collection) NeedRecord(bytes int) { c.tx.NeedRecord(bytes) }

func (p *heldPage) Bytes() []byte { return p.value }

func (p *heldPage) Overwrite(at int, data []byte) { p.tx.overwrite((*entry)(p), at, data) }

func (p *heldPage) SpliceNode(at, index, remove int, item []byte) {
	p.tx.spliceNode((*entry)(p), at, index, remove, item)
}

func (p *heldPage) Splice(at, remove int, insert []byte) {
	p.tx.splice((*entry)(p), at, remove, insert)
}

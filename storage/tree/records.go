package tree

import (
	"cairn/storage/members"
	"cairn/storage/node"
)

// Holder is a record that holds nodes: a page, or the part of a root that has the top nodes.
// Its methods copy the bytes that they are given.
type Holder interface {
	// Bytes is the content with all edits so far. It is valid until the next edit.
	Bytes() []byte
	// Overwrite writes data at an offset, and keeps the length.
	Overwrite(at int, data []byte)
	// SpliceNode edits the node at an offset as node.Splice does.
	SpliceNode(at, index, remove int, item []byte)
	// Splice replaces remove bytes at an offset with insert.
	Splice(at, remove int, insert []byte)
}

// Records is all that the trees of one collection know of the storage under them: a root, which
// holds their top nodes one after the other, and numbered pages. It decides how an edit is logged
// and stored. A method that fails panics with a fault.
//
// The compiler moves whatever is passed through an interface to the heap. So a tree never passes
// on its caller's bytes, nor any from its own stack, but copies them to Scratch or to a page's room.
type Records interface {
	// Holder is the root. Its Bytes are empty if the collection does not exist.
	Holder
	// Root returns the same Holder, more quickly than a conversion does.
	Root() Holder
	// ReadPage reads a page that must exist.
	ReadPage(number uint64) []byte

	// BeginEdit comes before each change to a tree with so many levels of pages. It reports
	// whether the pages on the path to the change must go through Renumber first.
	BeginEdit(depth int) (renumbers bool)
	// Renumber returns the number under which a page may be edited, and moves it there if that is
	// a new one. Seen is what ReadPage gave for it.
	Renumber(number uint64, seen []byte) uint64
	// EndEdit comes once the tree is consistent again. It ends the life of the pages' Holders.
	EndEdit()

	// OpenPage returns a page for editing. Seen is what ReadPage gave for it, which spares a read.
	OpenPage(number uint64, seen []byte) Holder
	// AddPage stores a node under a new number.
	AddPage(content []byte) (number uint64)
	// ReplacePage stores a node in the place of an open page's.
	ReplacePage(number uint64, content []byte)
	// DeletePage deletes a page of either kind.
	DeletePage(number uint64)
	// AddValuePage makes a page for a long value, which the caller must copy to room at once.
	AddValuePage(bytes int) (number uint64, room []byte)
	// HasValuePages is false if AddValuePage has never been called for the collection.
	HasValuePages() bool

	// ReadLoose puts a loose leaf together. The items of a list's have their names as keys.
	ReadLoose(l node.Loose) node.Node
	// ReadPart is ReadLoose for only a part of the leaf. It may return the whole instead.
	ReadPart(l node.Loose, part members.Part) node.Node
	// ReadMember returns a leaf with only that member of a loose one, or an empty leaf.
	ReadMember(l node.Loose, name []byte) node.Node
	// WriteMember adds, replaces or removes a member of a loose leaf.
	WriteMember(l node.Loose, change members.Change, item []byte)
	// NewLoose returns a new number for a loose leaf.
	NewLoose() uint64
	// DropLoose deletes all members of a leaf that is never used again.
	DropLoose(l node.Loose)
	// MayLoosen reports whether the store is short of memory for pages, and can take members now.
	MayLoosen() bool
	// IsCold reports whether a page, or the root for 0, would be stored for the sake of few edits.
	IsCold(number uint64) bool
	// MustPack reports whether the edit is part of one too large to keep its members in memory.
	MustPack() bool

	// Scratch returns an empty buffer that is valid until the next call. It has room for an item
	// with so many bytes of key and value, unless that is huge.
	Scratch(bytes int) []byte
	// NeedRecord comes before an entry of so many bytes is copied, and may wait for the memory.
	NeedRecord(bytes int)
}

package remains

import (
	"encoding/binary"

	"cairn/storage/format"
	"cairn/storage/node"
	"cairn/storage/pile"
)

var le = binary.LittleEndian

// Key is what is left of one key.
type Key struct {
	Name []byte
	// IsStale says that the key, or parts of it, may be out of date.
	IsStale bool
	// IsWhole says that it has all its records, and that they are of one moment.
	IsWhole bool
	// LacksPages says that some of its elements or bytes are lost.
	LacksPages bool

	remains *Store
	view    pile.View
	root    pile.Record
	header  format.RootHeader
	// holes are the branches that are lost. Their leaves may not be.
	holes []hole
}

// remnant prefers an older state that is whole to a newer one that mixes what came before and after a gap.
func (r *Store) remnant(key []byte, root pile.Record) *Key {
	latest := r.inspect(r.pile.View, key, root)
	if latest.IsWhole || r.pile.First == nil {
		return latest
	}
	first, _ := r.get(*r.pile.First, key)
	if !first.Exists || root.Exists && root.Era > 0 && format.DecodeRootHeader(first.Value).ID != latest.header.ID {
		return latest
	}
	earlier := r.inspect(*r.pile.First, key, first)
	earlier.IsStale = true
	return earlier
}

func (r *Store) inspect(view pile.View, key []byte, root pile.Record) *Key {
	_, name := format.SplitRootKey(key)
	k := &Key{Name: name, remains: r, view: view, root: root, IsStale: !view.IsRight(root), IsWhole: root.Exists}
	if !root.Exists {
		return k
	}
	k.header = format.DecodeRootHeader(root.Value)
	k.WalkPages(func(uint64, []byte) {})
	return k
}

// Type is 0 if only the key's name is left.
func (k *Key) Type() format.Type { return k.header.Type }

// IsChunked reports whether the value is bytes that lie in pages.
func (k *Key) IsChunked() bool { return k.header.Flags&format.FlagChunked != 0 }

// Body is the root's value after its header. The root must exist.
func (k *Key) Body() []byte { return k.root.Value[format.BodyOffset(k.root.Value):] }

// page also notes what its state means for the key's.
func (k *Key) page(number uint64) (value []byte, exists bool) {
	key := format.PageID{ID: k.header.ID, Number: number}.AppendKey(nil)
	record, known := k.remains.get(k.view, key)
	isRight := k.view.IsRight(record)
	if !known && k.IsChunked() { // That stands for zeros.
		asOfRoot := k.view
		asOfRoot.Era = k.root.Era
		record, isRight = pile.Record{Era: k.root.Era}, true
		if k.root.Era != 0 && k.root.Era != k.view.Era || !k.remains.isSurelyAbsent(asOfRoot, key) {
			record.Trust = pile.Doubtful
		}
	}
	k.IsWhole = k.IsWhole && k.isOfRootsMoment(record)
	if !record.Exists && (known || !k.IsChunked() || record.Trust != pile.Sure) {
		k.LacksPages, k.IsWhole = true, false
	} else if !isRight {
		k.IsStale = true
	}
	return record.Value, record.Exists
}

func (k *Key) isOfRootsMoment(record pile.Record) bool {
	return k.root.Trust == pile.Sure && record.Trust == pile.Sure && record.Era == k.root.Era
}

// looseLeaf is like page, but puts a loose leaf together. It takes members that may be out of date
// only if the others fall short of the leaf's count, since otherwise they were surely removed.
// The bounds of a leaf that is itself out of date may hold any number, so it comes in pieces. A whole one is one piece.
func (k *Key) looseLeaf(l node.Loose, visit func(piece node.Node)) {
	const pieceItems = 512
	keys, trusted := l.Members(k.header.ID), 0
	isTrusted := func(member pile.Record) bool { return member.Trust == pile.Sure && member.Era >= k.root.Era }
	k.remains.walk(k.view, keys, func(_ []byte, member pile.Record) {
		if member.Exists && isTrusted(member) {
			trusted++
		}
	})
	var leaf node.Builder
	count := 0
	k.remains.walk(k.view, keys, func(key []byte, member pile.Record) {
		if member.Exists && (isTrusted(member) || trusted < l.Entries) {
			if leaf.Count() == max(pieceItems, l.Entries) {
				visit(l.Pack(leaf.Node(0)))
				leaf.Reset()
			}
			leaf.Add(itemOf(key, member))
			count++
			k.IsWhole, k.IsStale = k.IsWhole && k.isOfRootsMoment(member), k.IsStale || !k.view.IsRight(member)
		}
	})
	k.IsWhole = k.IsWhole && count == l.Entries
	k.IsStale, k.LacksPages = k.IsStale || count > l.Entries, k.LacksPages || count < l.Entries
	visit(l.Pack(leaf.Node(0)))
}

// itemOf returns a member as an item of a leaf.
func itemOf(key []byte, member pile.Record) []byte {
	_, name := format.SplitMemberKey(key)
	value, external := format.SplitMemberValue(member.Value)
	return node.AppendItem(nil, name, value, external)
}

// WalkPages visits the pages that the root leads to, as they are once each loose leaf has a page under its number.
func (k *Key) WalkPages(visit func(number uint64, value []byte)) {
	switch {
	case k.IsChunked():
		for number := range (le.Uint64(k.Body()) + format.ChunkBytes - 1) / format.ChunkBytes {
			if chunk, exists := k.page(number); exists {
				visit(number, chunk)
			}
		}
	case k.header.ID != 0:
		k.holes = nil
		for tree, top := range k.tops() {
			k.walkNode(tree, top, bounds{}, treeVisitor{page: visit, hole: func(h hole) { k.holes = append(k.holes, h) }})
		}
	}
}

// Header is the root's. It is the zero header if only the key's name is left.
func (k *Key) Header() format.RootHeader { return k.header }

package remains

import (
	"encoding/binary"
	"slices"

	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/node"
	"cairn/storage/pile"
)

// A repair's own notes lie in the pile, after all records.
const (
	tagReached = format.TagCount + iota // The key of a page or a member.
	tagAdopted                          // A hole's page number, and a leaf's place in it: the leaf.
)

func adoptedPrefix(h hole) []byte { return binary.BigEndian.AppendUint64([]byte{tagAdopted}, h.Page) }

// AdoptLeaves looks for the leaves of lost branches, among the key's pages and members that nothing leads to, so
// that Entries has them. Keys put them in order. A list's come in the order in which they were written.
// It reports whether it found any.
func (k *Key) AdoptLeaves() (found bool) {
	r, holes := k.remains, k.holes
	if len(holes) == 0 {
		return false
	}
	fault.Must(r.pile.Drop([]byte{tagReached}, []byte{tagAdopted + 1}))
	room := make([]int, len(holes))
	k.walkUnreached(func(leaf node.Node, age []byte) {
		fits := func(h hole) bool { return h.contain(leaf.Key(0)) && h.contain(leaf.Key(leaf.Count()-1)) }
		i := slices.IndexFunc(holes, fits)
		if i < 0 || slices.ContainsFunc(holes, func(h hole) bool { return h.tree != holes[i].tree && fits(h) }) {
			return
		}
		room[i] += leaf.Count()
		place := append([]byte{1}, leaf.Key(0)...)
		if len(leaf.Key(0)) == 0 {
			place = append([]byte{0}, age...)
		}
		fault.Must(r.pile.Set(append(adoptedPrefix(holes[i]), place...), leaf, true))
	})
	for i, h := range holes {
		if adopted := format.PrefixSpan(adoptedPrefix(h)); room[i] > h.Entries { // Some of them are garbage, and nothing tells which.
			fault.Must(r.pile.Drop(adopted.Start, adopted.End))
		} else {
			found = found || room[i] > 0
		}
	}
	return found
}

// walkUnreached visits the sure leaves that the root does not lead to, and each such member as a leaf of its own.
// Age orders them by when their page or their shelf was begun.
func (k *Key) walkUnreached(visit func(leaf node.Node, age []byte)) {
	r, id := k.remains, k.header.ID
	reached := func(key []byte) []byte { return append([]byte{tagReached}, key...) }
	reach := func(key []byte, _ pile.Record) { fault.Must(r.pile.Set(reached(key), nil, true)) }
	for tree, top := range k.tops() {
		k.walkNode(tree, top, bounds{}, treeVisitor{
			page: func(number uint64, _ []byte) {
				reach(format.PageID{ID: id, Number: number}.AppendKey(nil), pile.Record{})
			},
			loose: func(l node.Loose) { r.walk(k.view, l.Reach(id), reach) },
		})
	}
	isStray := func(key []byte, record pile.Record) bool {
		_, isReached := r.get(r.pile.View, reached(key))
		return !isReached && record.Exists && record.Trust == pile.Sure
	}
	r.walk(k.view, format.CollectionSpan(id), func(key []byte, page pile.Record) {
		if isStray(key, page) && node.IsLeaf(page.Value) {
			visit(page.Value, binary.BigEndian.AppendUint64(nil, format.SplitPageKey(key).Number))
		}
	})
	r.walk(k.view, format.MemberSpan(id), func(key []byte, member pile.Record) {
		if isStray(key, member) {
			shelf, name := format.SplitMemberKey(key)
			age := append(binary.BigEndian.AppendUint64(nil, uint64(shelf.Number>>format.ShelfFlagBits)), name...)
			visit(node.Loose{Shelf: shelf.Number}.Pack(node.Build(0, itemOf(key, member))), age)
		}
	})
}

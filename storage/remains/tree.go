package remains

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/node"
	"cairn/storage/pile"
)

// bounds are those that a branch sets for the keys under a child. An empty high is none.
type bounds struct{ low, high []byte }

func (b bounds) contain(key []byte) bool {
	return bytes.Compare(b.low, key) <= 0 && (len(b.high) == 0 || bytes.Compare(key, b.high) < 0)
}

// ofChild never widens the bounds, though a node that is out of date may have keys beyond them.
func (b bounds) ofChild(n node.Node, i int) bounds {
	if i > 0 && bytes.Compare(n.Key(i), b.low) > 0 {
		b.low = n.Key(i)
	}
	if i+1 < n.Count() && len(n.Key(i+1)) > 0 && (len(b.high) == 0 || bytes.Compare(n.Key(i+1), b.high) < 0) {
		b.high = n.Key(i + 1)
	}
	return b
}

// hole is a branch that is lost.
type hole struct {
	tree int
	node.Child
	bounds
}

// treeVisitor may leave any of its functions out.
type treeVisitor struct {
	page  func(number uint64, value []byte)
	entry func(key, value []byte)
	hole  func(hole)
}

func (k *Key) tops() []node.Node { return slices.Collect(node.Tops(k.Body())) }

func (k *Key) walkNode(tree int, n node.Node, within bounds, visit treeVisitor) {
	for i := range n.Count() {
		key, value, _ := node.SplitItem(n.Item(i))
		if n.Height() == 0 && !within.contain(key) {
			continue
		}
		number, hasPage := n.Page(i)
		exists := true
		if hasPage {
			value, exists = k.page(number)
			if exists && visit.page != nil {
				visit.page(number, value)
			}
		}
		switch {
		case exists && n.Height() > 0:
			k.walkNode(tree, value, within.ofChild(n, i), visit)
		case exists && visit.entry != nil:
			visit.entry(key, value)
		case !exists && n.Height() > 1 && visit.hole != nil:
			visit.hole(hole{tree, n.Child(i), within.ofChild(n, i)})
		}
	}
}

// Len is how many entries a tree should have.
func (k *Key) Len(tree int) int {
	if tops := k.tops(); tree < len(tops) {
		return tops[tree].Entries()
	}
	return 0
}

// Entries yields what is left of a tree, in the tree's order. The loop must not end early.
func (k *Key) Entries(tree int) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		tops := k.tops()
		if tree >= len(tops) {
			return
		}
		visit := treeVisitor{entry: func(key, value []byte) { yield(key, value) }}
		visit.hole = func(h hole) {
			k.remains.walk(k.remains.pile.View, format.PrefixSpan(adoptedPrefix(h)), func(_ []byte, leaf pile.Record) {
				k.walkNode(tree, leaf.Value, h.bounds, visit)
			})
		}
		k.walkNode(tree, tops[tree], bounds{}, visit)
	}
}

// A repair's own notes lie in the pile, after all records.
const (
	tagReached = format.TagCount + iota // A page's number.
	tagAdopted                          // A hole's page number, a leaf's first key and its number: the leaf.
)

func adoptedPrefix(h hole) []byte { return binary.BigEndian.AppendUint64([]byte{tagAdopted}, h.Page) }

// AdoptLeaves looks for the leaves of lost branches, among the key's pages that nothing leads to, so
// that Entries has them. Keys put them in order. A list's come in the order in which they were written.
// It reports whether it found any.
func (k *Key) AdoptLeaves() (found bool) {
	r, holes := k.remains, k.holes
	if len(holes) == 0 {
		return false
	}
	fault.Must(r.pile.Drop([]byte{tagReached}, []byte{tagAdopted + 1}))
	reached := func(number uint64) []byte { return binary.BigEndian.AppendUint64([]byte{tagReached}, number) }
	k.WalkPages(func(number uint64, _ []byte) { fault.Must(r.pile.Set(reached(number), nil, true)) })
	room := make([]int, len(holes))
	r.walk(k.view, format.CollectionSpan(k.header.ID), func(key []byte, page pile.Record) {
		number, leaf := format.SplitPageKey(key).Number, node.Node(page.Value)
		if _, isReached := r.get(r.pile.View, reached(number)); isReached || page.Trust != pile.Sure || !node.IsLeaf(leaf) {
			return
		}
		fits := func(h hole) bool { return h.contain(leaf.Key(0)) && h.contain(leaf.Key(leaf.Count()-1)) }
		i := slices.IndexFunc(holes, fits)
		if i < 0 || slices.ContainsFunc(holes, func(h hole) bool { return h.tree != holes[i].tree && fits(h) }) {
			return
		}
		room[i] += leaf.Count()
		fault.Must(r.pile.Set(binary.BigEndian.AppendUint64(append(append(adoptedPrefix(holes[i]), leaf.Key(0)...), 0), number), leaf, true))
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

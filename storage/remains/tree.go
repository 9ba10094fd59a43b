package remains

import (
	"bytes"
	"iter"
	"slices"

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
	if low := n.Separator(i); i > 0 && bytes.Compare(low, b.low) > 0 {
		b.low = low
	}
	if i+1 < n.Count() {
		if high := n.Separator(i + 1); len(high) > 0 && (len(b.high) == 0 || bytes.Compare(high, b.high) < 0) {
			b.high = high
		}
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
	loose func(node.Loose)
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
		} else if n.Height() > 0 {
			k.walkLoose(tree, n.Loose(i), within.ofChild(n, i), visit)
			continue
		}
		if hasPage && exists && visit.page != nil {
			if n.Height() == 2 { // Only the lowest branches have loose leaves.
				visit.page(number, node.Node(value).WithoutLoose())
			} else {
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

func (k *Key) walkLoose(tree int, l node.Loose, within bounds, visit treeVisitor) {
	if visit.loose != nil {
		visit.loose(l)
	}
	k.looseLeaf(l, func(piece node.Node) {
		if visit.page != nil {
			visit.page(l.Page, piece)
		}
		k.walkNode(tree, piece, within, visit)
	})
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

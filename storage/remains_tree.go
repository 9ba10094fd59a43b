package storage

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"cairn/storage/pile"
)

// bounds are those that a branch sets for the keys under a child. An empty high is none.
type bounds struct{ low, high []byte }

func (b bounds) contain(key []byte) bool {
	return bytes.Compare(b.low, key) <= 0 && (len(b.high) == 0 || bytes.Compare(key, b.high) < 0)
}

// ofChild never widens the bounds, though a node that is out of date may have keys beyond them.
func (b bounds) ofChild(n node, i int) bounds {
	if i > 0 && bytes.Compare(n.key(i), b.low) > 0 {
		b.low = n.key(i)
	}
	if i+1 < n.count() && len(n.key(i+1)) > 0 && (len(b.high) == 0 || bytes.Compare(n.key(i+1), b.high) < 0) {
		b.high = n.key(i + 1)
	}
	return b
}

// hole is a branch that is lost.
type hole struct {
	tree int
	child
	bounds
}

// treeVisitor may leave any of its functions out.
type treeVisitor struct {
	page  func(number uint64, value []byte)
	entry func(key, value []byte)
	hole  func(hole)
}

func (k *Remnant) tops() (tops []node) {
	for rest := k.body(); len(rest) > 0; rest = rest[node(rest).size():] {
		tops = append(tops, node(rest))
	}
	return tops
}

func (k *Remnant) walkNode(tree int, n node, within bounds, visit treeVisitor) {
	for i := range n.count() {
		key, value, _ := splitItem(n.item(i))
		if n.height() == 0 && !within.contain(key) {
			continue
		}
		number, hasPage := n.page(i)
		exists := true
		if hasPage {
			if value, exists = k.page(number); exists && visit.page != nil {
				visit.page(number, value)
			}
		}
		switch {
		case exists && n.height() > 0:
			k.walkNode(tree, value, within.ofChild(n, i), visit)
		case exists && visit.entry != nil:
			visit.entry(key, value)
		case !exists && n.height() > 1 && visit.hole != nil:
			visit.hole(hole{tree, n.child(i), within.ofChild(n, i)})
		}
	}
}

// Len is how many entries a tree should have.
func (k *Remnant) Len(tree int) int {
	if tops := k.tops(); tree < len(tops) {
		return tops[tree].entries()
	}
	return 0
}

// Entries yields what is left of a tree, in the tree's order. The loop must not end early.
func (k *Remnant) Entries(tree int) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		tops := k.tops()
		if tree >= len(tops) {
			return
		}
		visit := treeVisitor{entry: func(key, value []byte) { yield(key, value) }}
		visit.hole = func(h hole) {
			k.remains.walk(k.remains.pile.View, prefixSpan(adoptedPrefix(h)), func(_ []byte, leaf pile.Record) {
				k.walkNode(tree, leaf.Value, h.bounds, visit)
			})
		}
		k.walkNode(tree, tops[tree], bounds{}, visit)
	}
}

// A repair's own notes lie in the pile, after all records.
const (
	tagReached = tagCount + iota // A page's number.
	tagAdopted                   // A hole's page number, a leaf's first key and its number: the leaf.
)

func adoptedPrefix(h hole) []byte { return be.AppendUint64([]byte{tagAdopted}, h.page) }

// AdoptLeaves looks for the leaves of lost branches, among the key's pages that nothing leads to, so
// that Entries has them. Keys put them in order. A list's come in the order in which they were written.
// It reports whether it found any.
func (k *Remnant) AdoptLeaves() (found bool) {
	r, holes := k.remains, k.holes
	if len(holes) == 0 {
		return false
	}
	must(r.pile.Drop([]byte{tagReached}, []byte{tagAdopted + 1}))
	reached := func(number uint64) []byte { return be.AppendUint64([]byte{tagReached}, number) }
	k.walkPages(func(number uint64, _ []byte) { must(r.pile.Set(reached(number), nil, true)) })
	room := make([]int, len(holes))
	r.walk(k.view, collectionSpan(k.header.id), func(key []byte, page pile.Record) {
		number, leaf := splitPageKey(key).number, node(page.Value)
		if _, isReached := r.get(r.pile.View, reached(number)); isReached || page.Trust != pile.Sure || !isLeaf(leaf) {
			return
		}
		fits := func(h hole) bool { return h.contain(leaf.key(0)) && h.contain(leaf.key(leaf.count()-1)) }
		i := slices.IndexFunc(holes, fits)
		if i < 0 || slices.ContainsFunc(holes, func(h hole) bool { return h.tree != holes[i].tree && fits(h) }) {
			return
		}
		room[i] += leaf.count()
		must(r.pile.Set(be.AppendUint64(append(append(adoptedPrefix(holes[i]), leaf.key(0)...), 0), number), leaf, true))
	})
	for i, h := range holes {
		if adopted := prefixSpan(adoptedPrefix(h)); room[i] > h.entries { // Some of them are garbage, and nothing tells which.
			must(r.pile.Drop(adopted.start, adopted.end))
		} else {
			found = found || room[i] > 0
		}
	}
	return found
}

// isLeaf takes any bytes.
func isLeaf(n node) bool {
	if len(n) < nodeHeaderBytes || n.height() != 0 || n.count() == 0 || n.offset(0) > len(n) || n.size() != len(n) {
		return false
	}
	for i := range n.count() {
		from, to := n.offset(i), n.offset(i+1)
		if from >= to || to > len(n) {
			return false
		}
		head, size := binary.Uvarint(n[from:to])
		if rest := uint64(to - from - size); size <= 0 || head>>1 > rest || head&1 != 0 && rest-head>>1 != 8 {
			return false
		}
	}
	return true
}

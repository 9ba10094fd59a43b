package types

import (
	"bytes"
	"cmp"
	"container/heap"
	"iter"
	"slices"

	"cairn/storage"
)

// mergeTrees yields the entries of all trees by key, each with the index of its
// tree, and equal keys in the order of the trees. It holds only a place in each.
func mergeTrees(trees []storage.Tree) iter.Seq2[storage.Entry, int] {
	return func(yield func(storage.Entry, int) bool) {
		readers := make(treeReaders, 0, len(trees))
		for i, tree := range trees {
			if reader := newTreeReader(tree, i); reader.advance() {
				readers = append(readers, reader)
			}
		}
		heap.Init(&readers)
		for len(readers) > 0 && yield(readers[0].entry, readers[0].index) {
			if readers[0].advance() {
				heap.Fix(&readers, 0)
			} else {
				heap.Pop(&readers)
			}
		}
	}
}

// treeReader goes through a tree in byte order.
type treeReader struct {
	index int
	entry storage.Entry
	// A small table lies in order of arrival, so it is read from a sorted list and has no cursor.
	sorted []storage.Entry
	cursor *storage.Cursor
}

func newTreeReader(tree storage.Tree, index int) *treeReader {
	r := &treeReader{index: index}
	if tree.Small() {
		r.sorted = slices.AppendSeq(make([]storage.Entry, 0, tree.Len()), tree.Ascend(0))
		slices.SortFunc(r.sorted, func(a, b storage.Entry) int { return bytes.Compare(a.Key, b.Key) })
	} else {
		r.cursor = new(storage.Cursor)
		r.cursor.SeekRank(tree, 0)
	}
	return r
}

// advance reads the next entry, if there is one.
func (r *treeReader) advance() bool {
	switch {
	case len(r.sorted) > 0:
		r.entry, r.sorted = r.sorted[0], r.sorted[1:]
	case r.cursor != nil && r.cursor.Valid():
		r.entry = r.cursor.Entry()
		r.cursor.Next()
	default:
		return false
	}
	return true
}

// treeReaders is a heap with the lowest key on top.
type treeReaders []*treeReader

func (h treeReaders) Len() int      { return len(h) }
func (h treeReaders) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *treeReaders) Push(r any)   { *h = append(*h, r.(*treeReader)) }

func (h treeReaders) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(h[i].entry.Key, h[j].entry.Key), h[i].index-h[j].index) < 0
}

func (h *treeReaders) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// finder looks keys up in a tree that does not change. If they come in order, most need no descent.
type finder struct {
	tree   storage.Tree
	cursor *storage.Cursor // Once a tree of several nodes has been searched.
}

func findersIn(trees []storage.Tree) []finder {
	finders := make([]finder, len(trees))
	for i, tree := range trees {
		finders[i].tree = tree
	}
	return finders
}

func (f *finder) get(key []byte) (value []byte, found bool) {
	switch {
	case f.cursor != nil:
		found = f.cursor.SeekNearby(key)
	case f.tree.Small():
		return f.tree.Get(key)
	default:
		f.cursor = new(storage.Cursor)
		found = f.cursor.Seek(f.tree, key)
	}
	if !found {
		return nil, false
	}
	return f.cursor.Value(), true
}

func anyHas(finders []finder, key []byte) bool {
	for i := range finders {
		if _, found := finders[i].get(key); found {
			return true
		}
	}
	return false
}

func allHave(finders []finder, key []byte) bool {
	for i := range finders {
		if _, found := finders[i].get(key); !found {
			return false
		}
	}
	return true
}

// subtractTrees yields in order the entries of the first tree whose keys no other has.
// Trees smaller than the first are read through and the rest are searched, so that none
// costs more steps than it has entries.
func subtractTrees(first storage.Tree, others []storage.Tree) iter.Seq[storage.Entry] {
	return func(yield func(storage.Entry) bool) {
		var read []storage.Tree
		var searched []finder
		for _, other := range others {
			if other.Len() < first.Len() {
				read = append(read, other)
			} else {
				searched = append(searched, finder{tree: other})
			}
		}
		var struck []byte
		anyStruck := false
		for entry, index := range mergeTrees(append(read, first)) {
			switch {
			case index < len(read):
				struck, anyStruck = entry.Key, true
			case anyStruck && bytes.Equal(struck, entry.Key), anyHas(searched, entry.Key):
			case !yield(entry):
				return
			}
		}
	}
}

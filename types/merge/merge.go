// Package merge reads several trees side by side in bounded memory, for unions, intersections and differences.
package merge

import (
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"iter"
	"slices"

	"cairn/storage"
	"cairn/storage/tree"
)

// placeBytes is more than a place in a tree keeps in memory, unless its keys are long.
const placeBytes = 32 << 10

// spareBytes is how much more all the places of a merge may keep before it turns to the disk.
const spareBytes = 2 << 20

// Trees yields the entries of all trees by key, each with the index of its
// tree, and equal keys in the order of the trees. It holds only a place in each.
// Where long keys make that too much, it sorts what is left on disk.
func Trees(trees []tree.Tree) iter.Seq2[tree.Entry, int] {
	return func(yield func(tree.Entry, int) bool) {
		m := merger{trees: trees, readers: make(treeReaders, 0, len(trees))}
		for m.opened < len(trees) && m.fits() {
			m.openNext()
		}
		heap.Init(&m.readers)
		for len(m.readers) > 0 {
			if !m.fits() {
				m.sortRest(yield)
				return
			}
			first := m.readers[0]
			if !yield(first.entry, first.index) {
				return
			}
			if m.advance(first) {
				heap.Fix(&m.readers, 0)
			} else {
				heap.Pop(&m.readers)
			}
		}
	}
}

type merger struct {
	trees     []tree.Tree
	opened    int
	readers   treeReaders // Of those opened that have entries left.
	heldBytes int
	needed    int // The most that the transaction has been told of.
}

func (m *merger) fits() bool {
	return len(m.trees) == 1 || m.heldBytes <= spareBytes+len(m.trees)*placeBytes
}

func (m *merger) openNext() {
	reader := newTreeReader(m.trees[m.opened], m.opened)
	m.opened++
	if m.advance(reader) {
		m.readers = append(m.readers, reader)
	}
}

func (m *merger) advance(r *treeReader) bool {
	m.heldBytes -= r.heldBytes
	if !r.advance() {
		return false
	}
	m.heldBytes += r.heldBytes
	if m.heldBytes > m.needed {
		storage.TxOf(m.trees[r.index]).NeedBuffer(m.heldBytes - m.needed)
		m.needed = m.heldBytes
	}
	return true
}

// sortRest reads one tree after the other.
func (m *merger) sortRest(yield func(tree.Entry, int) bool) {
	const indexBytes = 4
	rest := storage.TxOf(m.trees[0]).NewSorter()
	var value []byte
	add := func(r *treeReader) {
		for more := true; more; more = r.advance() {
			value = append(binary.BigEndian.AppendUint32(value[:0], uint32(r.index)), r.entry.Value()...)
			rest.Add(r.entry.Key, value)
		}
		*r = treeReader{}
	}
	slices.SortFunc(m.readers, func(a, b *treeReader) int { return a.index - b.index })
	for _, r := range m.readers {
		add(r)
	}
	for i := m.opened; i < len(m.trees); i++ {
		if r := newTreeReader(m.trees[i], i); r.advance() {
			add(r)
		}
	}
	for key, value := range rest.All() {
		// Callers keep a key while they look at the next, and take nil for none.
		if !yield(tree.NewEntry(append([]byte{}, key...), value[indexBytes:]), int(binary.BigEndian.Uint32(value))) {
			return
		}
	}
}

// treeReader goes through a tree in byte order.
type treeReader struct {
	index int
	entry tree.Entry
	// A small table lies in order of arrival, so it is read from a sorted list and has no cursor.
	sorted    []tree.Entry
	cursor    *tree.Cursor
	heldBytes int
}

func newTreeReader(table tree.Tree, index int) *treeReader {
	r := &treeReader{index: index}
	if table.Small() {
		r.sorted = slices.AppendSeq(make([]tree.Entry, 0, table.Len()), table.Ascend(0))
		slices.SortFunc(r.sorted, func(a, b tree.Entry) int { return bytes.Compare(a.Key, b.Key) })
	} else {
		r.cursor = new(tree.Cursor)
		r.cursor.SeekRank(table, 0)
	}
	return r
}

// advance reads the next entry, if there is one.
func (r *treeReader) advance() bool {
	switch {
	case len(r.sorted) > 0:
		r.entry, r.sorted = r.sorted[0], r.sorted[1:]
	case r.cursor != nil && r.cursor.Valid():
		r.entry, r.heldBytes = r.cursor.Entry(), r.cursor.HeldBytes()
		r.cursor.Next()
	default:
		return false
	}
	return true
}

// treeReaders is a heap with the lowest key on top.
type treeReaders []*treeReader

func (h treeReaders) Len() int { return len(h) }

func (h treeReaders) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h *treeReaders) Push(r any) { *h = append(*h, r.(*treeReader)) }

func (h treeReaders) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(h[i].entry.Key, h[j].entry.Key), h[i].index-h[j].index) < 0
}

func (h *treeReaders) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// Subtract yields in order the entries of the first tree whose keys no other has.
// Trees smaller than the first are read through and the rest are searched, so that none
// costs more steps than it has entries.
func Subtract(first tree.Tree, others []tree.Tree) iter.Seq[tree.Entry] {
	return func(yield func(tree.Entry) bool) {
		var read []tree.Tree
		var searched []Finder
		for _, other := range others {
			if other.Len() < first.Len() {
				read = append(read, other)
			} else {
				searched = append(searched, Finder{tree: other})
			}
		}
		var struck []byte
		anyStruck := false
		for entry, index := range Trees(append(read, first)) {
			switch {
			case index < len(read):
				struck, anyStruck = entry.Key, true
			case anyStruck && bytes.Equal(struck, entry.Key), AnyHas(searched, entry.Key):
			case !yield(entry):
				return
			}
		}
	}
}

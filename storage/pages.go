package storage

import (
	"iter"

	"cairn/storage/format"
	"cairn/storage/node"
)

// maxPointDeletes is the most pages that are deleted one by one. Pebble's reads
// slow down among many range deletions, so small values do not get one.
const maxPointDeletes = 64

// freePages deletes everything under the key's id, without reading it.
func (k Key) freePages() {
	if !k.root.exists || k.root.value[1]&format.FlagPaged == 0 {
		return
	}
	h := k.header()
	numbers, all := k.pagesKnownToRoot(h)
	// Each page that is deleted by itself takes memory, and one command can name many keys.
	w := &k.tx.large
	crowded := int64(w.earlierPageBytes+w.pageBytes) > k.tx.store.limits().sharedPageBytes/2
	if !all || len(numbers) > maxPointDeletes || crowded && len(numbers) > 2 {
		k.tx.drop(format.CollectionSpan(h.ID))
		return
	}
	for _, number := range numbers {
		k.tx.deletePage(format.PageID{ID: h.ID, Number: number})
	}
}

func (k Key) pagesKnownToRoot(h format.RootHeader) (numbers []uint64, all bool) {
	if h.Flags&format.FlagChunked != 0 {
		chunks := k.Bytes().chunks()
		for number := range min(chunks, maxPointDeletes+1) {
			numbers = append(numbers, number)
		}
		return numbers, true
	}
	for top := range node.Tops(k.body()) {
		if top.Height() > 1 || top.Height() == 1 && h.Flags&format.FlagExternal != 0 {
			return nil, false
		}
		for i := range top.Count() {
			if number, ok := top.Page(i); ok {
				numbers = append(numbers, number)
			}
		}
	}
	return numbers, true
}

// pages yields the number and value of each of the key's pages.
func (k Key) pages() iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		switch h := k.header(); {
		case h.Flags&format.FlagChunked != 0:
			for number := range k.Bytes().chunks() {
				chunk, exists := k.tx.read(k.tx.pageKey(format.PageID{ID: h.ID, Number: number}))
				if exists && !yield(number, chunk) {
					return
				}
			}
		case h.ID != 0:
			for top := range node.Tops(k.body()) {
				if !k.tx.pagesUnder(h.ID, top, yield) {
					return
				}
			}
		}
	}
}

func (tx *Tx) pagesUnder(id uint64, n node.Node, yield func(uint64, []byte) bool) bool {
	for i := range n.Count() {
		number, ok := n.Page(i)
		if !ok {
			continue
		}
		value := tx.readPage(format.PageID{ID: id, Number: number})
		if !yield(number, value) || n.Height() > 0 && !tx.pagesUnder(id, value, yield) {
			return false
		}
	}
	return true
}

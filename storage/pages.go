package storage

import "iter"

// maxPointDeletes is the most pages that are deleted one by one. Pebble's reads
// slow down among many range deletions, so small values do not get one.
const maxPointDeletes = 64

// freePages deletes everything under the key's id, without reading it.
func (k Key) freePages() {
	if !k.root.exists || k.root.value[1]&flagPaged == 0 {
		return
	}
	h := k.header()
	numbers, all := k.pagesKnownToRoot(h)
	// Each page that is deleted by itself takes memory, and one command can name many keys.
	w := &k.tx.large
	crowded := int64(w.earlierPageBytes+w.pageBytes) > k.tx.store.limits().sharedPageBytes/2
	if !all || len(numbers) > maxPointDeletes || crowded && len(numbers) > 2 {
		k.tx.drop(collectionSpan(h.id))
		return
	}
	for _, number := range numbers {
		k.tx.deletePage(pageID{h.id, number})
	}
}

func (k Key) pagesKnownToRoot(h rootHeader) (numbers []uint64, all bool) {
	if h.flags&flagChunked != 0 {
		chunks := k.Bytes().chunks()
		for number := range min(chunks, maxPointDeletes+1) {
			numbers = append(numbers, number)
		}
		return numbers, true
	}
	for top := range k.topNodes() {
		if top.height() > 1 || top.height() == 1 && h.flags&flagExternal != 0 {
			return nil, false
		}
		for i := range top.count() {
			if number, ok := top.page(i); ok {
				numbers = append(numbers, number)
			}
		}
	}
	return numbers, true
}

// topNodes yields the top node of each tree of a collection.
func (k Key) topNodes() iter.Seq[node] {
	return func(yield func(node) bool) {
		for rest := k.body(); len(rest) > 0 && yield(node(rest)); {
			rest = rest[node(rest).size():]
		}
	}
}

// pages yields the number and value of each of the key's pages.
func (k Key) pages() iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		switch h := k.header(); {
		case h.flags&flagChunked != 0:
			for number := range k.Bytes().chunks() {
				chunk, exists := k.tx.read(k.tx.pageKey(pageID{h.id, number}))
				if exists && !yield(number, chunk) {
					return
				}
			}
		case h.id != 0:
			for top := range k.topNodes() {
				if !k.tx.pagesUnder(h.id, top, yield) {
					return
				}
			}
		}
	}
}

func (tx *Tx) pagesUnder(id uint64, n node, yield func(uint64, []byte) bool) bool {
	for i := range n.count() {
		number, ok := n.page(i)
		if !ok {
			continue
		}
		value := tx.readPage(pageID{id, number})
		if !yield(number, value) || n.height() > 0 && !tx.pagesUnder(id, value, yield) {
			return false
		}
	}
	return true
}

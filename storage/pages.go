package storage

import (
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
	if h.Flags&format.FlagLoose != 0 {
		k.tx.drop(format.MemberSpan(h.ID))
	}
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

// part is a page of a value, or a loose leaf put together.
type part struct {
	number  uint64
	content []byte
	isNode  bool
	loose   *node.Loose
}

// parts yields each of the key's pages and loose leaves.
func (k Key) parts(yield func(part) bool) {
	switch h := k.header(); {
	case h.Flags&format.FlagChunked != 0:
		for number := range k.Bytes().chunks() {
			chunk, exists := k.tx.read(k.tx.pageKey(format.PageID{ID: h.ID, Number: number}))
			if exists && !yield(part{number: number, content: chunk}) {
				return
			}
		}
	case h.ID != 0:
		for top := range node.Tops(k.body()) {
			if !k.tx.partsUnder(h.ID, top, yield) {
				return
			}
		}
	}
}

func (tx *Tx) partsUnder(id uint64, n node.Node, yield func(part) bool) bool {
	for i := range n.Count() {
		p := part{isNode: n.Height() > 0}
		if number, ok := n.Page(i); ok {
			p.number, p.content = number, tx.readPage(format.PageID{ID: id, Number: number})
		} else if p.isNode {
			l := n.Loose(i)
			p.number, p.content, p.loose = l.Page, tx.readLoose(id, l), &l
		} else {
			continue
		}
		if !yield(p) || p.isNode && !tx.partsUnder(id, p.content, yield) {
			return false
		}
	}
	return true
}

// packed returns the part as it is in a copy of its key, where a page stands for each loose leaf.
func (p part) packed() []byte {
	switch {
	case p.loose != nil:
		return p.loose.Pack(p.content)
	case p.isNode:
		return node.Node(p.content).WithoutLoose()
	}
	return p.content
}

// withoutLoose returns a root as it is in a copy whose parts are packed.
func withoutLoose(h format.RootHeader, body []byte) (format.RootHeader, []byte) {
	if h.Flags&format.FlagLoose == 0 {
		return h, body
	}
	h.Flags &^= format.FlagLoose
	var packed []byte
	for top := range node.Tops(body) {
		packed = append(packed, top.WithoutLoose()...)
	}
	return h, packed
}

// looseLeaves yields the key's loose leaves. It reads only branches.
func (k Key) looseLeaves(yield func(node.Loose) bool) {
	if h := k.header(); h.Flags&format.FlagLoose != 0 {
		for top := range node.Tops(k.body()) {
			if !k.tx.looseLeavesUnder(h.ID, top, yield) {
				return
			}
		}
	}
}

func (tx *Tx) looseLeavesUnder(id uint64, n node.Node, yield func(node.Loose) bool) bool {
	more := true
	for i := 0; i < n.Count() && more; i++ {
		if n.Height() > 1 {
			more = tx.looseLeavesUnder(id, tx.readPage(format.PageID{ID: id, Number: n.Child(i).Page}), yield)
		} else if n.Height() == 1 && n.IsLoose(i) {
			more = yield(n.Loose(i))
		}
	}
	return more
}

package storage

import (
	"bytes"
	"encoding/binary"

	"cairn/storage/format"
	"cairn/storage/pile"
)

var le = binary.LittleEndian

// Remnant is what is left of one key.
type Remnant struct {
	Name []byte
	// IsStale says that the key, or parts of it, may be out of date.
	IsStale bool
	// IsWhole says that it has all its records, and that they are of one moment.
	IsWhole bool
	// LacksPages says that some of its elements or bytes are lost.
	LacksPages bool

	remains *Remains
	view    pile.View
	root    pile.Record
	header  format.RootHeader
	// holes are the branches that are lost. Their leaves may not be.
	holes []hole
}

// remnant prefers an older state that is whole to a newer one that mixes what came before and after a gap.
func (r *Remains) remnant(key []byte, root pile.Record) *Remnant {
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

func (r *Remains) inspect(view pile.View, key []byte, root pile.Record) *Remnant {
	_, name := format.SplitRootKey(key)
	k := &Remnant{Name: name, remains: r, view: view, root: root, IsStale: !view.IsRight(root), IsWhole: root.Exists}
	if !root.Exists {
		return k
	}
	k.header = format.DecodeRootHeader(root.Value)
	k.walkPages(func(uint64, []byte) {})
	return k
}

// Type is 0 if only the key's name is left.
func (k *Remnant) Type() format.Type { return k.header.Type }

// HasExpired reports whether the key's deadline has passed by a transaction's clock.
func (k *Remnant) HasExpired(tx *Tx) bool { return tx.expired(k.header) }

// IsChunked reports whether the value is bytes that lie in pages.
func (k *Remnant) IsChunked() bool { return k.header.Flags&format.FlagChunked != 0 }

func (k *Remnant) body() []byte { return k.root.Value[format.BodyOffset(k.root.Value):] }

// page also notes what its state means for the key's.
func (k *Remnant) page(number uint64) (value []byte, exists bool) {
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
	k.IsWhole = k.IsWhole && k.root.Trust == pile.Sure && record.Trust == pile.Sure && record.Era == k.root.Era
	if !record.Exists && (known || !k.IsChunked() || record.Trust != pile.Sure) {
		k.LacksPages, k.IsWhole = true, false
	} else if !isRight {
		k.IsStale = true
	}
	return record.Value, record.Exists
}

// walkPages visits the pages that the root leads to.
func (k *Remnant) walkPages(visit func(number uint64, value []byte)) {
	switch {
	case k.IsChunked():
		for number := range (le.Uint64(k.body()) + format.ChunkBytes - 1) / format.ChunkBytes {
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

// CopyTo gives a key that does not exist the records of one that is whole or chunked, and
// reports whether there was anything to copy. Chunks that are lost read as zeros.
func (k *Remnant) CopyTo(to Key) bool {
	h, tx, copied := k.header, to.tx, false
	if h.ID != 0 {
		h.ID = tx.newID()
	}
	k.walkPages(func(number uint64, value []byte) {
		tx.store.nextID.Store(max(tx.store.nextID.Load(), number+1)) // The copy keeps the numbers, so none may be given out again.
		page := tx.openPage(format.PageID{ID: h.ID, Number: number})
		page.absent, copied = true, true
		tx.put(page, nil, value)
		tx.spillIfLarge()
	})
	if !copied && !k.IsWhole {
		return false
	}
	place(to, h, bytes.Clone(k.body()))
	return true
}

// Replace gives a key that does not exist the value of a draft, and the remnant's deadline.
func (k *Remnant) Replace(to, draft Key) {
	h := draft.header()
	h.Deadline, h.Filed = k.header.Deadline, earliest(h.Filed, k.header.Filed)
	place(to, h, draft.body())
	draft.vacate("")
}

// place takes any name, also one that is too long for a new key.
func place(to Key, h format.RootHeader, body []byte) {
	var room [format.MaxRootHeaderBytes]byte
	to.account(format.RootHeader{}, h)
	to.tx.put(to.root, h.Encode(&room), body)
}

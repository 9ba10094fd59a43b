package storage

import (
	"cairn/storage/cache"
	"cairn/storage/fault"
	"cairn/storage/format"
)

// Replacing a value needs the old root's header, to keep the counts exact and to free its pages and
// its hint. Roots that hold long strings are too large to stay in the page cache. So beyond memory
// such a key gets a plain hint, which says all that its header would, in a few bytes.

// minPlainHintBytes is the shortest string for which a second record is worth its cost.
const minPlainHintBytes = 512

// plainHint returns what a key's Filed is to be when it gets a string of this length, without pages or a deadline.
func (tx *Tx) plainHint(kind format.Type, bytes int) int64 {
	s := tx.store
	if bytes < minPlainHintBytes || !s.savesWrites() {
		return 0
	}
	return format.PlainFiled(kind)
}

// WillReplace may spare the next opening of a key in the current database its read. The caller
// must then replace the key with a string of this kind and length, or delete it, without reading it.
func (tx *Tx) WillReplace(name []byte, kind format.Type, bytes int) {
	s := tx.store
	if bytes < minPlainHintBytes || s.tables.HasLosses() {
		return
	}
	tx.requireKey(name)
	namespace, h := tx.namespace(tx.db), format.RootHeader{Type: kind, Filed: format.PlainFiled(kind)}
	tx.keyRoom = s.appendRootKey(tx.keyRoom[:0], namespace, name)
	root := tx.overlay.open(tx.keyRoom)
	if root.loaded || s.cache.Get(root.hash, root.key) != nil {
		return
	}
	tx.keyRoom = format.AppendHintKey(tx.keyRoom[:0], namespace, h.Filed, name)
	var isPlain bool
	if hint := s.cache.Get(cache.Hash(tx.keyRoom), tx.keyRoom); hint != nil {
		isPlain = hint.Exists()
	} else {
		fault.Must(s.tables.Lend(tx, tx.keyRoom, 0, func(_ []byte, exists bool) { isPlain = exists }))
	}
	if isPlain {
		var room [format.MaxRootHeaderBytes]byte
		root.assume(tx.Clone(h.Encode(&room)), true)
	}
}

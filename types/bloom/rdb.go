package bloom

import (
	"bytes"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
)

// moduleID marks a Bloom filter. Its bits lie elsewhere than in Redis's, so it is
// a module type of its own: the cursors and pieces of BF.SCANDUMP, in turn.
var moduleID = rdb.ModuleID("cairn-bf-", 1)

func writeRDB(w *rdb.Writer, _ byte, key storage.Key) {
	filter := Filter{key}
	w.Length(moduleID)
	for piece, cursor := filter.Dump(0); cursor != 0 && w.Err() == nil; piece, cursor = filter.Dump(cursor) {
		if bytes.Count(piece, []byte{0}) < len(piece) {
			w.Length(rdb.ModuleUnsigned)
			w.Length(uint64(cursor))
			w.Length(rdb.ModuleString)
			w.String(piece)
		}
	}
	w.Length(rdb.ModuleEnd)
}

func readRDB(d *types.Decoder, _ byte, key storage.Key) (empty bool) {
	const damaged = "a Bloom filter is damaged"
	filter := Filter{key}
	for kind := d.Length(); kind != rdb.ModuleEnd; kind = d.Length() {
		cursor := int64(d.Length())
		if kind != rdb.ModuleUnsigned || d.Length() != rdb.ModuleString {
			d.Malformed(damaged)
		}
		d.Text = d.String(d.Text[:0])
		if filter.Load(cursor, d.Text) != nil {
			d.Malformed(damaged)
		}
	}
	if !filter.Exists() {
		d.Malformed(damaged)
	}
	return false
}

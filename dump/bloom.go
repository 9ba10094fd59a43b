package dump

import (
	"bytes"
	"fmt"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
)

// bloomModule marks a Bloom filter. Its bits lie elsewhere than in Redis's, so it is
// a module type of its own: the cursors and pieces of BF.SCANDUMP, in turn.
var bloomModule = rdb.ModuleID("cairn-bf-", 1)

func (e *encoder) bloom(filter types.Bloom) {
	e.Length(bloomModule)
	for piece, cursor := filter.Dump(0); cursor != 0 && e.Err() == nil; piece, cursor = filter.Dump(cursor) {
		if bytes.Count(piece, []byte{0}) < len(piece) {
			e.Length(rdb.ModuleUnsigned)
			e.Length(uint64(cursor))
			e.Length(rdb.ModuleString)
			e.String(piece)
		}
	}
	e.Length(rdb.ModuleEnd)
}

func (d *decoder) module(valueType byte, key storage.Key) {
	const damaged = "a Bloom filter is damaged"
	if id := d.Length(); id != bloomModule || valueType != rdb.TypeModule {
		d.Fail(UnsupportedError(fmt.Sprintf("the module type %s", rdb.ModuleName(id))))
	}
	filter := types.BloomOf(key)
	for kind := d.Length(); kind != rdb.ModuleEnd; kind = d.Length() {
		cursor := int64(d.Length())
		if kind != rdb.ModuleUnsigned || d.Length() != rdb.ModuleString {
			d.malformed(damaged)
		}
		if d.text = d.String(d.text[:0]); filter.Load(cursor, d.text) != nil {
			d.malformed(damaged)
		}
	}
	if !filter.Exists() {
		d.malformed(damaged)
	}
}

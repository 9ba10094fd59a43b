package set

import (
	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
)

// packings has the value types that can be read, each with how it packs its elements.
var packings = map[byte]rdb.Encoding{
	rdb.TypeSet:         rdb.Plain,
	rdb.TypeSetIntset:   rdb.Intset,
	rdb.TypeSetListpack: rdb.Listpack,
}

func writeRDB(w *rdb.Writer, _ byte, key storage.Key) {
	s := Set{key}
	w.Count(s.Len())
	for member := range s.All() {
		w.String(member)
	}
}

func readRDB(d *types.Decoder, valueType byte, key storage.Key) (empty bool) {
	d.Loader.Begin(key)
	empty = true
	for elements := d.Elements(packings[valueType]); elements.More(); empty = false {
		d.Name = elements.String(d.Name[:0])
		d.Loader.Add(0, d.Name, nil)
	}
	if d.Err() == nil {
		d.Reject(d.Loader.Finish(Type, Set{key}.Table()))
	}
	return empty
}

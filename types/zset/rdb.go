package zset

import (
	"math"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
	"cairn/types/ranks"
)

// packings has the value types that can be read, each with how it packs its elements.
var packings = map[byte]rdb.Encoding{
	rdb.TypeSortedSet:         rdb.Plain,
	rdb.TypeSortedSetText:     rdb.Plain,
	rdb.TypeSortedSetZiplist:  rdb.Ziplist,
	rdb.TypeSortedSetListpack: rdb.Listpack,
}

func writeRDB(w *rdb.Writer, _ byte, key storage.Key) {
	z := SortedSet{key}
	w.Count(z.Len())
	for member, score := range z.Entries(z.All(), ranks.Back) { // Redis loads this order fastest.
		w.String(member)
		w.Uint64(math.Float64bits(score))
	}
}

func readRDB(d *types.Decoder, valueType byte, key storage.Key) (empty bool) {
	l := newLoader(&d.Loader, key)
	empty = true
	for elements := d.Elements(packings[valueType]); elements.More(); empty = false {
		d.Name = elements.String(d.Name[:0])
		l.add(d.Name, readScore(d, valueType, elements))
	}
	if d.Err() == nil {
		d.Reject(l.finish())
	}
	return empty
}

func readScore(d *types.Decoder, valueType byte, elements *rdb.Elements) float64 {
	switch valueType {
	case rdb.TypeSortedSet:
		return math.Float64frombits(d.Uint64())
	case rdb.TypeSortedSetText:
		return d.TextDouble()
	}
	return elements.Double()
}

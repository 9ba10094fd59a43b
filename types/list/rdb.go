package list

import (
	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
	"cairn/types/ranks"
)

// packings has the value types that can be read, each with how it packs its elements.
var packings = map[byte]rdb.Encoding{
	rdb.TypeList:          rdb.Plain,
	rdb.TypeListZiplist:   rdb.Ziplist,
	rdb.TypeListZiplists:  rdb.Ziplist,
	rdb.TypeListListpacks: rdb.Listpack,
}

// The kinds of node in a TypeListListpacks.
const (
	nodeOfOneElement = 1
	nodeOfListpack   = 2
)

func writeRDB(w *rdb.Writer, _ byte, key storage.Key) {
	l := List{key}
	w.Count(l.Len())
	for element := range l.Elements(l.All(), ranks.Front) {
		w.String(element)
	}
}

func readRDB(d *types.Decoder, valueType byte, key storage.Key) (empty bool) {
	key.Create(Type)
	appender, packing := List{key}.tree().Appender(), packings[valueType]
	addAll := func() {
		for elements := d.Elements(packing); elements.More(); {
			d.Text = elements.String(d.Text[:0])
			appender.Add(nil, d.Text)
		}
	}
	switch valueType {
	case rdb.TypeListZiplists:
		for range d.Counted {
			addAll()
		}
	case rdb.TypeListListpacks:
		for range d.Counted {
			switch d.Length() {
			case nodeOfListpack:
				addAll()
			case nodeOfOneElement:
				d.Text = d.String(d.Text[:0])
				appender.Add(nil, d.Text)
			default:
				d.Malformed("a list has an unknown kind of node")
			}
		}
	default:
		addAll()
	}
	appender.Finish()
	return List{key}.Len() == 0 && key.Delete()
}

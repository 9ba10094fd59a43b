package stream

import (
	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
	"cairn/types/event"
	"cairn/types/rebuild"
)

// Type is the number that is stored with a stream.
const Type storage.Type = 6

// Kind declares streams.
var Kind = types.Kind{
	Type:     Type,
	Name:     "stream",
	Encoding: types.FixedEncoding("stream"),
	Class:    't',
	Events: map[string]event.Kind{
		"xsetid":                event.Unwatched,
		"xgroup-create":         event.Unwatched,
		"xgroup-setid":          event.Unwatched,
		"xgroup-destroy":        event.Unwatched,
		"xgroup-createconsumer": event.Unwatched,
		"xgroup-delconsumer":    event.Unwatched,
		EventBookkeeping:        event.Unannounced | event.Unwatched | event.WakesNobody,
		EventVisit:              event.Unannounced | event.Unwatched | event.WakesNobody | event.Uncounted,
	},
	Sweep:   sweep,
	Check:   check,
	Rebuild: rebuild.Trees(fillFromRemnant, check),
	RDB: types.RDB{
		ValueType: valueTypeOf, ValkeyType: valkeyTypeOf, Write: writeRDB,
		Reads: []byte{rdb.TypeStream1, rdb.TypeStream2, rdb.TypeStream3, rdb.TypeStream4, rdb.TypeStream5}, Read: readRDB,
	},
}

const (
	// EventBookkeeping is the event of writes for which Redis has no notification, such as XACK.
	EventBookkeeping = "xbookkeeping"
	// EventVisit is the event of a group's read that delivers nothing new.
	EventVisit = "xvisit"
)

package str

import (
	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
	"cairn/types/event"
	"cairn/types/number"
	"cairn/types/rebuild"
)

// Type is the number that is stored with a string.
const Type storage.Type = 1

// Kind declares strings, which bitmaps and HyperLogLogs are too.
var Kind = types.Kind{
	Type:     Type,
	Name:     "string",
	Encoding: encoding,
	Class:    '$',
	Events: map[string]event.Kind{
		"set":     event.OverwritesFirst,
		"pfcount": event.Unannounced, // It only notes its estimate in the value.
	},
	Check:   check,
	Rebuild: rebuild.Bytes(check),
	RDB:     types.RDB{ValueType: types.FixedValueType(rdb.TypeString), Write: writeRDB, Reads: []byte{rdb.TypeString}, Read: readRDB},
}

// check has nothing to verify, since any bytes are a string.
func check(storage.Key) error { return nil }

func encoding(key storage.Key, name []byte, _ types.Settings) string {
	// Redis keeps a value with its key if both fit in a cache line.
	const integerBytes, embeddedBytes = 20, 41
	value := key.Bytes()
	switch length := value.Len(); {
	case length > 0 && length <= integerBytes && number.SpellsInteger(value.Slice(0, length)):
		return "int"
	case length+len(name) <= embeddedBytes:
		return "embstr"
	}
	return "raw"
}

package bloom

import (
	"errors"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
	"cairn/types/rebuild"
)

// Type is the number that is stored with a Bloom filter.
const Type storage.Type = 7

// Kind declares Bloom filters.
var Kind = types.Kind{
	Type:     Type,
	Name:     "MBbloom--",
	Encoding: types.FixedEncoding("raw"),
	Class:    types.NoClass,
	Check:    check,
	Rebuild:  rebuild.Bytes(check),
	RDB:      types.RDB{ValueType: types.FixedValueType(rdb.TypeModule), Write: writeRDB, Modules: []uint64{moduleID}, Read: readRDB},
}

func check(key storage.Key) error {
	data := key.Bytes()
	if length, ok := measure(data.Slice(0, min(data.Len(), headerBytes))); !ok || length != data.Len() {
		return errors.New("the Bloom filter's header does not describe it")
	}
	return nil
}

package dump

import (
	"fmt"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
	"cairn/types/kinds"
)

// refusal stands in for the codec of a type that this program does not have, and fails the whole output.
var refusal = types.RDB{
	ValueType: types.FixedValueType(rdb.TypeString),
	Write: func(w *rdb.Writer, _ byte, key storage.Key) {
		w.Fail(fmt.Errorf("a value of type %d cannot be written as RDB", key.Type()))
	},
}

func codecOf(key storage.Key) *types.RDB {
	if kind := kinds.Of(key.Type()); kind != nil {
		return &kind.RDB
	}
	return &refusal
}

func valueTypeOf(key storage.Key) byte { return codecOf(key).ValueType(key) }

func writeValue(w *rdb.Writer, valueType byte, key storage.Key) {
	codecOf(key).Write(w, valueType, key)
}

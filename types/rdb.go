package types

import (
	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types/bulk"
)

// RDB is how the values of one type are written in Redis's format, and read from it. There each value
// comes after a byte, its value type, which says both what it is and how it is laid out.
type RDB struct {
	// ValueType returns the oldest value type that can hold a value.
	ValueType func(storage.Key) byte
	// ValkeyType takes its place in Valkey's format, for a value whose value type is newer than rdb.LastSharedVersion.
	// It says why, if Valkey cannot hold the value. A type that has no such values needs none.
	ValkeyType func(storage.Key) (byte, error)
	// Write writes a value in the layout that was chosen.
	Write func(w *rdb.Writer, valueType byte, key storage.Key)

	// Reads has the value types that Read takes. A type needs these or Modules.
	Reads []byte
	// Modules has the IDs that Read takes, of a type that Redis has in a module. All those share the
	// value type rdb.TypeModule, so Write begins with an ID, and Read begins after it.
	Modules []uint64
	// Read fills a key that does not exist, unless it reports a collection without elements.
	// It leaves any error with the decoder.
	Read func(d *Decoder, valueType byte, key storage.Key) (empty bool)
}

// FixedValueType is the ValueType of a type that is always written in one layout.
func FixedValueType(valueType byte) func(storage.Key) byte {
	return func(storage.Key) byte { return valueType }
}

// Decoder is the input of RDB.Read, with memory that serves one value after another.
type Decoder struct {
	*rdb.Reader
	// Valkey is set for data from Valkey, in which some value types mean something else.
	Valkey bool
	// Name and Text are buffers for any use.
	Name, Text []byte
	// Loader builds a collection whose elements come in any order.
	Loader bulk.Loader
}

// Malformed fails the input, as one that breaks the format.
func (d *Decoder) Malformed(reason string) { d.Fail(rdb.Malformed(reason)) }

// Reject is Malformed with an error as the reason. It does nothing for nil.
func (d *Decoder) Reject(err error) {
	if err != nil {
		d.Malformed(err.Error())
	}
}

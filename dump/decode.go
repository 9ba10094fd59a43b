package dump

import (
	"fmt"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
	"cairn/types/kinds"
)

// UnsupportedError is returned for sound data that cairn cannot hold. It names that data.
type UnsupportedError string

// Error names what is not supported.
func (e UnsupportedError) Error() string { return "cairn does not support " + string(e) }

const (
	errKeyMetadata UnsupportedError = "a module's metadata on a key"
	// ErrLongName is for a name beyond storage.MaxNameBytes.
	ErrLongName UnsupportedError = "a key's name of more than 1 MB"
	// ErrLongElement is for a string within a collection that is beyond MaxElementBytes.
	ErrLongElement UnsupportedError = "an element of more than 1 GB"
)

// readValue fills a key that does not exist, unless it reports a collection without elements.
func readValue(d *types.Decoder, valueType byte, key storage.Key) (empty bool) {
	kind, err := kindToRead(d, valueType)
	d.Fail(err)
	if d.Err() != nil {
		return false
	}
	return kind.RDB.Read(d, valueType, key)
}

// kindToRead finds the Kind of the value that comes next. Of a module's value it reads the ID.
func kindToRead(d *types.Decoder, valueType byte) (*types.Kind, error) {
	if d.Valkey && valueType > rdb.TypeValkeyTimedHash {
		return nil, UnsupportedError(fmt.Sprintf("Valkey's RDB type %d", valueType))
	}
	if kind := kinds.OfValueType(valueType); kind != nil {
		return kind, nil
	}
	switch valueType {
	case rdb.TypeModule, rdb.TypePrereleaseModule:
		id := d.Length()
		if kind := kinds.OfModule(id); kind != nil && valueType == rdb.TypeModule {
			return kind, nil
		}
		return nil, moduleType(rdb.ModuleName(id))
	case rdb.TypeArray:
		return nil, UnsupportedError("the type array")
	case rdb.OpKeyMetadata:
		return nil, errKeyMetadata
	}
	return nil, unknownTypeError(valueType)
}

// skipperOf returns what reads past a value for which kindToRead has found no Kind, or nil if its layout is unknown.
func skipperOf(d *types.Decoder, valueType byte) func() {
	switch {
	case valueType == rdb.TypeModule:
		return d.SkipModuleData
	case valueType == rdb.TypeArray && !d.Valkey:
		return d.SkipArray
	}
	return nil
}

// isValueType leaves room for newer types below the opcodes, which count down.
func isValueType(b byte) bool { return b < 128 }

// unknownTypeError may stand for damage, or for something newer than this program.
type unknownTypeError byte

func (e unknownTypeError) Error() string {
	return fmt.Sprintf("unknown RDB type or opcode %d", byte(e))
}

func (e unknownTypeError) Unwrap() error { return rdb.ErrFormat }

package stream

import (
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
)

// ID names an entry of a stream.
type ID struct{ Millis, Sequence uint64 }

// MaxID is the last ID there can be. The first is the zero value.
var MaxID = ID{math.MaxUint64, math.MaxUint64}

const idBytes = 16

// Before reports whether id sorts before other.
func (id ID) Before(other ID) bool {
	return cmp.Or(cmp.Compare(id.Millis, other.Millis), cmp.Compare(id.Sequence, other.Sequence)) < 0
}

// Next returns the following ID, and false if there is none.
func (id ID) Next() (ID, bool) {
	if id.Sequence == math.MaxUint64 {
		return ID{id.Millis + 1, 0}, id != MaxID
	}
	return ID{id.Millis, id.Sequence + 1}, true
}

// Previous returns the preceding ID, and false if there is none.
func (id ID) Previous() (ID, bool) {
	if id.Sequence == 0 {
		return ID{id.Millis - 1, math.MaxUint64}, id.Millis != 0
	}
	return ID{id.Millis, id.Sequence - 1}, true
}

// Append appends the form that clients see.
func (id ID) Append(dst []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(dst, id.Millis, 10), '-'), id.Sequence, 10)
}

// String is the form that clients see.
func (id ID) String() string { return string(id.Append(nil)) }

// appendKey appends bytes that sort as the ID does. They are also RDB's raw form of it.
func (id ID) appendKey(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, id.Millis), id.Sequence)
}

// trailingID reads the ID with which a key ends.
func trailingID(key []byte) ID {
	key = key[len(key)-idBytes:]
	return ID{binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:])}
}

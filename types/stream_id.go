package types

import (
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
)

// StreamID names an entry of a stream.
type StreamID struct{ Millis, Sequence uint64 }

// MaxStreamID is the last ID there can be. The first is the zero value.
var MaxStreamID = StreamID{math.MaxUint64, math.MaxUint64}

const streamIDBytes = 16

// Before reports whether id sorts before other.
func (id StreamID) Before(other StreamID) bool {
	return cmp.Or(cmp.Compare(id.Millis, other.Millis), cmp.Compare(id.Sequence, other.Sequence)) < 0
}

// Next returns the following ID, and false if there is none.
func (id StreamID) Next() (StreamID, bool) {
	if id.Sequence == math.MaxUint64 {
		return StreamID{id.Millis + 1, 0}, id != MaxStreamID
	}
	return StreamID{id.Millis, id.Sequence + 1}, true
}

// Previous returns the preceding ID, and false if there is none.
func (id StreamID) Previous() (StreamID, bool) {
	if id.Sequence == 0 {
		return StreamID{id.Millis - 1, math.MaxUint64}, id.Millis != 0
	}
	return StreamID{id.Millis, id.Sequence - 1}, true
}

// Append appends the form that clients see.
func (id StreamID) Append(dst []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(dst, id.Millis, 10), '-'), id.Sequence, 10)
}

func (id StreamID) String() string { return string(id.Append(nil)) }

// appendKey appends bytes that sort as the ID does.
func (id StreamID) appendKey(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, id.Millis), id.Sequence)
}

// trailingID reads the ID with which a key ends.
func trailingID(key []byte) StreamID {
	key = key[len(key)-streamIDBytes:]
	return StreamID{binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:])}
}

package dump

import (
	"fmt"
	"math"

	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
)

// encoder writes values. Its buffers serve one value after another.
type encoder struct {
	*rdb.Writer
	node   rdb.ListpackBuilder
	master fieldNames
}

// HasValue reports whether a key exists, and is not a hash whose fields have all expired.
func HasValue(key storage.Key) bool {
	return key.Exists() && (key.Type() != types.TypeHash || types.HashOf(key).Len() > 0)
}

// encoding is how the values of one type are written.
type encoding struct {
	// typeOf returns the oldest RDB type that can hold a value.
	typeOf func(storage.Key) byte
	write  func(e *encoder, valueType byte, key storage.Key)
}

var typeEncodings = map[storage.Type]encoding{
	types.TypeString:    {always(rdb.TypeString), func(e *encoder, _ byte, key storage.Key) { e.string(key.Bytes()) }},
	types.TypeList:      {always(rdb.TypeList), func(e *encoder, _ byte, key storage.Key) { e.list(types.List{Key: key}) }},
	types.TypeSet:       {always(rdb.TypeSet), func(e *encoder, _ byte, key storage.Key) { e.set(types.SetOf(key)) }},
	types.TypeSortedSet: {always(rdb.TypeSortedSet), func(e *encoder, _ byte, key storage.Key) { e.sortedSet(types.SortedSet{Key: key}) }},
	types.TypeHash:      {hashType, func(e *encoder, _ byte, key storage.Key) { e.hash(types.HashOf(key)) }},
	types.TypeBloom:     {always(rdb.TypeModule), func(e *encoder, _ byte, key storage.Key) { e.bloom(types.BloomOf(key)) }},
	types.TypeStream: {
		func(key storage.Key) byte { return streamType(types.Stream{Key: key}) },
		func(e *encoder, valueType byte, key storage.Key) { e.stream(valueType, types.Stream{Key: key}) },
	},
}

// refusal stands in for a type that has no encoding, and fails the whole output.
var refusal = encoding{always(rdb.TypeString), func(e *encoder, _ byte, key storage.Key) {
	e.Fail(fmt.Errorf("a value of type %d cannot be written as RDB", key.Type()))
}}

func encodingOf(key storage.Key) encoding {
	if found, ok := typeEncodings[key.Type()]; ok {
		return found
	}
	return refusal
}

func typeOf(key storage.Key) byte { return encodingOf(key).typeOf(key) }

func (e *encoder) value(valueType byte, key storage.Key) { encodingOf(key).write(e, valueType, key) }

func always(valueType byte) func(storage.Key) byte {
	return func(storage.Key) byte { return valueType }
}

func hashType(key storage.Key) byte {
	if types.HashOf(key).NextDeadline() != 0 {
		return rdb.TypeTimedHash
	}
	return rdb.TypeHash
}

func (e *encoder) list(list types.List) {
	e.Count(list.Len())
	for element := range list.Elements(list.All(), types.Front) {
		e.String(element)
	}
}

func (e *encoder) set(set types.Set) {
	e.Count(set.Len())
	for member := range set.All() {
		e.String(member)
	}
}

func (e *encoder) sortedSet(z types.SortedSet) {
	e.Count(z.Len())
	for member, score := range z.Entries(z.All(), types.Back) { // Redis loads this order fastest.
		e.String(member)
		e.Uint64(math.Float64bits(score))
	}
}

func (e *encoder) string(value storage.Bytes) {
	length := value.Len()
	if first := value.Piece(0, length); len(first) == length {
		e.String(first)
	} else {
		e.Pieces(length, value.Pieces(0, length))
	}
}

func (e *encoder) hash(h types.Hash) {
	base := h.NextDeadline()
	if base != 0 {
		e.Uint64(uint64(base))
	}
	e.Count(h.Len())
	for entry := range h.All() {
		if deadline := h.Deadline(entry.Key); deadline != 0 {
			e.Length(uint64(deadline - base + 1))
		} else if base != 0 {
			e.Length(0)
		}
		e.String(entry.Key)
		e.String(entry.Value())
	}
}

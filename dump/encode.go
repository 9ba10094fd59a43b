package dump

import (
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

// typeOf returns the oldest type that can hold a key's value.
func typeOf(key storage.Key) byte {
	switch key.Type() {
	case types.TypeList:
		return rdb.TypeList
	case types.TypeSet:
		return rdb.TypeSet
	case types.TypeSortedSet:
		return rdb.TypeSortedSet
	case types.TypeHash:
		if types.HashOf(key).NextDeadline() != 0 {
			return rdb.TypeTimedHash
		}
		return rdb.TypeHash
	case types.TypeStream:
		return streamType(types.Stream{Key: key})
	case types.TypeBloom:
		return rdb.TypeModule
	case types.TypeString:
		return rdb.TypeString
	}
	panic("dump: a type has no encoding")
}

func (e *encoder) value(valueType byte, key storage.Key) {
	switch key.Type() {
	case types.TypeString:
		e.string(key.Bytes())
	case types.TypeList:
		list := types.List{Key: key}
		e.Count(list.Len())
		for element := range list.Elements(list.All(), types.Front) {
			e.String(element)
		}
	case types.TypeSet:
		set := types.SetOf(key)
		e.Count(set.Len())
		for member := range set.All() {
			e.String(member)
		}
	case types.TypeSortedSet:
		z := types.SortedSet{Key: key}
		e.Count(z.Len())
		for member, score := range z.Entries(z.All(), types.Back) { // Redis loads this order fastest.
			e.String(member)
			e.Uint64(math.Float64bits(score))
		}
	case types.TypeHash:
		e.hash(types.HashOf(key))
	case types.TypeStream:
		e.stream(valueType, types.Stream{Key: key})
	case types.TypeBloom:
		e.bloom(types.BloomOf(key))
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

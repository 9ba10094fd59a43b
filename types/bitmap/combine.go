package bitmap

import (
	"encoding/binary"

	"cairn/storage"
	"cairn/types/str"
)

// Op is a way to combine bitmaps.
type Op uint8

// Each keeps the bits that are set...
const (
	And   Op = iota // in all sources.
	Or              // in any.
	Xor             // in an odd number of them.
	Not             // not in the only one.
	Diff            // in the first and in no other.
	Diff1           // in another and not in the first.
	AndOr           // in the first and in another.
	One             // in exactly one.
)

// Store makes a key the combination of sources, whatever it held, or deletes it
// if they are all empty. It may be one of them. Store returns the result's length.
func (op Op) Store(to storage.Key, sources []Bitmap) (length int) {
	for _, source := range sources {
		length = max(length, source.Len())
	}
	if length == 0 {
		to.Delete()
		return 0
	}
	draft := to.Tx().Draft()
	draft.Create(str.Type)
	draft.Bytes().WriteAt(length, nil)
	var room [storage.ChunkBytes]byte
	for at := 0; at < length; at += len(room) {
		size := min(len(room), length-at)
		op.combine(room[:(size+7)&^7], sources, at)
		if chunk := room[:size]; leadingRun(chunk, 0) < size {
			draft.Bytes().WriteAt(at, chunk)
		}
	}
	draft.MoveTo(to, "")
	return length
}

// combine fills chunk, whose length is whole words, with the result from an offset on.
func (op Op) combine(chunk []byte, sources []Bitmap, at int) {
	// Result starts as the first source. Others gathers the bits of the rest or,
	// for One, the bits that came twice.
	var result, others [storage.ChunkBytes / 8]uint64
	for n, source := range sources {
		source.ReadAt(chunk, at)
		for i := range len(chunk) / 8 {
			switch word := binary.LittleEndian.Uint64(chunk[8*i:]); {
			case n == 0:
				result[i] = word
			case op == And:
				result[i] &= word
			case op == Or:
				result[i] |= word
			case op == Xor:
				result[i] ^= word
			case op == One:
				others[i] |= result[i] & word
				result[i] |= word
			default:
				others[i] |= word
			}
		}
	}
	for i := range len(chunk) / 8 {
		binary.LittleEndian.PutUint64(chunk[8*i:], op.finish(result[i], others[i]))
	}
}

func (op Op) finish(result, others uint64) uint64 {
	switch op {
	case Not:
		return ^result
	case Diff1:
		return others &^ result
	case AndOr:
		return result & others
	default:
		return result &^ others
	}
}

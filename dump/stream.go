package dump

import (
	"encoding/binary"

	"cairn/types"
)

// A stream's entries lie in nodes, each an ID and a listpack. That begins with the counts of
// its live and deleted entries, a count of field names, those names, and 0. Each entry is
// then its flags, its ID as two differences from the node's, its fields and values after
// their count (or only the values), and how many elements all that took.
const (
	entryDeleted    = 1
	entrySameFields = 2

	entryHeadElements = 3
	rawIDBytes        = 16
)

// entryElements is what ends an entry.
func entryElements(fields int64, sameFields bool) int64 {
	if sameFields {
		return entryHeadElements + fields
	}
	return entryHeadElements + 1 + 2*fields
}

func encodeRawID(id types.StreamID) (raw [rawIDBytes]byte) {
	binary.BigEndian.PutUint64(raw[:], id.Millis)
	binary.BigEndian.PutUint64(raw[8:], id.Sequence)
	return raw
}

func decodeRawID(raw []byte) types.StreamID {
	return types.StreamID{Millis: binary.BigEndian.Uint64(raw), Sequence: binary.BigEndian.Uint64(raw[8:])}
}

// fieldNames are those that a node's entries may share.
type fieldNames struct {
	joined []byte
	ends   []int
}

func (f *fieldNames) reset() { f.joined, f.ends = f.joined[:0], append(f.ends[:0], 0) }

func (f *fieldNames) add(name []byte) {
	f.joined = append(f.joined, name...)
	f.ends = append(f.ends, len(f.joined))
}

func (f *fieldNames) count() int { return len(f.ends) - 1 }

func (f *fieldNames) at(i int) []byte { return f.joined[f.ends[i]:f.ends[i+1]] }

package stream

// maxPooledBytes is the most that the buffers of an encoder or a decoder may take to be used again.
const maxPooledBytes = 256 << 10

// In RDB, a stream's entries lie in nodes, each an ID and a listpack. That begins with the counts of
// its live and deleted entries, a count of field names, those names, and 0. Each entry is
// then its flags, its ID as two differences from the node's, its fields and values after
// their count (or only the values), and how many elements all that took.
const (
	entryDeleted    = 1
	entrySameFields = 2

	entryHeadElements = 3
)

// entryElements is what ends an entry.
func entryElements(fields int64, sameFields bool) int64 {
	if sameFields {
		return entryHeadElements + fields
	}
	return entryHeadElements + 1 + 2*fields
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

// footprint is the memory that the names take.
func (f *fieldNames) footprint() int { return cap(f.joined) + 8*cap(f.ends) }

package format

import "encoding/binary"

// Shelf names where the members of loose leaves lie. A leaf gets a new shelf when it is loosened,
// and the leaves that it splits into share that.
type Shelf struct {
	// ID is the collection's.
	ID     uint64
	Number ShelfNumber
}

// ShelfNumber is a number that is never used twice, followed by two flags.
type ShelfNumber uint64

const (
	// ShelfUnfiltered says that members are seldom sought by name, so the tables' filters know only their shelf.
	ShelfUnfiltered ShelfNumber = 1 << iota
	// ShelfKeyless says that members are a list's, and are named by consecutive big-endian u64s.
	ShelfKeyless
	// ShelfFlagBits is how many flags there are.
	ShelfFlagBits = iota
)

// ShelfKeyBytes is the length of a member's key without its name.
const ShelfKeyBytes = 17

// AppendKey appends the key of a member's record.
func (s Shelf) AppendKey(dst, name []byte) []byte {
	dst = binary.BigEndian.AppendUint64(append(dst, TagMember), s.ID)
	return append(binary.BigEndian.AppendUint64(dst, uint64(s.Number)), name...)
}

// SplitMemberKey undoes Shelf.AppendKey.
func SplitMemberKey(key []byte) (s Shelf, name []byte) {
	return Shelf{binary.BigEndian.Uint64(key[1:]), ShelfNumber(binary.BigEndian.Uint64(key[9:]))}, key[ShelfKeyBytes:]
}

// Span covers the members from low up to, but without, high. An empty high is none.
func (s Shelf) Span(low, high []byte) Span {
	room := make([]byte, 0, 2*ShelfKeyBytes+len(low)+len(high))
	start := s.AppendKey(room, low)
	if len(high) == 0 {
		s.Number++
	}
	return Span{start[:len(start):len(start)], s.AppendKey(start[len(start):], high)}
}

// MemberSpan covers all members under a collection's id.
func MemberSpan(id uint64) Span {
	return Span{Shelf{ID: id}.AppendKey(nil, nil), Shelf{ID: id + 1}.AppendKey(nil, nil)}
}

// AppendMemberValue appends the value of a member's record: nothing for an empty value, and
// otherwise a byte that says whether it is the number of a page, followed by the value.
func AppendMemberValue(dst, value []byte, external bool) []byte {
	switch {
	case external:
		dst = append(dst, 1)
	case len(value) > 0:
		dst = append(dst, 0)
	}
	return append(dst, value...)
}

// SplitMemberValue undoes AppendMemberValue.
func SplitMemberValue(stored []byte) (value []byte, external bool) {
	if len(stored) == 0 {
		return nil, false
	}
	return stored[1:], stored[0] != 0
}

// FilterKey returns the part of a record's key by which the tables' filters know it.
func FilterKey(key []byte) []byte {
	if len(key) > ShelfKeyBytes && key[0] == TagMember && ShelfNumber(key[ShelfKeyBytes-1])&ShelfUnfiltered != 0 {
		return key[:ShelfKeyBytes]
	}
	return key
}

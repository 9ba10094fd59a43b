package format

import "math"

// Counts is the size of a database.
type Counts struct {
	Keys     int64
	Expiring int64 // How many of them have a deadline.
}

// Add adds a change, which may be negative.
func (c *Counts) Add(change Counts) {
	c.Keys += change.Keys
	c.Expiring += change.Expiring
}

// Type is the kind of value that a key holds. Package types gives the numbers
// their meaning; 0 stands for a key that does not exist.
type Type uint8

// A root's value is a header and a body:
//
//	type | flags | deadline u64, filed u64 (if timed) | id u64 (if paged) | body
//
// The body is a string's bytes, a chunked string's length, or the top nodes of a
// collection's trees, one after the other.
const (
	FlagTimed    = 1 << iota // It has a deadline or an expiry hint.
	FlagPaged                // It has an id, and may have pages.
	FlagChunked              // Its pages are the chunks of a string.
	FlagExternal             // Some tree value has had a page of its own.
	FlagLoose                // Some leaf has been loose, so it may have members.
)

// MaxRootHeaderBytes is the length of a root's header with all its fields.
const MaxRootHeaderBytes = 2 + 3*8

// RootHeader is what a root says of its Redis key, besides the value. The zero header stands for a key that does not
// exist.
type RootHeader struct {
	Type     Type
	Flags    byte  // Without FlagTimed and FlagPaged, which follow from the fields.
	Deadline int64 // Unix milliseconds, or 0.
	Filed    int64 // The time of the key's hint in the expiry index, or 0. Never after a deadline. See also PlainFiled.
	ID       uint64
}

// PlainFiled stands for a time in the hint of a key that has a value of this type, and neither pages nor
// a deadline. It is negative, so that such hints sort after all times and never come due.
func PlainFiled(kind Type) int64 { return math.MinInt64 + int64(kind) }

// BodyOffset is where the body begins in a root's value.
func BodyOffset(root []byte) int {
	return 2 + 16*int(root[1]&FlagTimed) + 4*int(root[1]&FlagPaged)
}

// DecodeRootHeader reads the header at the start of a root's value.
func DecodeRootHeader(root []byte) RootHeader {
	h := RootHeader{Type: Type(root[0]), Flags: root[1] &^ (FlagTimed | FlagPaged)}
	if root[1]&FlagTimed != 0 {
		h.Deadline, h.Filed = int64(le.Uint64(root[2:])), int64(le.Uint64(root[10:]))
	}
	h.ID = RootID(root)
	return h
}

// RootID returns the id under which a root's pages lie, or 0 if it has none.
func RootID(root []byte) uint64 {
	if root[1]&FlagPaged == 0 {
		return 0
	}
	return le.Uint64(root[BodyOffset(root)-8:])
}

// Encode writes the header to room, and returns the part that it took.
func (h RootHeader) Encode(room *[MaxRootHeaderBytes]byte) []byte {
	b := append(room[:0], byte(h.Type), h.Flags)
	if h.Filed != 0 {
		b[1] |= FlagTimed
		b = le.AppendUint64(le.AppendUint64(b, uint64(h.Deadline)), uint64(h.Filed))
	}
	if h.ID != 0 {
		b[1] |= FlagPaged
		b = le.AppendUint64(b, h.ID)
	}
	return b
}

// Counts is what the key adds to the size of its database.
func (h RootHeader) Counts() Counts {
	switch {
	case h.Type == 0:
		return Counts{}
	case h.Deadline == 0:
		return Counts{Keys: 1}
	}
	return Counts{Keys: 1, Expiring: 1}
}

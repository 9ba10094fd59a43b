package storage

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
	flagTimed    = 1 << iota
	flagPaged    // It has an id, and may have pages.
	flagChunked  // Its pages are the chunks of a string.
	flagExternal // Some tree value has had a page of its own.
)

const maxRootHeaderBytes = 2 + 3*8

type rootHeader struct {
	kind     Type
	flags    byte  // Without flagTimed and flagPaged, which follow from the fields.
	deadline int64 // Unix milliseconds, or 0.
	filed    int64 // The time of the key's hint in the expiry index, or 0. Never after a deadline.
	id       uint64
}

// bodyOffset is where the body begins in a root's value.
func bodyOffset(root []byte) int {
	return 2 + 16*int(root[1]&flagTimed) + 4*int(root[1]&flagPaged)
}

func decodeRootHeader(root []byte) rootHeader {
	h := rootHeader{kind: Type(root[0]), flags: root[1] &^ (flagTimed | flagPaged)}
	if root[1]&flagTimed != 0 {
		h.deadline, h.filed = int64(le.Uint64(root[2:])), int64(le.Uint64(root[10:]))
	}
	if root[1]&flagPaged != 0 {
		h.id = le.Uint64(root[bodyOffset(root)-8:])
	}
	return h
}

func (h rootHeader) encode(room *[maxRootHeaderBytes]byte) []byte {
	b := append(room[:0], byte(h.kind), h.flags)
	if h.filed != 0 {
		b[1] |= flagTimed
		b = le.AppendUint64(le.AppendUint64(b, uint64(h.deadline)), uint64(h.filed))
	}
	if h.id != 0 {
		b[1] |= flagPaged
		b = le.AppendUint64(b, h.id)
	}
	return b
}

func (h rootHeader) counts() Counts {
	switch {
	case h.kind == 0:
		return Counts{}
	case h.deadline == 0:
		return Counts{Keys: 1}
	}
	return Counts{Keys: 1, Expiring: 1}
}

// expired follows Redis: a key lives through the millisecond of its deadline.
func (tx *Tx) expired(h rootHeader) bool { return h.deadline != 0 && tx.ExpiryTime() > h.deadline }

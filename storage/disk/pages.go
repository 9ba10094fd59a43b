package disk

import (
	"cmp"
	"encoding/binary"

	"cairn/storage/fault"
)

var le = binary.LittleEndian

const (
	indexEntryBytes = 16 // offset u64, room u32, length u32
	spareBytes      = 1 << 10
)

// Pages keeps numbered pages in scratch files: one has the values, and the other an entry for
// each page number. The numbers should be dense. A method that fails panics with a fault.
type Pages struct {
	values, index *Temporary
	valueBytes    int64
	entries       uint64
}

// NewPages takes two empty files, which stay the caller's to close.
func NewPages(values, index *Temporary) *Pages { return &Pages{values: values, index: index} }

// entry gives no room for a page that has not been written.
func (a *Pages) entry(n uint64) (offset int64, room, length int) {
	var entry [indexEntryBytes]byte
	if n < a.entries {
		_, err := a.index.ReadAt(entry[:], int64(n*indexEntryBytes))
		fault.Must(err)
	}
	return int64(le.Uint64(entry[:])), int(le.Uint32(entry[8:])), int(le.Uint32(entry[12:]))
}

// Write stores a page, in the place of the one that had its number.
func (a *Pages) Write(n uint64, value []byte) {
	offset, room, _ := a.entry(n)
	if room == 0 || len(value) > room {
		offset, room = a.valueBytes, len(value)+spareBytes
		a.valueBytes += int64(room)
	}
	entry := le.AppendUint32(le.AppendUint32(le.AppendUint64(nil, uint64(offset)), uint32(room)), uint32(len(value)))
	_, valueErr := a.values.WriteAt(value, offset)
	_, entryErr := a.index.WriteAt(entry, int64(n*indexEntryBytes))
	fault.Must(cmp.Or(valueErr, entryErr))
	a.entries = max(a.entries, n+1)
}

// Read returns a copy of a page.
func (a *Pages) Read(n uint64) (page []byte, exists bool) {
	offset, room, length := a.entry(n)
	value := make([]byte, length)
	if length > 0 {
		_, err := a.values.ReadAt(value, offset)
		fault.Must(err)
	}
	return value, room > 0
}

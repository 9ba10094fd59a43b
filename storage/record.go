package storage

import (
	"slices"
	"unsafe"
)

// record is a cached key and value. The two follow this header in one
// pointer-free allocation, so the collector sees a single small object and a
// look-up touches one place.
//
// A record of the current generation is changed in place by whoever holds its
// Redis key's write lock. Older records never change, which is what lets
// checkpoints and views read them without locks.
type record struct {
	generation uint64 // 0 for a record that was read from Pebble.
	keyBytes   uint32
	valueBytes int32 // deletedValue for a key known not to exist.
	capacity   uint32
	// dirtyIndex is the record's place in its epoch's list, shifted left by one.
	// The low bit says that Pebble may hold a value for the key.
	dirtyIndex uint32
}

const (
	deletedValue      = -1
	recordHeaderBytes = int(unsafe.Sizeof(record{}))
	// slotOverheadBytes is a record's share of a hash table between its growths.
	slotOverheadBytes = 32
)

// newRecord leaves room for the value to grow by at least spare bytes.
func newRecord(key, value []byte, exists bool, spare int) *record {
	// A multiple of eight makes the allocator align the header.
	memory := slices.Grow([]byte(nil), (recordHeaderBytes+len(key)+len(value)+spare+8)&^7)
	r := (*record)(unsafe.Pointer(unsafe.SliceData(memory)))
	r.keyBytes = uint32(len(key))
	// One byte stays unused, so that no slice points past the allocation.
	r.capacity = uint32(cap(memory) - recordHeaderBytes - len(key) - 1)
	copy(r.key(), key)
	copy(r.room(), value)
	r.setLength(len(value), exists)
	return r
}

func (r *record) key() []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(r), recordHeaderBytes)), r.keyBytes)
}

func (r *record) room() []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(r), recordHeaderBytes+int(r.keyBytes))), r.capacity)
}

func (r *record) exists() bool { return r.valueBytes != deletedValue }

func (r *record) value() []byte {
	if !r.exists() {
		return nil
	}
	return r.room()[:r.valueBytes:r.valueBytes]
}

func (r *record) setLength(valueBytes int, exists bool) {
	r.valueBytes = deletedValue
	if exists {
		r.valueBytes = int32(valueBytes)
	}
}

func (r *record) listIndex() int { return int(r.dirtyIndex >> 1) }

// shadowsTables reports whether deleting the record takes a tombstone in Pebble.
func (r *record) shadowsTables() bool { return r.dirtyIndex&1 != 0 }

func (r *record) setDirty(listIndex int, shadowsTables bool) {
	r.dirtyIndex = uint32(listIndex) << 1
	if shadowsTables {
		r.dirtyIndex |= 1
	}
}

func (r *record) footprint() int64 {
	return int64(recordHeaderBytes+slotOverheadBytes) + int64(r.keyBytes) + int64(r.capacity)
}

package cache

import (
	"slices"
	"unsafe"
)

// Record is a cached key and value. The two follow this header in one
// pointer-free allocation, so the collector sees a single small object and a
// look-up touches one place.
//
// A record of the current generation is changed in place by whoever holds its
// Redis key's write lock. Older records never change, which is what lets
// checkpoints and views read them without locks.
type Record struct {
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
	recordHeaderBytes = int(unsafe.Sizeof(Record{}))
	// slotOverheadBytes is a record's share of a hash table between its growths.
	slotOverheadBytes = 32
	// largeValueBytes is the size above which the copies that a checkpoint makes of a record count.
	largeValueBytes = 64 << 10
)

// NewRecord copies a key and its value. A record that does not exist stands for a key that is missing or deleted.
func NewRecord(key, value []byte, exists bool) *Record { return newRoomyRecord(key, value, exists, 0) }

// newRoomyRecord leaves room for the value to grow by at least spare bytes.
func newRoomyRecord(key, value []byte, exists bool, spare int) *Record {
	return recordIn(slices.Grow([]byte(nil), recordBytes(len(key)+len(value)+spare)), key, value, exists)
}

// recordBytes is the memory for a record with so much content. A multiple of eight aligns the header.
func recordBytes(contentBytes int) int { return (recordHeaderBytes + contentBytes + 8) &^ 7 }

// recordIn makes a record of all the capacity of memory, which must be zeros.
func recordIn(memory, key, value []byte, exists bool) *Record {
	r := (*Record)(unsafe.Pointer(unsafe.SliceData(memory)))
	r.keyBytes = uint32(len(key))
	// One byte stays unused, so that no slice points past the allocation.
	r.capacity = uint32(cap(memory) - recordHeaderBytes - len(key) - 1)
	copy(r.Key(), key)
	copy(r.room(), value)
	r.setLength(len(value), exists)
	return r
}

// Key returns the record's key, which must not be changed.
func (r *Record) Key() []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(r), recordHeaderBytes)), r.keyBytes)
}

func (r *Record) room() []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(r), recordHeaderBytes+int(r.keyBytes))), r.capacity)
}

// Exists is false for a key that is known to be missing or deleted.
func (r *Record) Exists() bool { return r.valueBytes != deletedValue }

// Value returns the record's value, which must not be changed, or nil if it does not exist.
func (r *Record) Value() []byte {
	if !r.Exists() {
		return nil
	}
	return r.room()[:r.valueBytes:r.valueBytes]
}

func (r *Record) setLength(valueBytes int, exists bool) {
	r.valueBytes = deletedValue
	if exists {
		r.valueBytes = int32(valueBytes)
	}
}

func (r *Record) listIndex() int { return int(r.dirtyIndex >> 1) }

// ShadowsTables reports whether deleting the record takes a tombstone in Pebble.
func (r *Record) ShadowsTables() bool { return r.dirtyIndex&1 != 0 }

func (r *Record) setDirty(listIndex int, shadowsTables bool) {
	r.dirtyIndex = uint32(listIndex) << 1
	if shadowsTables {
		r.dirtyIndex |= 1
	}
}

func (r *Record) footprint() int64 {
	return int64(recordHeaderBytes+slotOverheadBytes) + int64(r.keyBytes) + int64(r.capacity)
}

// StoredBytes is the size of the key and the value.
func (r *Record) StoredBytes() int { return len(r.Key()) + len(r.Value()) }

// largeBytes is 0 for a record that is not large.
func (r *Record) largeBytes() int64 {
	if r.capacity <= largeValueBytes {
		return 0
	}
	return int64(r.capacity)
}

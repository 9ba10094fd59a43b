// Package hll keeps a HyperLogLog in a string, in Redis's format, to estimate how many different elements it has seen.
package hll

import (
	"encoding/binary"

	"cairn/storage"
	"cairn/types"
	"cairn/types/str"
)

const (
	errNotHLL     types.Error = "WRONGTYPE Key is not a valid HyperLogLog string value."
	errCorruptHLL types.Error = "INVALIDOBJ Corrupted HLL object detected"
)

// HLL is a string key that holds a HyperLogLog. It may be missing, and then reads as empty.
type HLL struct{ s str.String }

// Open checks a key's header. Damage after that shows when the registers are read.
func Open(tx *storage.Tx, name []byte) (HLL, error) {
	s, err := str.Open(tx, name)
	if h := (HLL{s}); err != nil || !s.Key.Exists() || h.value().hasValidHeader() {
		return h, err
	}
	return HLL{}, errNotHLL
}

// value is valid until the key is written. Of an overlong string it is only
// enough to show that.
func (h HLL) value() hllValue {
	if !h.s.Key.Exists() {
		return emptyHLL
	}
	return h.s.Slice(0, min(h.s.Len(), hllMaxBytes+1))
}

// Add counts elements, and reports whether that changed or created the key. A
// sparse value turns dense rather than grow beyond sparseMaxBytes.
func (h HLL) Add(elements [][]byte, sparseMaxBytes int) (changed bool, err error) {
	changed = !h.s.Key.Exists()
	if changed {
		str.Replace(h.s.Key, emptyHLL)
	}
	var room hllEditRoom
	for _, element := range elements {
		register, rank := hllPlace(element)
		edit, err := h.value().raise(&room, register, rank, sparseMaxBytes)
		if err != nil {
			return false, err
		}
		if edit.remove > 0 {
			h.s.Splice(edit.at, edit.remove, edit.insert)
			changed = true
		}
	}
	if changed {
		h.s.WriteAt(hllStaleAt, []byte{h.s.ByteAt(hllStaleAt) | hllStale})
	}
	return changed, nil
}

// Count estimates how many different elements were added. It keeps the estimate
// in the value, and writes nothing while that is still good.
func (h HLL) Count() (int64, error) {
	value := h.value()
	if value[hllStaleAt]&hllStale == 0 {
		return int64(binary.LittleEndian.Uint64(value[hllCacheAt:])), nil
	}
	count, err := value.estimate()
	if err == nil {
		var cache [8]byte
		binary.LittleEndian.PutUint64(cache[:], uint64(count))
		h.s.WriteAt(hllCacheAt, cache[:])
	}
	return count, err
}

// Union gathers the highest rank of each register from several HyperLogLogs.
type Union struct {
	ranks hllRanks
	dense bool // Whether one of them was.
}

// Add takes in a key's HyperLogLog, and lets go of the key.
func (u *Union) Add(tx *storage.Tx, name []byte) error {
	h, err := Open(tx, name)
	if err != nil {
		return err
	}
	defer h.s.Key.Release()
	value := h.value()
	u.dense = u.dense || value.isDense()
	return value.mergeInto(&u.ranks)
}

// Count estimates the size of the union.
func (u *Union) Count() int64 {
	var histogram hllHistogram
	for _, rank := range &u.ranks {
		histogram[rank]++
	}
	return histogram.estimate()
}

// Store writes the union to a key that was added to it.
func (u *Union) Store(key storage.Key, sparseMaxBytes int) error {
	value := append(hllValue(nil), HLL{str.Of(key)}.value()...)
	if u.dense {
		value = value.denseWith(&u.ranks)
	}
	// The bytes of a sparse value depend on its history, so this goes register by register.
	for register := 0; register < hllRegisters && !u.dense; register++ {
		if rank := u.ranks[register]; rank > 0 {
			if err := value.update(register, rank, sparseMaxBytes); err != nil {
				return err
			}
		}
	}
	value[hllStaleAt] |= hllStale
	str.Replace(key, value)
	return nil
}

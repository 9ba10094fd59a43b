// Package str is the string type: bytes of any length, which may also spell a number.
package str

import (
	"bytes"
	"fmt"

	"github.com/zeebo/xxh3"

	"cairn/storage"
	"cairn/types"
)

// ErrTooLong is for a write that would take a string past the limit.
const ErrTooLong types.Error = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"

// DigestBytes is the length of what String.Digest returns.
const DigestBytes = 16

// String is a string key, which may be missing and then reads as empty.
type String struct {
	storage.Bytes
	Key storage.Key
}

// Open fails with ErrWrongType for a key of another type.
func Open(tx *storage.Tx, name []byte) (String, error) {
	key, err := types.Open(tx, name, Type)
	return Of(key), err
}

// Of views a key as a string.
func Of(key storage.Key) String { return String{key.Bytes(), key} }

// Set makes key a string, whatever it held, with a new deadline or 0 for
// none. A deadline that has come leaves no key.
func Set(key storage.Key, value []byte, deadline int64) {
	switch {
	case deadline == 0:
		key.SetBytes(Type, value, 0)
	case types.HasCome(key, deadline):
		key.Delete()
	default:
		key.SetBytes(Type, value, deadline)
		key.Raise("expire")
	}
}

// Replace makes key a string, whatever it held, and keeps its deadline.
func Replace(key storage.Key, value []byte) { key.SetBytes(Type, value, key.Deadline()) }

// SetRange writes data at an offset, creating the key and padding it with zeros
// as needed. It fails if the data would end past limit.
func (s String) SetRange(offset int64, data []byte, limit int64) error {
	if offset > limit-int64(len(data)) {
		return ErrTooLong
	}
	types.Ensure(s.Key, Type)
	s.WriteAt(int(offset), data)
	return nil
}

// Range turns GETRANGE's inclusive indexes into offsets. Unlike a list's, an end
// before the string's start stands for its first byte.
func (s String) Range(start, end int64) (from, to int) {
	if end < start && start < 0 {
		return 0, 0
	}
	length := int64(s.Len())
	if start < 0 {
		start = max(0, start+length)
	}
	if end < 0 {
		end = max(0, end+length)
	}
	end = min(end, length-1)
	if start > end {
		return 0, 0
	}
	return int(start), int(end) + 1
}

// Equal reports whether the string is value.
func (s String) Equal(value []byte) bool {
	if s.Len() != len(value) {
		return false
	}
	for piece := range s.Pieces(0, len(value)) {
		if !bytes.HasPrefix(value, piece) {
			return false
		}
		value = value[len(piece):]
	}
	return true
}

// Digest is the string's 64-bit XXH3 hash, in hexadecimal.
func (s String) Digest() []byte {
	var hasher xxh3.Hasher
	for piece := range s.Pieces(0, s.Len()) {
		_, _ = hasher.Write(piece) // It cannot fail.
	}
	return fmt.Appendf(nil, "%0*x", DigestBytes, hasher.Sum64())
}

// ByteAt returns one byte, or 0 past the string's end.
func (s String) ByteAt(at int) byte {
	if at >= s.Len() {
		return 0
	}
	return s.Piece(at, at+1)[0]
}

// ReadAt fills dst from an offset on, with zeros past the string's end.
func (s String) ReadAt(dst []byte, at int) {
	for piece := range s.Pieces(at, min(at+len(dst), s.Len())) {
		dst = dst[copy(dst, piece):]
	}
	clear(dst)
}

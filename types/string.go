package types

import (
	"bytes"
	"fmt"

	"github.com/zeebo/xxh3"

	"cairn/storage"
)

// ErrStringTooLong is for a write that would take a string past the limit.
const ErrStringTooLong Error = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"

// DigestBytes is the length of what String.Digest returns.
const DigestBytes = 16

func init() {
	kinds[TypeString] = kind{name: "string", check: func(storage.Key) error { return nil }}
}

// String is a string key, which may be missing and then reads as empty.
type String struct {
	storage.Bytes
	Key storage.Key
}

// OpenString fails with ErrWrongType for a key of another type.
func OpenString(tx *storage.Tx, name []byte) (String, error) {
	key, err := open(tx, name, TypeString)
	return String{key.Bytes(), key}, err
}

// SetString makes key a string, whatever it held, with a new deadline or 0 for
// none. A deadline that has come leaves no key.
func SetString(key storage.Key, value []byte, deadline int64) {
	switch {
	case deadline == 0:
		key.SetBytes(TypeString, value, 0)
	case hasCome(key, deadline):
		key.Delete()
	default:
		key.SetBytes(TypeString, value, deadline)
		key.Raise("expire")
	}
}

// ReplaceString makes key a string, whatever it held, and keeps its deadline.
func ReplaceString(key storage.Key, value []byte) { key.SetBytes(TypeString, value, key.Deadline()) }

// SetRange writes data at an offset, creating the key and padding it with zeros
// as needed. It fails if the data would end past limit.
func (s String) SetRange(offset int64, data []byte, limit int64) error {
	if offset > limit-int64(len(data)) {
		return ErrStringTooLong
	}
	ensure(s.Key, TypeString)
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
	if end = min(end, length-1); start > end {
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

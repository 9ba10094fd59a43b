// Package types says what it takes to be a type of value: the Kind that declares it, and the rules
// for opening and expiring a key, which are the same for all.
//
// Each type is a package below this one, and package kinds lists them. They work on a storage
// transaction, and know nothing of sockets or RESP.
package types

import "cairn/storage"

// Error is a client's mistake. Its text is Redis's, and begins with the error code.
type Error string

// Error is the text that the client gets.
func (e Error) Error() string { return string(e) }

// Errors that several types share.
const (
	ErrWrongType  Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrNoSuchKey  Error = "ERR no such key"
	ErrNotInteger Error = "ERR value is not an integer or out of range"
	ErrNotFloat   Error = "ERR value is not a valid float"
	ErrOverflow   Error = "ERR increment or decrement would overflow"
)

// Open returns a key that is missing or has the given type.
func Open(tx *storage.Tx, name []byte, want storage.Type) (storage.Key, error) {
	key := tx.Key(name)
	if key.Exists() && key.Type() != want {
		return key, ErrWrongType
	}
	return key, nil
}

// Ensure creates a key that is missing, before its first element is written.
func Ensure(key storage.Key, t storage.Type) {
	if !key.Exists() {
		key.Create(t)
	}
}

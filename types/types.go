// Package types says what each Redis type means, on a storage transaction. It
// knows nothing of sockets or RESP.
package types

import (
	"bytes"
	"fmt"

	"cairn/storage"
)

// The types of value. Their numbers are stored.
const (
	TypeString storage.Type = iota + 1
	TypeList
	TypeSet
	TypeSortedSet
	TypeHash
	TypeStream
	TypeBloom
)

// Error is a client's mistake. Its text is Redis's, and begins with the error code.
type Error string

func (e Error) Error() string { return string(e) }

// Errors that several types share.
const (
	ErrWrongType  Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrNoSuchKey  Error = "ERR no such key"
	ErrNotInteger Error = "ERR value is not an integer or out of range"
	ErrNotFloat   Error = "ERR value is not a valid float"
	ErrOverflow   Error = "ERR increment or decrement would overflow"
)

// kind is what must be known of a type without a command for it.
type kind struct {
	name string // As TYPE gives it.
	// check verifies a value's own invariants, for `cairn check`.
	check func(storage.Key) error
	// sweep, if set, deletes expired parts of a value, and returns when the next is due, or 0.
	sweep func(storage.Key) (next int64)
}

// kinds is filled in by each type's file.
var kinds = map[storage.Type]kind{0: {name: "none"}}

// Name returns a type's name as TYPE gives it.
func Name(t storage.Type) string { return kinds[t].name }

// Check verifies the invariants of a key's type.
func Check(key storage.Key) error {
	check := kinds[key.Type()].check
	if check == nil {
		return fmt.Errorf("unknown type %d", key.Type())
	}
	return check(key)
}

// Sweep deals with a key whose expiry hint has come due.
func Sweep(tx *storage.Tx, name []byte) {
	key := tx.Key(name) // This deletes it if it has expired.
	var next int64
	if sweep := kinds[key.Type()].sweep; sweep != nil {
		next = sweep(key)
	}
	key.Refile(next)
}

// open returns a key that is missing or has the given type.
func open(tx *storage.Tx, name []byte, want storage.Type) (storage.Key, error) {
	key := tx.Key(name)
	if key.Exists() && key.Type() != want {
		return key, ErrWrongType
	}
	return key, nil
}

// ensure creates a key that is missing, before its first element is written.
func ensure(key storage.Key, t storage.Type) {
	if !key.Exists() {
		key.Create(t)
	}
}

// deleteIfEmpty follows a removal from a collection whose elements are in tree 0.
func deleteIfEmpty(key storage.Key) {
	if key.Tree(0).Len() == 0 {
		key.Delete()
	}
}

// scanTable visits about count entries of a table whose keys begin with prefix, from
// the place from on. It returns the place to go on from, and false if there is none.
// As in Redis, a small table comes whole.
func scanTable(table storage.Tree, prefix, from []byte, count int, visit func(storage.Entry)) (next []byte, more bool) {
	if table.Small() {
		for entry := range table.Ascend(0) {
			visit(entry)
		}
		return nil, false
	}
	if bytes.Compare(from, prefix) < 0 {
		from = prefix
	}
	var cursor storage.Cursor
	page := storage.ScanPage{Left: count}
	for cursor.Seek(table, from); cursor.Valid() && bytes.HasPrefix(cursor.Key(), prefix) && page.Takes(cursor.Key()); cursor.Next() {
		visit(cursor.Entry())
	}
	return page.Next()
}

package types

import (
	"cairn/storage"
	"cairn/types/event"
)

// Kind declares a type of value. It is all that the rest of the program needs in order to name,
// check, expire, announce, save, load and repair such values. A part is required unless it says otherwise.
type Kind struct {
	// Type is the number that is stored with each value. It never changes, and is not 0.
	Type storage.Type
	// Name is what TYPE replies.
	Name string
	// Encoding is what OBJECT ENCODING replies: the form that Redis would give the value if it loaded it now.
	// It reads no more elements than the settings allow in a compact form. Name is the key's.
	Encoding func(key storage.Key, name []byte, settings Settings) string

	// Class is the letter in notify-keyspace-events for the type's own events, or NoClass.
	Class byte
	// Events, if set, has those of the type's own events that are not ordinary writes, by their names.
	Events map[string]event.Kind

	// Sweep, if set, deletes expired parts of a value, and returns when the next is due, or 0.
	Sweep func(storage.Key) (next int64)
	// HasExpired, if set, reports whether all parts of a value have expired, though they are not yet swept.
	HasExpired func(storage.Key) bool

	// Check verifies a value's invariants.
	Check func(storage.Key) error
	// Rebuild makes a key that does not exist a sound value, from a remnant that is not whole. It says
	// what that value lacks, or "" if nothing. If too little is left, the key still does not exist.
	Rebuild func(to storage.Key, from *storage.Remnant) (lack string)

	// RDB writes and reads a value in Redis's format.
	RDB RDB
}

// NoClass is the Class of a type whose own events are never announced.
const NoClass = '-'

// Settings returns the value of a numeric setting, by its name.
type Settings func(name string) int64

// FixedEncoding is the Encoding of a type that has only one.
func FixedEncoding(encoding string) func(storage.Key, []byte, Settings) string {
	return func(storage.Key, []byte, Settings) string { return encoding }
}

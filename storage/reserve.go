package storage

import (
	"cairn/storage/fault"
	"cairn/storage/format"
)

// A store is reserved while a tool fills it from another server's stream of writes. That stream may
// lag, and yet extend or change a key whose deadline has passed here. So nobody else may write,
// not even to delete what has expired. The store is reserved for as long as it has one global.

const reservationName = "reservation"

// What a store remembers of that global, so that no write has to read it.
const (
	reservationUnknown = iota
	reservationAbsent
	reservationPresent
)

// Reservation returns what Reserve was last given, or nil if the store is not reserved.
func (tx *Tx) Reservation() []byte { return tx.Global(reservationName) }

// Reserve reserves the store with a note, or with nil ends that. It locks the store.
func (tx *Tx) Reserve(note []byte) {
	tx.LockStore()
	tx.store.stopAnyEcho(errReserved)
	if note == nil {
		tx.DeleteGlobal(reservationName)
	} else {
		tx.SetGlobal(reservationName, note)
	}
	tx.store.role.reservation.Store(reservationUnknown)
}

// IsReserved is for a write transaction that does not call Reserve. If it is true, the transaction must open no key.
func (tx *Tx) IsReserved() bool {
	role := &tx.store.role
	if known := role.reservation.Load(); known != reservationUnknown {
		return known == reservationPresent
	}
	following, found := role.following.Load(), int32(reservationAbsent)
	// If damage has cost the global, the rest of the data stays writable.
	err := fault.Catch(func() error {
		if tx.Reservation() != nil {
			found = reservationPresent
		}
		return nil
	})
	if err == nil && !following { // A follower's log may change it at any time.
		role.reservation.Store(found)
	}
	return found == reservationPresent
}

// DeleteGlobals deletes up to limit globals whose names begin with prefix, and reports whether
// more may be left. It must come before the transaction writes any such global.
func (tx *Tx) DeleteGlobals(prefix string, limit int) (more bool) {
	tx.LockStore()
	var names []string
	fault.Must(tx.store.walkLive(format.PrefixSpan(append([]byte{format.TagGlobal}, prefix...)), nil, limit, func(key, _ []byte) bool {
		names = append(names, string(key[1:]))
		return len(names) < limit
	}))
	for _, name := range names {
		tx.DeleteGlobal(name)
	}
	return len(names) == limit
}

// SlotStart is the place from which Scan goes through a slot of a cluster's store.
func SlotStart(slot int) []byte {
	return format.AppendSlot(nil, 0, slot)[len(format.AppendNamespace(nil, format.TagRoot, 0)):]
}

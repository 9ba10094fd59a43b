package storage

import (
	"cairn/storage/cache"
	"cairn/storage/fault"
	"cairn/storage/format"
)

// Globals are named records outside every database, which no flush touches.
// Only a transaction that locks the whole store writes one, so any may read them.

func (tx *Tx) globalKey(name string) []byte {
	fault.Must(tx.store.dir.RefuseStandIn())
	tx.keyRoom = append(append(tx.keyRoom[:0], format.TagGlobal), name...)
	return tx.keyRoom
}

// Global returns a global's value, or nil if there is none. The value is valid
// until the transaction writes that global, or ends.
func (tx *Tx) Global(name string) []byte {
	value, _ := tx.read(tx.globalKey(name))
	return value
}

// SetGlobal stores a global. Neither its name nor its value may be empty. It locks the store.
func (tx *Tx) SetGlobal(name string, value []byte) {
	tx.LockStore()
	tx.changes++
	tx.put(tx.overlay.open(tx.globalKey(name)), nil, value)
}

// DeleteGlobal removes a global. It locks the store.
func (tx *Tx) DeleteGlobal(name string) {
	tx.LockStore()
	tx.changes++
	tx.delete(tx.overlay.open(tx.globalKey(name)))
}

// GlobalNames lists, in order, the names that begin with prefix.
func (tx *Tx) GlobalNames(prefix string) (names []string) {
	const expected = 64
	fault.Must(tx.store.dir.RefuseStandIn())
	var own []*cache.Record
	for _, e := range tx.overlay.entries {
		if e.written && e.key[0] == format.TagGlobal {
			own = append(own, cache.NewRecord(e.key, nil, e.exists))
		}
	}
	cache.Sort(own)
	fault.Must(tx.store.walkLive(format.PrefixSpan(append([]byte{format.TagGlobal}, prefix...)), own, expected, func(key, _ []byte) bool {
		names = append(names, string(key[1:]))
		return true
	}))
	return names
}

func checkGlobal(key, value []byte) error {
	if len(key) == 1 || len(value) == 0 {
		return fault.Corruptf("a global has no name or no value")
	}
	return nil
}

// Globals visits, in order, the globals whose names begin with prefix, until visit
// fails. The value is valid only during the call.
func (s *Snapshot) Globals(prefix string, visit func(name string, value []byte) error) error {
	return s.walk(format.PrefixSpan(append([]byte{format.TagGlobal}, prefix...)), func(key, value []byte) error {
		return visit(string(key[1:]), value)
	})
}

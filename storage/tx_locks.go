package storage

import "cairn/storage/cache"

// Access says what a transaction may do, and so how it locks.
type Access uint8

const (
	// Read shares its keys with other readers. Whatever it writes is dropped.
	Read Access = iota
	// Write holds its keys alone.
	Write
)

const (
	// maxKeyLocks is the most keys locked one by one. Past it a transaction locks the store.
	maxKeyLocks = 4096
	// maxRelocks is how often a transaction runs again with one more key before
	// it locks the store.
	maxRelocks = 3
)

// relock is the panic that restarts a transaction whose locks did not suffice.
type relock struct{}

func (tx *Tx) planLocks(keys [][]byte) {
	tx.held.Clear()
	if len(keys) > maxKeyLocks {
		tx.held.Exclusive = true
		return
	}
	for _, key := range keys {
		tx.held.Plan(cache.Hash(key))
	}
}

// lock takes the planned locks, and observes the writes that were made under them.
func (tx *Tx) lock() {
	tx.keyless = false
	tx.Observe(tx.held.Lock(&tx.store.locks, tx.access == Write))
	if tx.held.Exclusive {
		tx.Observe(tx.store.LastChange())
	}
}

// unlock releases the locks. Wrote is the position of what the transaction wrote, or 0.
func (tx *Tx) unlock(wrote Position) {
	if tx.keyless && !tx.held.Exclusive {
		tx.Observe(tx.store.LastChange())
	}
	tx.held.Unlock(&tx.store.locks, wrote)
}

// requireKey locks a key that was not declared. Waiting for it out of order could
// deadlock, so a key that is taken restarts the transaction.
func (tx *Tx) requireKey(name []byte) {
	held := &tx.held
	if held.Exclusive {
		return
	}
	hash := cache.Hash(name)
	if held.Has(hash) {
		return
	}
	if held.Len() >= maxKeyLocks || tx.keyless {
		tx.LockStore()
	}
	lastWrite, locked := held.TryAdd(&tx.store.locks, hash)
	if !locked {
		panic(relock{})
	}
	tx.Observe(lastWrite)
}

// LockStore makes the transaction the only one. Unless it is already, it is
// dropped and run again.
func (tx *Tx) LockStore() {
	if !tx.held.Exclusive {
		tx.wantsStore = true
		panic(relock{})
	}
}

// requireKeyless comes before a read of the key space as a whole. Alone in its
// transaction such a read needs no lock; beside anything else it needs them all.
func (tx *Tx) requireKeyless() {
	if tx.held.Len() > 0 || tx.access == Write || tx.keyless {
		tx.LockStore()
	}
	tx.keyless = true
}

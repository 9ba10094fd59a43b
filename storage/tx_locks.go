package storage

import "slices"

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

// heldLocks is what a transaction has locked.
type heldLocks struct {
	hashes    []uint64 // Sorted. On a restart, those to take.
	locks     []*keyLock
	exclusive bool // The whole store is locked, and no key is.
	keyless   bool // The transaction read something that no key lock protects.
}

func (tx *Tx) planLocks(keys [][]byte) {
	tx.held.hashes, tx.held.exclusive = tx.held.hashes[:0], len(keys) > maxKeyLocks
	if tx.held.exclusive {
		return
	}
	for _, key := range keys {
		tx.held.hashes = append(tx.held.hashes, hashKey(key))
	}
}

// lock takes the planned locks in order, so that transactions cannot deadlock.
func (tx *Tx) lock() {
	s, held := tx.store, &tx.held
	held.keyless = false
	if held.exclusive {
		s.gate.Lock()
		held.hashes = held.hashes[:0]
		tx.Observe(s.LastChange())
		return
	}
	s.gate.RLock()
	tx.Observe(s.lastExclusive)
	if len(held.hashes) > 1 {
		slices.Sort(held.hashes)
		held.hashes = slices.Compact(held.hashes)
	}
	for _, hash := range held.hashes {
		stripe := s.locks.stripe(hash)
		held.locks = append(held.locks, stripe.lock(hash, tx.access == Write))
		tx.Observe(Position(stripe.lastWrite.Load()))
	}
}

// unlock takes the position of what the transaction wrote, or 0.
func (tx *Tx) unlock(wrote Position) {
	s, held := tx.store, &tx.held
	if held.exclusive {
		s.lastExclusive = max(s.lastExclusive, wrote)
		s.gate.Unlock()
		return
	}
	if held.keyless {
		tx.Observe(s.LastChange())
	}
	for _, l := range held.locks {
		s.locks.stripe(l.hash).unlock(l, tx.access == Write, wrote)
	}
	held.locks = held.locks[:0]
	s.gate.RUnlock()
}

// requireKey locks a key that was not declared. Waiting for it out of order could
// deadlock, so a key that is taken restarts the transaction.
func (tx *Tx) requireKey(name []byte) {
	held := &tx.held
	if held.exclusive {
		return
	}
	hash := hashKey(name)
	at, found := slices.BinarySearch(held.hashes, hash)
	if found {
		return
	}
	if len(held.hashes) >= maxKeyLocks || held.keyless {
		tx.LockStore()
	}
	held.hashes = slices.Insert(held.hashes, at, hash)
	stripe := tx.store.locks.stripe(hash)
	l := stripe.tryLock(hash, tx.access == Write)
	if l == nil {
		panic(relock{})
	}
	held.locks = append(held.locks, l)
	tx.Observe(Position(stripe.lastWrite.Load()))
}

// LockStore makes the transaction the only one. Unless it is already, it is
// dropped and run again.
func (tx *Tx) LockStore() {
	if !tx.held.exclusive {
		tx.wantsStore = true
		panic(relock{})
	}
}

// requireKeyless comes before a read of the key space as a whole. Alone in its
// transaction such a read needs no lock; beside anything else it needs them all.
func (tx *Tx) requireKeyless() {
	if len(tx.held.locks) > 0 || tx.access == Write || tx.held.keyless {
		tx.LockStore()
	}
	tx.held.keyless = true
}

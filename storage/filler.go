package storage

import "cairn/storage/cache"

// Filler writes many keys, each once, as an import does. In a store that Build is
// filling it raises no events, keeps no clean records in the cache, and seldom has to
// look whether a key exists. Nothing else may write to such a store meanwhile.
type Filler struct {
	tx *Tx
	// opened is a Bloom filter of every key that may exist, with four bits of one word for
	// each. It is nil if that cannot be known. When it is crowded it only saves less.
	opened []uint64
}

// NewFiller returns a filler for one goroutine.
func (s *Store) NewFiller() *Filler {
	f := &Filler{tx: s.NewTx()}
	s.mu.Lock()
	defer s.mu.Unlock()
	f.tx.silent = s.wal == nil
	if !f.tx.silent {
		return f
	}
	for _, namespace := range s.catalog.Namespaces {
		if s.catalog.Counts(namespace).Keys > 0 {
			return f
		}
	}
	f.opened = make([]uint64, s.limits().sortBytes/8)
	return f
}

// Run calls body, exactly once, in a transaction that has the store to itself.
func (f *Filler) Run(body func(*Tx) error) error {
	tx, s := f.tx, f.tx.store
	if err := s.admitWrite(); err != nil {
		return err
	}
	tx.dropCleanRecords()
	tx.access, tx.held.Exclusive = Write, true
	_, err := tx.attempt(func() error { return body(tx) })
	return err
}

// dropCleanRecords empties the cache, as far as it can, once after each checkpoint of a filler.
func (tx *Tx) dropCleanRecords() {
	c := tx.store.cache
	if clean := c.CleanGeneration(); tx.silent && clean != tx.droppedGeneration {
		tx.droppedGeneration = clean
		c.SetLimit(0)
		c.Shrink()
		c.SetLimit(tx.store.limits().cacheBytes)
	}
}

// Key opens a key of any database. Run's body must open keys in no other way.
func (f *Filler) Key(db int, name []byte) Key {
	if tx := f.tx; len(f.opened) > 0 {
		tx.keyRoom = tx.store.appendRootKey(tx.keyRoom[:0], tx.namespace(db), name)
		hash := cache.Hash(tx.keyRoom)
		word := &f.opened[hash>>32*uint64(len(f.opened))>>32]
		bits := uint64(1)<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
		if *word&bits != bits {
			*word |= bits
			root := tx.overlay.add(hash, tx.keyRoom)
			root.db = db
			root.assume(nil, false)
			return Key{tx, root}
		}
	}
	return f.tx.KeyIn(db, name)
}

package storage

// fetch reads a record from the transaction's snapshot, or else through the cache.
func (tx *Tx) fetch(hash uint64, key []byte) *record {
	if tx.large.aside != nil && isPrivatePage(key) {
		return tx.large.aside.read(key)
	}
	if tx.snapshot == nil {
		return tx.fetchLive(hash, key)
	}
	r, err := tx.snapshot.reader.get(key)
	must(err)
	return r
}

// fetchLive reads a record through the cache. The caller must hold the lock that
// keeps the record from changing, or a stale value could be cached.
// A writer is about to create what is missing, so that is not worth caching.
func (tx *Tx) fetchLive(hash uint64, key []byte) *record {
	s := tx.store
	if r := s.cache.get(hash, key); r != nil {
		return r
	}
	r, err := s.tables.getFor(tx, key)
	must(err)
	if (r.exists() || tx.access == Read) && s.cache.welcomes(hash, key) {
		s.cache.fill(hash, r)
	}
	return r
}

// lend is like read, but the value is valid only while use runs. So one that
// is not to be cached is never copied. Wanted is as for tables.lend.
func (tx *Tx) lend(key []byte, wanted int, use func(value []byte)) {
	s, hash := tx.store, hashKey(key)
	if tx.snapshot != nil || tx.large.aside != nil || tx.overlay.find(hash, key) != nil {
		value, _ := tx.read(key)
		use(value)
		return
	}
	tx.step()
	if r := s.cache.get(hash, key); r != nil {
		use(r.value())
		return
	}
	must(s.tables.lend(tx, key, wanted, func(value []byte, exists bool) {
		if s.cache.welcomes(hash, key) {
			s.cache.fill(hash, newRecord(key, value, exists, 0))
		}
		use(value)
	}))
}

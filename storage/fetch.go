package storage

import (
	"cairn/storage/cache"
	"cairn/storage/fault"
	"cairn/storage/format"
)

// fetch reads a record from the transaction's snapshot, or else through the cache.
func (tx *Tx) fetch(hash uint64, key []byte) *cache.Record {
	if tx.large.aside != nil && isPrivatePage(key) {
		value, exists := tx.large.aside.Read(format.SplitPageKey(key).Number - firstPrivateID)
		return cache.NewRecord(key, value, exists)
	}
	if tx.snapshot == nil {
		return tx.fetchLive(hash, key)
	}
	r, err := tx.snapshot.reader.Get(key)
	fault.Must(err)
	return r
}

// fetchLive reads a record through the cache. The caller must hold the lock that
// keeps the record from changing, or a stale value could be cached.
// A writer is about to create what is missing, so that is not worth caching.
func (tx *Tx) fetchLive(hash uint64, key []byte) *cache.Record {
	s := tx.store
	if r := s.cache.Get(hash, key); r != nil {
		return r
	}
	r, err := s.tables.GetFor(tx, key)
	fault.Must(err)
	if (r.Exists() || tx.access == Read) && s.cache.Welcomes(hash, key) {
		s.cache.Fill(hash, r)
	}
	return r
}

// fetchBriefly is fetch for a value that need not outlast the transaction. One that is not to be cached costs Go's collector nothing.
func (tx *Tx) fetchBriefly(hash uint64, key []byte) (value []byte, exists bool) {
	var r *cache.Record
	if s := tx.store; tx.snapshot != nil || tx.large.aside != nil {
		r = tx.fetch(hash, key)
	} else if r = s.cache.Get(hash, key); r == nil {
		fault.Must(s.tables.Lend(tx, key, 0, func(stored []byte, found bool) {
			if (found || tx.access == Read) && s.cache.Welcomes(hash, key) {
				r = cache.NewRecord(key, stored, found)
				s.cache.Fill(hash, r)
			} else if exists = found; found {
				value = tx.Clone(stored)
			}
		}))
	}
	if r != nil {
		value, exists = r.Value(), r.Exists()
	}
	tx.NeedRecord(len(value))
	return value, exists
}

// lend is like read, but the value is valid only while use runs. So one that
// is not to be cached is never copied. Wanted is as for Tables.Lend.
func (tx *Tx) lend(key []byte, wanted int, use func(value []byte)) {
	s, hash := tx.store, cache.Hash(key)
	if tx.snapshot != nil || tx.large.aside != nil || tx.overlay.find(hash, key) != nil {
		value, _ := tx.read(key)
		use(value)
		return
	}
	tx.step()
	if r := s.cache.Get(hash, key); r != nil {
		use(r.Value())
		return
	}
	fault.Must(s.tables.Lend(tx, key, wanted, func(value []byte, exists bool) {
		if s.cache.Welcomes(hash, key) {
			s.cache.Fill(hash, cache.NewRecord(key, value, exists))
		}
		use(value)
	}))
}

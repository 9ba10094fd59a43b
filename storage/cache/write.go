package cache

import "cairn/storage/format"

// Change is a record as a commit leaves it.
type Change struct {
	Hash       uint64
	Key, Value []byte
	Exists     bool
	// The bytes outside Value[From:To] are as they were before. To may lie past the end.
	From, To int
	// Resized says that an edit changed the value's length, so that the next may too.
	Resized bool
	// WasAbsent says that the store is known to have held no such record.
	WasAbsent bool
}

// Write copies a change into the cache, as a dirty record of the current epoch. The caller must
// hold the key's write lock, and whatever guards the epoch. It reports false if the record is
// known to have existed before.
func (c *Cache) Write(p *Epoch, w *Change) (mayBeNew bool) {
	s := c.shard(w.Hash)
	s.mu.Lock()
	at := s.find(w.Hash, w.Key)
	old := at.record
	mayBeNew = old == nil || !old.Exists()
	isCurrent := old != nil && old.generation == p.generation
	if !isCurrent {
		at.writes = 0
	}
	at.writes = min(at.writes+1, hotWrites)
	if isCurrent && fits(len(w.Value), int(old.capacity)) {
		if to := min(w.To, len(w.Value)); w.From < to {
			copy(old.room()[w.From:], w.Value[w.From:to])
		}
		old.setLength(len(w.Value), w.Exists)
	} else {
		spare := 0
		if w.Resized && (w.Key[0] != format.TagPage || isCurrent) { // Most pages of a large tree get only one edit.
			spare = len(w.Value) / 4
		}
		r := newRoomyRecord(w.Key, w.Value, w.Exists, spare)
		r.generation = p.generation
		p.add(r, old, w.WasAbsent)
		c.store(s, at, w.Hash, r)
	}
	s.mu.Unlock()
	return mayBeNew
}

// fits reports whether a value should reuse a record with this much room.
func fits(valueBytes, capacity int) bool {
	return valueBytes <= capacity && capacity <= 4*valueBytes+128
}

// MarkClean lets the records of an epoch, and of those before it, be evicted, since the tables now hold them.
func (c *Cache) MarkClean(p *Epoch) {
	c.cleanGeneration.Store(p.generation)
	c.forgetMembers(p)
}

// CleanGeneration is a number that rises with each MarkClean.
func (c *Cache) CleanGeneration() uint64 { return c.cleanGeneration.Load() }

// CleanRecords returns the records that are not dirty and whose keys match, without members and their leaves.
func (c *Cache) CleanRecords(match func(key []byte) bool) (found []*Record) {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		for _, at := range s.slots {
			if r := at.record; r != nil && r.generation <= c.cleanGeneration.Load() && r.Key()[0] < format.TagMember && match(r.Key()) {
				found = append(found, r)
			}
		}
		s.mu.Unlock()
	}
	return found
}

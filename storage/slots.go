package storage

import (
	"bytes"
	"encoding/binary"

	"cairn/codec"
)

// A cluster has only database 0, which leaves these for keys on their way between
// nodes. They are logged like any other, but raise no events and are not exported.
const (
	// StagedDB has the values that have arrived, and await their commit.
	StagedDB = 1 + iota
	// TicketDB has the tokens that commit them.
	TicketDB
	// DepartureDB has a mark for each key of which another node may have a copy.
	DepartureDB
	clusterDatabases
)

// visible is how many of a store's databases are its clients'.
func (m Mode) visible(databases int) int {
	if m == Cluster {
		return 1
	}
	return databases
}

// AllDatabases is like Databases, but counts a cluster's hidden ones too.
func (s *Store) AllDatabases() int { return s.databases }

// unheard reports whether a key's writes raise no events.
func (tx *Tx) unheard(root *entry) bool {
	return root.draft || tx.silent || root.db != 0 && tx.store.Mode() == Cluster
}

func (s *Store) slotOf(name []byte) int {
	if s.Mode() != Cluster {
		return 0
	}
	return codec.Slot(name)
}

// prefixedRoots holds the roots whose names begin with prefix. In a cluster it
// holds all others too, unless the prefix has a hash tag.
func (s *Store) prefixedRoots(namespace uint64, prefix []byte) span {
	if s.Mode() == Cluster && codec.HashTag(prefix) == nil {
		return namespaceSpan(tagRoot, namespace)
	}
	return prefixSpan(s.appendRootKey(nil, namespace, prefix))
}

// Hold locks a key without reading it.
func (tx *Tx) Hold(name []byte) { tx.requireKey(name) }

// ExistsIn reports whether a key of any database exists, and counts as neither a hit nor a miss.
func (tx *Tx) ExistsIn(db int, name []byte) bool {
	defer tx.Select(tx.db)
	tx.Select(db)
	return tx.Peek(name)
}

// CountInSlot returns how many keys of a cluster's database are in a slot, in
// constant time. Expired keys count until they are deleted.
func (tx *Tx) CountInSlot(db, slot int) (keys int64) {
	tx.requireKeyless()
	s, namespace := tx.store, tx.namespace(db)
	s.mu.Lock()
	if space := s.catalog.spaces[namespace]; space != nil && space.slots != nil {
		keys = space.slots[slot]
	}
	s.mu.Unlock()
	for _, change := range tx.effects.counts {
		if change.tally == (tally{namespace, slot}) {
			keys += change.Keys
		}
	}
	return keys
}

// KeysInSlot visits, in order, up to limit of the names that CountInSlot counts.
// A name is valid only during the call.
func (tx *Tx) KeysInSlot(db, slot, limit int, visit func(name []byte)) {
	if tx.CountInSlot(db, slot) == 0 || limit == 0 {
		return
	}
	tx.walkRoots(prefixSpan(appendSlot(nil, tx.namespace(db), slot)), limit, func(key, _ []byte) bool {
		_, name := splitRootKey(key)
		visit(name)
		limit--
		return limit > 0
	})
}

// slotCounts is the number of keys in each slot of a namespace.
type slotCounts [codec.Slots]int64

func (s *space) addToSlot(slot int, keys int64) {
	if s.slots == nil {
		s.slots = new(slotCounts)
	}
	s.slots[slot] += keys
}

// appendTo lists the slots that have keys: each count, then its slot. A 0 ends the list.
func (counts *slotCounts) appendTo(dst []byte) []byte {
	if counts != nil {
		for slot, keys := range counts {
			if keys != 0 {
				dst = appendNumber(binary.AppendUvarint(dst, uint64(keys)), slot)
			}
		}
	}
	return append(dst, 0)
}

func (s *space) decodeSlots(d *decoder) {
	for keys := d.uint(); keys != 0; keys = d.uint() {
		s.addToSlot(d.int(), int64(keys))
	}
}

// checkSlot verifies where a root lies, and counts it.
func (c *checker) checkSlot(key []byte) error {
	namespace, name := splitRootKey(key)
	if !bytes.Equal(key, c.store.appendRootKey(nil, namespace, name)) {
		return corruptf("it lies in the wrong slot")
	}
	if c.store.Mode() == Cluster {
		c.slots[tally{namespace, slotOfRoot(key)}]++
	}
	return nil
}

func (c *checker) checkSlotTotals() {
	for db, namespace := range c.store.catalog.namespaces {
		if counts := c.store.catalog.spaces[namespace].slots; counts != nil {
			for slot, want := range counts {
				if found := c.slots[tally{namespace, slot}]; found != want {
					c.note(corruptf("slot %d of database %d counts %d keys, but holds %d", slot, db, want, found))
				}
			}
		}
	}
}

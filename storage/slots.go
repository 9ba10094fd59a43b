package storage

import (
	"cairn/codec"
	"cairn/storage/catalog"
	"cairn/storage/format"
)

// AllDatabases is like Databases, but counts a cluster's hidden ones too.
func (s *Store) AllDatabases() int { return s.databases }

// unheard reports whether a key's writes raise no events.
func (tx *Tx) unheard(root *entry) bool {
	return root.draft || tx.silent || root.db != 0 && tx.store.Mode() == format.Cluster
}

func (s *Store) slotOf(name []byte) int {
	if s.Mode() != format.Cluster {
		return 0
	}
	return codec.Slot(name)
}

// prefixedRoots holds the roots whose names begin with prefix. In a cluster it
// holds all others too, unless the prefix has a hash tag.
func (s *Store) prefixedRoots(namespace uint64, prefix []byte) format.Span {
	if s.Mode() == format.Cluster && codec.HashTag(prefix) == nil {
		return format.NamespaceSpan(format.TagRoot, namespace)
	}
	return format.PrefixSpan(s.appendRootKey(nil, namespace, prefix))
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
	if counts := s.catalog.Slots(namespace); counts != nil {
		keys = counts[slot]
	}
	s.mu.Unlock()
	for _, change := range tx.effects.counts {
		if change.Tally == (catalog.Tally{Namespace: namespace, Slot: slot}) {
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
	tx.walkRoots(format.PrefixSpan(format.AppendSlot(nil, tx.namespace(db), slot)), limit, func(key, _ []byte) bool {
		_, name := format.SplitRootKey(key)
		visit(name)
		limit--
		return limit > 0
	})
}

func (s *Store) appendRootKey(dst []byte, namespace uint64, name []byte) []byte {
	return append(format.AppendSlot(dst, namespace, s.slotOf(name)), name...)
}

package storage

import "slices"

// Count returns how many keys a database holds. Expired keys count until they are deleted.
func (tx *Tx) Count(db int) Counts {
	tx.requireKeyless()
	return tx.countIn(tx.namespace(db))
}

func (tx *Tx) countIn(namespace uint64) Counts {
	s := tx.store
	s.mu.Lock()
	counts := s.catalog.counts(namespace)
	s.mu.Unlock()
	for _, change := range tx.effects.counts {
		if change.namespace == namespace {
			counts.add(change.Counts)
		}
	}
	return counts
}

func (tx *Tx) namespace(db int) uint64 {
	must(tx.store.dir.refuseStandIn())
	for _, b := range slices.Backward(tx.effects.bindings) {
		if b.db == db {
			return b.namespace
		}
	}
	if tx.snapshot != nil {
		return tx.snapshot.catalog.namespaces[db]
	}
	return tx.store.catalog.namespaces[db]
}

// Flush empties a database in constant time. The collector frees its space.
func (tx *Tx) Flush(db int) {
	tx.LockStore()
	old := tx.namespace(db)
	if tx.countIn(old).Keys > 0 {
		tx.enqueue(garbage{garbageNamespace, pageID{id: old}}, nil)
		tx.effects.bindings = append(tx.effects.bindings, binding{db, tx.newID()})
	} else if !slices.Contains(tx.effects.idleFlushes, db) {
		tx.effects.idleFlushes = append(tx.effects.idleFlushes, db)
	}
}

// Swap exchanges the contents of two databases.
func (tx *Tx) Swap(a, b int) {
	tx.LockStore()
	tx.effects.bindings = append(tx.effects.bindings, binding{a, tx.namespace(b)}, binding{b, tx.namespace(a)})
}

// foldEffects leaves one binding for each database and one count for each
// slot of a namespace in use, so that searching them does not slow a long transaction.
// It must come between two steps.
func (tx *Tx) foldEffects() {
	f := &tx.effects
	if len(f.counts)+len(f.bindings) < 2*f.folded {
		return
	}
	bound, changes := map[int]uint64{}, map[uint64]map[int]Counts{}
	for _, b := range f.bindings {
		bound[b.db] = b.namespace
	}
	for _, c := range f.counts {
		if changes[c.namespace] == nil {
			changes[c.namespace] = map[int]Counts{}
		}
		c.add(changes[c.namespace][c.slot])
		changes[c.namespace][c.slot] = c.Counts
	}
	f.bindings, f.counts = f.bindings[:0], f.counts[:0]
	for db, namespace := range tx.store.catalog.namespaces {
		if rebound, ok := bound[db]; ok {
			namespace, f.bindings = rebound, append(f.bindings, binding{db, rebound})
		}
		for slot, change := range changes[namespace] {
			f.counts = append(f.counts, countChange{tally{namespace, slot}, change})
		}
	}
	f.folded = len(f.counts) + len(f.bindings)
}

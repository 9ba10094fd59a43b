package storage

import (
	"slices"

	"cairn/storage/catalog"
	"cairn/storage/fault"
	"cairn/storage/format"
)

// Count returns how many keys a database holds. Expired keys count until they are deleted.
func (tx *Tx) Count(db int) format.Counts {
	tx.requireKeyless()
	return tx.countIn(tx.namespace(db))
}

func (tx *Tx) countIn(namespace uint64) format.Counts {
	s := tx.store
	s.mu.Lock()
	counts := s.catalog.Counts(namespace)
	s.mu.Unlock()
	for _, change := range tx.effects.counts {
		if change.Namespace == namespace {
			counts.Add(change.Counts)
		}
	}
	return counts
}

func (tx *Tx) namespace(db int) uint64 {
	fault.Must(tx.store.dir.RefuseStandIn())
	for _, b := range slices.Backward(tx.effects.bindings) {
		if b.DB == db {
			return b.Namespace
		}
	}
	if tx.snapshot != nil {
		return tx.snapshot.catalog.Namespaces[db]
	}
	return tx.store.catalog.Namespaces[db]
}

// Flush empties a database in constant time. The collector frees its space.
func (tx *Tx) Flush(db int) {
	tx.LockStore()
	tx.changes++
	old := tx.namespace(db)
	if tx.countIn(old).Keys > 0 {
		tx.enqueue(format.Garbage{Kind: format.GarbageNamespace, PageID: format.PageID{ID: old}}, nil)
		tx.effects.bindings = append(tx.effects.bindings, catalog.Binding{DB: db, Namespace: tx.newID()})
	} else if !slices.Contains(tx.effects.idleFlushes, db) {
		tx.effects.idleFlushes = append(tx.effects.idleFlushes, db)
	}
}

// Swap exchanges the contents of two databases.
func (tx *Tx) Swap(a, b int) {
	tx.LockStore()
	tx.changes++
	tx.effects.bindings = append(tx.effects.bindings, catalog.Binding{DB: a, Namespace: tx.namespace(b)}, catalog.Binding{DB: b, Namespace: tx.namespace(a)})
}

// foldEffects leaves one binding for each database and one count for each
// slot of a namespace in use, so that searching them does not slow a long transaction.
// It must come between two steps.
func (tx *Tx) foldEffects() {
	f := &tx.effects
	if len(f.counts)+len(f.bindings) < 2*f.folded {
		return
	}
	bound, changes := map[int]uint64{}, map[uint64]map[int]format.Counts{}
	for _, b := range f.bindings {
		bound[b.DB] = b.Namespace
	}
	for _, c := range f.counts {
		if changes[c.Namespace] == nil {
			changes[c.Namespace] = map[int]format.Counts{}
		}
		c.Add(changes[c.Namespace][c.Slot])
		changes[c.Namespace][c.Slot] = c.Counts
	}
	f.bindings, f.counts = f.bindings[:0], f.counts[:0]
	for db, namespace := range tx.store.catalog.Namespaces {
		if rebound, ok := bound[db]; ok {
			namespace, f.bindings = rebound, append(f.bindings, catalog.Binding{DB: db, Namespace: rebound})
		}
		for slot, change := range changes[namespace] {
			f.counts = append(f.counts, catalog.CountChange{Tally: catalog.Tally{Namespace: namespace, Slot: slot}, Counts: change})
		}
	}
	f.folded = len(f.counts) + len(f.bindings)
}

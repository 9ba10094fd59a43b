package storage

import (
	"bytes"
	"math/rand/v2"
)

// KeyVisitor receives a key's name, valid only during the call, and its type.
type KeyVisitor func(name []byte, kind Type)

// Scan looks at up to count keys of the current database that begin with prefix,
// in order from the name from on, and visits those that have not expired. It
// returns the name to go on from, and false when there is none.
func (tx *Tx) Scan(prefix, from []byte, count int, visit KeyVisitor) (next []byte, more bool) {
	keys := tx.rootSpan(prefix)
	if start := appendRootKey(nil, tx.namespace(tx.db), from); bytes.Compare(start, keys.start) > 0 {
		keys.start = start
	}
	if bytes.Compare(keys.start, keys.end) >= 0 {
		return nil, false
	}
	must(tx.store.walkLive(keys, tx.writtenRoots(keys), count, func(key, root []byte) bool {
		if count == 0 {
			_, name := splitRootKey(key)
			next, more = bytes.Clone(name), true
			return false
		}
		count--
		tx.visitRoot(key, root, visit)
		return true
	}))
	return next, more
}

// Keys visits the keys of the current database that begin with prefix, in order
// and as they were at one moment.
func (tx *Tx) Keys(prefix []byte, visit KeyVisitor) {
	keys := tx.rootSpan(prefix)
	must(tx.store.walkView(keys, tx.writtenRoots(keys), func(key, root []byte) bool {
		tx.visitRoot(key, root, visit)
		return true
	}))
}

// RandomKey returns the name of some key of the current database.
//
// Keys have no ranks, so it walks a few keys on from a random cached key or from
// its last pick. That is fair while the keys are cached, and reaches all in time.
func (tx *Tx) RandomKey() (name []byte, found bool) {
	const maxSkip = 32
	keys, s, namespace := tx.rootSpan(nil), tx.store, tx.namespace(tx.db)
	total := tx.countIn(namespace).Keys
	if total == 0 {
		return nil, false
	}
	start := s.swapLastPick(namespace, nil)
	if total > maxSkip && rand.N(2) == 0 {
		start = s.cache.randomKey(keys)
	}
	if start == nil {
		start = keys.start
	}
	skip, own := rand.N(int(min(total, maxSkip))), tx.writtenRoots(keys)
	for _, part := range []span{{start, keys.end}, {keys.start, start}} {
		must(s.walkLive(part, own, skip, func(key, root []byte) bool {
			tx.visitRoot(key, root, func(candidate []byte, _ Type) {
				name, found, skip = append(name[:0], candidate...), true, skip-1
			})
			return skip >= 0
		}))
		if skip < 0 {
			break
		}
	}
	s.swapLastPick(namespace, appendRootKey(nil, namespace, name))
	return name, found
}

func (s *Store) swapLastPick(namespace uint64, key []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if space := s.catalog.spaces[namespace]; space != nil {
		key, space.lastPick = space.lastPick, key
		return key
	}
	return nil
}

func (tx *Tx) rootSpan(prefix []byte) span {
	tx.requireKeyless()
	return prefixSpan(appendRootKey(nil, tx.namespace(tx.db), prefix))
}

func (tx *Tx) visitRoot(key, root []byte, visit KeyVisitor) {
	_, name := splitRootKey(key)
	if h := decodeRootHeader(root); tx.expired(h) {
		tx.noteLapsed(tx.db, name)
	} else {
		visit(name, h.kind)
	}
}

// writtenRoots returns the headers of the roots that the transaction wrote, sorted.
func (tx *Tx) writtenRoots(keys span) []*record {
	var roots []*record
	for _, e := range tx.overlay.entries {
		if e.written && keys.contains(e.key) {
			roots = append(roots, newRecord(e.key, e.value[:min(len(e.value), maxRootHeaderBytes)], e.exists, 0))
		}
	}
	sortRecords(roots)
	return roots
}

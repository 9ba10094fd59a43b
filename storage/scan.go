package storage

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tidwall/btree"

	"cairn/storage/cache"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/gap"
	"cairn/storage/tables"
)

// KeyVisitor receives a key's name, valid only during the call, and its type.
type KeyVisitor func(name []byte, kind format.Type)

// Scan looks at about count keys of the current database, in the store's order, and
// visits those that begin with prefix and have not expired. It returns the place to go
// on from, and false when there is none. From is such a place, or nil for the start.
//
// What it visits is of one moment. It locks the store for that only if a write comes between.
func (tx *Tx) Scan(prefix, from []byte, count int, visit KeyVisitor) (next []byte, more bool) {
	keys, namespace := tx.rootSpan(prefix), format.AppendNamespace(nil, format.TagRoot, tx.namespace(tx.db))
	if start := slices.Concat(namespace, from); bytes.Compare(start, keys.Start) > 0 {
		keys.Start = start
	}
	page, before := ScanPage{Left: count}, tx.store.lastInstalled()
	undisturbed := func() bool { return tx.held.Exclusive || tx.store.LastChange() == before }
	tx.walkRoots(keys, count, func(key, root []byte) bool {
		if !undisturbed() || !page.Takes(key[len(namespace):]) {
			return false
		}
		tx.visitRoot(key, root, prefix, visit)
		return true
	})
	if !undisturbed() {
		tx.LockStore()
	}
	return page.Next()
}

// lastInstalled is LastChange, but waits until readers can see all of that change.
func (s *Store) lastInstalled() Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.LastChange()
}

// KeysToScan is how many keys the current database holds just now. Unlike Count it does
// not belong to the transaction's one moment, so it serves only to pace a scan.
func (tx *Tx) KeysToScan() int { return int(tx.countIn(tx.namespace(tx.db)).Keys) }

// maxPlaceBytes bounds what a server must remember of a scan between two calls.
const maxPlaceBytes = 128 << 10

// ScanPage decides where one call of a scan ends. The place to go on from is the shortest
// start of the next name that sorts after the last. If even that is too long, the page goes on.
type ScanPage struct {
	Left       int // How many more names it is to have.
	last, next []byte
}

// Takes is given ascending names, and reports false for the first that is not on the page.
func (p *ScanPage) Takes(name []byte) bool {
	if p.Left <= 0 {
		shared := 0
		for shared < len(p.last) && p.last[shared] == name[shared] {
			shared++
		}
		if shared < maxPlaceBytes {
			p.next = bytes.Clone(name[:shared+1])
			return false
		}
	}
	p.Left--
	if p.Left <= 0 {
		p.last = append(p.last[:0], name[:min(len(name), maxPlaceBytes)]...)
	}
	return true
}

// Next returns the place to go on from, and false if the page took every name.
func (p *ScanPage) Next() (place []byte, more bool) { return p.next, p.next != nil }

// Keys visits the keys of the current database that begin with prefix, in order
// and as they were at one moment.
func (tx *Tx) Keys(prefix []byte, visit KeyVisitor) {
	keys := tx.rootSpan(prefix)
	tx.needNames()
	visitRoot := func(key, root []byte) bool {
		tx.step()
		tx.visitRoot(key, root, prefix, visit)
		return true
	}
	if tx.snapshot != nil {
		fault.Must(tx.snapshot.scan(keys, visitRoot))
		return
	}
	own, _ := tx.writtenRoots(keys, math.MaxInt)
	fault.Must(tx.store.walkView(keys, own, visitRoot))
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
		start = s.cache.RandomKey(keys)
	}
	if start == nil {
		start = keys.Start
	}
	skip := rand.N(int(min(total, maxSkip)))
	for _, part := range []format.Span{{Start: start, End: keys.End}, {Start: keys.Start, End: start}} {
		tx.walkRoots(part, skip, func(key, root []byte) bool {
			tx.visitRoot(key, root, nil, func(candidate []byte, _ format.Type) {
				name, found, skip = append(name[:0], candidate...), true, skip-1
			})
			return skip >= 0
		})
		if skip < 0 {
			break
		}
	}
	s.swapLastPick(namespace, s.appendRootKey(nil, namespace, name))
	return name, found
}

func (s *Store) swapLastPick(namespace uint64, key []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalog.SwapLastPick(namespace, key)
}

func (tx *Tx) rootSpan(prefix []byte) format.Span {
	tx.requireKeyless()
	return tx.store.prefixedRoots(tx.namespace(tx.db), prefix)
}

func (tx *Tx) visitRoot(key, root, prefix []byte, visit KeyVisitor) {
	_, name := format.SplitRootKey(key)
	if h := format.DecodeRootHeader(root); tx.expired(h) {
		tx.noteLapsed(tx.db, name, nil)
	} else if bytes.HasPrefix(name, prefix) {
		visit(name, h.Type)
	}
}

// walkRoots is walkLive with the transaction's own writes on top.
func (tx *Tx) walkRoots(keys format.Span, expected int, visit tables.Visitor) {
	tx.needNames()
	crossed, more := gap.NewCrossings(keys.Start), true
	for batch := expected + 2; more && !keys.IsEmpty(); batch *= 2 {
		own, part := tx.writtenRoots(keys, batch)
		var err error
		more, err = tx.store.walkAroundGaps(part, own, expected, func(key, root []byte) bool {
			crossed.Reach(key)
			return visit(key, root)
		})
		fault.Must(err)
		keys.Start = part.End
	}
	if more {
		crossed.Reach(keys.End)
	}
	if !crossed.Slowest().IsEmpty() {
		fault.Must(tx.store.surveyGap(crossed.Slowest()))
	}
}

// writtenRoots returns the headers of up to limit roots that the transaction
// wrote at the start of keys, sorted, and the part of keys that has no others.
func (tx *Tx) writtenRoots(keys format.Span, limit int) (roots []*cache.Record, part format.Span) {
	o := &tx.overlay
	if len(tx.ops) == 0 {
		return nil, keys
	}
	if o.roots == nil {
		o.roots = new(btree.Set[string])
	}
	for _, e := range o.entries[o.rootsOrdered:] {
		if e.key[0] == format.TagRoot {
			o.roots.Insert(string(e.key))
		}
	}
	o.rootsOrdered = len(o.entries)
	o.roots.Ascend(string(keys.Start), func(text string) bool {
		key := []byte(text)
		if !keys.Contains(key) {
			return false
		}
		if e := o.find(cache.Hash(key), key); e != nil && e.written {
			roots = append(roots, cache.NewRecord(key, e.value[:min(len(e.value), format.MaxRootHeaderBytes)], e.exists))
		}
		limit--
		if limit == 0 {
			keys.End = format.KeyAfter(key)
		}
		return limit > 0
	})
	return roots, keys
}

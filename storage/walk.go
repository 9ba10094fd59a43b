package storage

import (
	"bytes"
	"cmp"
	"slices"

	"cairn/storage/cache"
	"cairn/storage/format"
)

// visitor receives records in key order until it returns false. The bytes are
// valid only during the call.
type visitor func(key, value []byte) (more bool)

// walkLive visits the records within keys, which must all have one tag, while
// writers go on. It sees each record that exists throughout. Values may be cut
// after a root's header. The sorted records in own hide the store's.
//
// Its cost does not grow with the store's size, only with the writes since the
// last walk. Expected is about how many records the visitor wants.
func (s *Store) walkLive(keys format.Span, own []*cache.Record, expected int, visit visitor) error {
	const maxBatch = 1024
	for batch := min(expected+1, maxBatch); ; batch = min(2*batch, maxBatch) {
		// Dirty records come first: one that leaves them meanwhile is then in Pebble.
		dirty, part, err := s.peekDirty(keys, batch)
		if err != nil {
			return err
		}
		stored, err := s.tables.iterate(part)
		if err != nil {
			return err
		}
		more, err := walkMerged(cache.Merge(cache.Within(own, part), dirty), stored, visit)
		if err != nil || !more || bytes.Equal(part.End, keys.End) {
			return err
		}
		keys.Start = part.End
	}
}

// peekDirty copies about limit dirty records from the start of keys, and returns
// the part of keys that has no others.
func (s *Store) peekDirty(keys format.Span, limit int) (records []*cache.Record, part format.Span, err error) {
	s.mu.Lock()
	epochs := s.epochs()
	s.mu.Unlock()
	for _, p := range epochs {
		found := p.Keys(&s.mu, keys, limit)
		if len(found) == limit {
			keys.End = format.KeyAfter(found[limit-1])
		}
		older := make([]*cache.Record, len(found))
		for i, key := range found {
			if older[i] = s.cache.Peek(key, format.MaxRootHeaderBytes); older[i] != nil {
				continue
			}
			if older[i], err = s.tables.get(key); err != nil {
				return nil, keys, err
			}
		}
		records = cache.Merge(records, older)
	}
	return records[:cache.CountBefore(records, keys.End)], keys, nil
}

// walkView visits the records within keys, which must all have one tag, as they
// were at one moment. It costs a pass over that tag's dirty records.
func (s *Store) walkView(keys format.Span, own []*cache.Record, visit visitor) error {
	var lists [][]*cache.Record
	var drops []format.Span
	s.mu.Lock()
	s.dirty.Pin()
	for _, p := range s.epochs() {
		lists, drops = append(lists, slices.Clone(p.Records(keys.Start[0]))), append(drops, p.Drops...)
	}
	stored, err := s.tables.iterate(keys)
	s.mu.Unlock()
	if err != nil {
		return err
	}
	for _, list := range lists {
		list = cache.Within(list, keys)
		cache.Sort(list)
		own = cache.Merge(own, list)
	}
	dropped := format.NewSpanSet(drops)
	_, err = walkMerged(own, stored, func(key, value []byte) bool { return dropped.Contains(key) || visit(key, value) })
	return err
}

// walkMerged lays sorted records over Pebble's, and closes the iterator. It
// reports whether the visitor wants more.
func walkMerged(newer []*cache.Record, stored *tableWalk, visit visitor) (more bool, err error) {
	defer func() { err = cmp.Or(stored.close(), err) }()
	for valid := stored.first(); valid || len(newer) > 0; {
		if !valid && cmp.Or(stored.err, stored.Error()) != nil {
			return false, nil
		}
		order := -1
		if len(newer) == 0 {
			order = 1
		} else if valid {
			order = bytes.Compare(newer[0].Key(), stored.Key())
		}
		if order > 0 {
			value, err := stored.ValueAndErr()
			if err != nil || !visit(stored.Key(), value) {
				return false, err
			}
		} else {
			if r := newer[0]; r.Exists() && !visit(r.Key(), r.Value()) {
				return false, nil
			}
			newer = newer[1:]
		}
		if order >= 0 {
			valid = stored.next()
		}
	}
	return true, nil
}

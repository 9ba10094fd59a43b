package storage

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"cairn/storage/cache"
	"cairn/storage/format"
	"cairn/storage/tables"
)

// spareCopies passes the memory for dirty records from one walk to the next.
var spareCopies = sync.Pool{New: func() any { return new(cache.Copies) }}

// walkLive visits the records within keys, which must all have one tag, while
// writers go on. It sees each record that exists throughout. Values may be cut
// after a root's header. The sorted records in own hide the store's.
//
// Its cost does not grow with the store's size, only with the writes since the
// last walk. Expected is about how many records the visitor wants.
func (s *Store) walkLive(keys format.Span, own []*cache.Record, expected int, visit tables.Visitor) error {
	const maxBatch = 1024
	copies := spareCopies.Get().(*cache.Copies)
	defer spareCopies.Put(copies)
	for batch := min(expected+1, maxBatch); ; batch = min(2*batch, maxBatch) {
		copies.Reset()
		// Dirty records come first: one that leaves them meanwhile is then in Pebble.
		dirty, part := s.peekDirty(keys, batch, copies)
		stored, err := s.tables.IterateBriefly(part)
		if err != nil {
			return err
		}
		more, err := stored.VisitUnder(cache.Merge(cache.Within(own, part), dirty), visit)
		if err != nil || !more || bytes.Equal(part.End, keys.End) {
			return err
		}
		keys.Start = part.End
	}
}

// peekDirty copies about limit dirty records from the start of keys, and returns
// the part of keys that has no others.
func (s *Store) peekDirty(keys format.Span, limit int, copies *cache.Copies) (records []*cache.Record, part format.Span) {
	s.mu.Lock()
	epochs := s.epochs()
	s.mu.Unlock()
	for _, p := range epochs {
		older, more := p.CopyFirst(&s.mu, keys, limit, format.MaxRootHeaderBytes, copies)
		if more {
			keys.End = format.KeyAfter(older[len(older)-1].Key())
		}
		records = cache.Merge(records, older)
	}
	return records[:cache.CountBefore(records, keys.End)], keys
}

// walkView visits the records within keys, which must all have one tag, as they
// were at one moment. It costs a pass over that tag's dirty records.
func (s *Store) walkView(keys format.Span, own []*cache.Record, visit tables.Visitor) error {
	var lists [][]*cache.Record
	var drops []format.Span
	s.mu.Lock()
	s.dirty.Pin()
	for _, p := range s.epochs() {
		lists, drops = append(lists, slices.Clone(p.Records(keys.Start[0]))), append(drops, p.Drops...)
		if keys.Start[0] == format.TagMember {
			lists[len(lists)-1] = p.MemberRecords()
		}
	}
	stored, err := s.tables.Iterate(keys)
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
	_, err = stored.VisitUnder(own, func(key, value []byte) bool { return dropped.Contains(key) || visit(key, value) })
	return err
}

// walkAroundGaps is walkLive for roots. It reports whether the visitor wants more.
func (s *Store) walkAroundGaps(keys format.Span, own []*cache.Record, expected int, visit tables.Visitor) (more bool, err error) {
	more = true
	next := func(key, root []byte) bool {
		more = visit(key, root)
		return more
	}
	for more && err == nil && !keys.IsEmpty() {
		part, empty := keys, false
		if !s.gaps.IsEmpty() {
			s.mu.Lock()
			part, empty = s.gaps.NextPart(keys)
			s.mu.Unlock()
		}
		keys.Start = part.End
		if !empty {
			err = s.walkLive(part, own, expected, next)
			continue
		}
		for _, r := range cache.Within(own, part) {
			if r.Exists() && !next(r.Key(), r.Value()) {
				break
			}
		}
	}
	return more, err
}

// surveyGap makes a gap of keys up to their first root, if that is slow to reach.
func (s *Store) surveyGap(keys format.Span) error {
	s.mu.Lock()
	survey := s.gaps.BeginSurvey(keys)
	s.mu.Unlock()
	began, end := time.Now(), keys.End
	_, err := s.walkAroundGaps(keys, nil, 1, func(key, _ []byte) bool {
		end = bytes.Clone(key)
		return false
	})
	if err != nil {
		end = keys.Start
	}
	took := time.Since(began)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gaps.EndSurvey(survey, end, took)
	return err
}

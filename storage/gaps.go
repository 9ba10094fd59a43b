package storage

import (
	"bytes"
	"slices"
	"time"

	"cairn/storage/cache"
	"cairn/storage/format"
)

const (
	// slowCrossing is the time between two keys of a scan that suggests many deleted ones.
	slowCrossing = 200 * time.Microsecond
	// maxGaps and gapLifetime bound what gaps cost those who create keys.
	maxGaps     = 8
	gapLifetime = time.Minute
)

// gap is a span without any root, which scans jump. Deleted keys leave tombstones
// until a compaction comes by, and each scan would cross them all again.
type gap struct {
	format.Span
	proven time.Time // Zero while it is being surveyed.
}

// rootCreated ends the gaps before a new root. It needs s.mu.
func (s *Store) rootCreated(key []byte) {
	for _, g := range s.gaps {
		if g.Contains(key) {
			g.End = bytes.Clone(key)
		}
	}
}

// nextPart returns the start of keys up to where a gap begins or ends.
func (s *Store) nextPart(keys format.Span) (part format.Span, empty bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	part = keys
	for _, g := range s.gaps {
		switch {
		case g.proven.IsZero():
		case g.Contains(keys.Start):
			return keys.Before(g.End), true
		case bytes.Compare(g.Start, keys.Start) > 0:
			part = part.Before(g.Start)
		}
	}
	return part, false
}

// walkAroundGaps is walkLive for roots. It reports whether the visitor wants more.
func (s *Store) walkAroundGaps(keys format.Span, own []*cache.Record, expected int, visit visitor) (more bool, err error) {
	more = true
	next := func(key, root []byte) bool {
		more = visit(key, root)
		return more
	}
	for more && err == nil && !keys.IsEmpty() {
		part, empty := s.nextPart(keys)
		if keys.Start = part.End; !empty {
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
	g := &gap{Span: keys}
	s.mu.Lock()
	s.gaps = append(s.gaps, g) // A root that the walk may miss then shortens it.
	s.mu.Unlock()

	began, end := time.Now(), keys.End
	_, err := s.walkAroundGaps(keys, nil, 1, func(key, _ []byte) bool {
		end = bytes.Clone(key)
		return false
	})
	worthwhile := err == nil && time.Since(began) > slowCrossing/2

	s.mu.Lock()
	defer s.mu.Unlock()
	s.gaps = slices.DeleteFunc(s.gaps, func(other *gap) bool { return other == g })
	if g.Span, g.proven = g.Before(end), time.Now(); !worthwhile || g.IsEmpty() {
		return err
	}
	s.gaps = slices.DeleteFunc(s.gaps, func(other *gap) bool {
		return !other.proven.IsZero() && (other.IsEmpty() || g.Contains(other.Start) && bytes.Compare(other.End, g.End) <= 0)
	})
	if oldest := slices.IndexFunc(s.gaps, func(other *gap) bool { return !other.proven.IsZero() }); oldest >= 0 && len(s.gaps) >= maxGaps {
		s.gaps = slices.Delete(s.gaps, oldest, oldest+1)
	}
	s.gaps = append(s.gaps, g)
	return nil
}

// forgetOldGaps needs s.mu.
func (s *Store) forgetOldGaps() {
	s.gaps = slices.DeleteFunc(s.gaps, func(g *gap) bool { return !g.proven.IsZero() && time.Since(g.proven) > gapLifetime })
}

// crossings finds the slowest stretch between two keys of a walk. Time stands in
// for tombstones, which Pebble skips unseen.
type crossings struct {
	from    []byte
	since   time.Time
	slowest format.Span
	took    time.Duration
}

func (c *crossings) reach(key []byte) {
	took := time.Since(c.since)
	if took > max(slowCrossing, c.took) {
		c.slowest, c.took = format.Span{Start: bytes.Clone(c.from), End: bytes.Clone(key)}, took
	}
	c.from, c.since = append(append(c.from[:0], key...), 0), c.since.Add(took)
}

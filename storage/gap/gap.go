// Package gap remembers spans of deleted keys that were slow to cross, so that later scans can jump them.
package gap

import (
	"bytes"
	"slices"
	"sync/atomic"
	"time"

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

// Set is the gaps of a store. The zero Set has none. Only IsEmpty is safe for concurrent use.
type Set struct {
	gaps      []*gap
	hasProven atomic.Bool
}

// IsEmpty reports whether NextPart would find no gap.
func (s *Set) IsEmpty() bool { return !s.hasProven.Load() }

// RootCreated ends the gaps before a new root. It must hear of every one.
func (s *Set) RootCreated(key []byte) {
	for _, g := range s.gaps {
		if g.Contains(key) {
			g.End = bytes.Clone(key)
		}
	}
}

// NextPart returns the start of keys up to where a gap begins or ends.
func (s *Set) NextPart(keys format.Span) (part format.Span, empty bool) {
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

// Survey is a gap that a walk has yet to prove.
type Survey struct{ gap *gap }

// BeginSurvey comes before a walk to the first root within keys. A root that the walk may miss then shortens the gap.
func (s *Set) BeginSurvey(keys format.Span) Survey {
	g := &gap{Span: keys}
	s.gaps = append(s.gaps, g)
	return Survey{g}
}

// EndSurvey says that the walk found no root before end, and how long it took. The gap is kept if that was slow.
func (s *Set) EndSurvey(survey Survey, end []byte, took time.Duration) {
	g := survey.gap
	s.gaps = slices.DeleteFunc(s.gaps, func(other *gap) bool { return other == g })
	g.Span, g.proven = g.Before(end), time.Now()
	if took <= slowCrossing/2 || g.IsEmpty() {
		return
	}
	s.gaps = slices.DeleteFunc(s.gaps, func(other *gap) bool {
		return !other.proven.IsZero() && (other.IsEmpty() || g.Contains(other.Start) && bytes.Compare(other.End, g.End) <= 0)
	})
	if oldest := slices.IndexFunc(s.gaps, func(other *gap) bool { return !other.proven.IsZero() }); oldest >= 0 && len(s.gaps) >= maxGaps {
		s.gaps = slices.Delete(s.gaps, oldest, oldest+1)
	}
	s.gaps = append(s.gaps, g)
	s.hasProven.Store(true)
}

// ForgetOld drops the gaps that were proven long ago.
func (s *Set) ForgetOld() {
	s.gaps = slices.DeleteFunc(s.gaps, func(g *gap) bool { return !g.proven.IsZero() && time.Since(g.proven) > gapLifetime })
	s.hasProven.Store(len(s.gaps) > 0)
}

// crossings finds the slowest stretch between two keys of a walk. Time stands in
// for tombstones, which Pebble skips unseen.
type crossings struct {
	from    []byte
	since   time.Time
	slowest format.Span
	took    time.Duration
}

// NewCrossings begins to time a walk from a key.
func NewCrossings(from []byte) crossings {
	return crossings{from: bytes.Clone(from), since: time.Now()}
}

// Slowest returns the stretch that is worth a survey, or an empty span.
func (c *crossings) Slowest() format.Span { return c.slowest }

// Reach notes that the walk has come to a key.
func (c *crossings) Reach(key []byte) {
	took := time.Since(c.since)
	if took > max(slowCrossing, c.took) {
		c.slowest, c.took = format.Span{Start: bytes.Clone(c.from), End: bytes.Clone(key)}, took
	}
	c.from, c.since = append(append(c.from[:0], key...), 0), c.since.Add(took)
}

package format

import (
	"bytes"
	"slices"
)

// Span is the record keys from start up to, but without, end.
type Span struct{ Start, End []byte }

// Contains reports whether a key lies in the span.
func (s Span) Contains(key []byte) bool {
	return bytes.Compare(s.Start, key) <= 0 && bytes.Compare(key, s.End) < 0
}

// IsEmpty reports whether no key can lie in the span.
func (s Span) IsEmpty() bool { return bytes.Compare(s.Start, s.End) >= 0 }

// Before returns the part of the span that is below key.
func (s Span) Before(key []byte) Span {
	if bytes.Compare(key, s.End) < 0 {
		s.End = key
	}
	return s
}

// PrefixSpan covers the keys that begin with a prefix, which must have a byte below 0xff, as every tag is.
func PrefixSpan(prefix []byte) Span {
	end := slices.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return Span{prefix, end}
}

// TagSpan covers all records of one kind.
func TagSpan(tag byte) Span { return PrefixSpan([]byte{tag}) }

// KeyAfter returns the smallest key that is greater than key.
func KeyAfter(key []byte) []byte { return slices.Concat(key, []byte{0}) }

// SpanSet is sorted spans that do not touch.
type SpanSet []Span

// NewSpanSet sorts a copy of the spans, and joins those that touch.
func NewSpanSet(spans []Span) SpanSet {
	spans = slices.Clone(spans)
	slices.SortFunc(spans, func(a, b Span) int { return bytes.Compare(a.Start, b.Start) })
	set := SpanSet(spans[:0])
	for _, next := range spans {
		if last := len(set) - 1; last < 0 || bytes.Compare(set[last].End, next.Start) < 0 {
			set = append(set, next)
		} else if bytes.Compare(set[last].End, next.End) < 0 {
			set[last].End = next.End
		}
	}
	return set
}

// Contains reports whether a key lies in any of the spans.
func (set SpanSet) Contains(key []byte) bool {
	i, found := slices.BinarySearchFunc(set, key, func(s Span, key []byte) int { return bytes.Compare(s.Start, key) })
	return found || i > 0 && set[i-1].Contains(key)
}

// Union returns the smallest span that covers both. The zero span covers nothing.
func (s Span) Union(other Span) Span {
	if s.Start == nil || bytes.Compare(other.Start, s.Start) < 0 {
		s.Start = other.Start
	}
	if bytes.Compare(other.End, s.End) > 0 {
		s.End = other.End
	}
	return s
}

// Within returns the part of the span that other covers too.
func (s Span) Within(other Span) Span {
	if bytes.Compare(other.Start, s.Start) > 0 {
		s.Start = other.Start
	}
	return s.Before(other.End)
}

// Overlaps reports whether some key lies in both spans.
func (s Span) Overlaps(other Span) bool { return !s.Within(other).IsEmpty() }

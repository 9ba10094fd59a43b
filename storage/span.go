package storage

import (
	"bytes"
	"slices"
)

// span is the record keys from start up to, but without, end.
type span struct{ start, end []byte }

func (s span) contains(key []byte) bool {
	return bytes.Compare(s.start, key) <= 0 && bytes.Compare(key, s.end) < 0
}

func (s span) isEmpty() bool { return bytes.Compare(s.start, s.end) >= 0 }

// before returns the part of the span that is below key.
func (s span) before(key []byte) span {
	if bytes.Compare(key, s.end) < 0 {
		s.end = key
	}
	return s
}

// prefixSpan needs a prefix with a byte below 0xff, as every tag is.
func prefixSpan(prefix []byte) span {
	end := slices.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return span{prefix, end}
}

func tagSpan(tag byte) span { return prefixSpan([]byte{tag}) }

// keyAfter returns the smallest key that is greater than key.
func keyAfter(key []byte) []byte { return slices.Concat(key, []byte{0}) }

// spanSet is sorted spans that do not touch.
type spanSet []span

func newSpanSet(spans []span) spanSet {
	spans = slices.Clone(spans)
	slices.SortFunc(spans, func(a, b span) int { return bytes.Compare(a.start, b.start) })
	set := spanSet(spans[:0])
	for _, next := range spans {
		if last := len(set) - 1; last < 0 || bytes.Compare(set[last].end, next.start) < 0 {
			set = append(set, next)
		} else if bytes.Compare(set[last].end, next.end) < 0 {
			set[last].end = next.end
		}
	}
	return set
}

func (set spanSet) contains(key []byte) bool {
	i, found := slices.BinarySearchFunc(set, key, func(s span, key []byte) int { return bytes.Compare(s.start, key) })
	return found || i > 0 && set[i-1].contains(key)
}

// union returns the smallest span that covers both. The zero span covers nothing.
func (s span) union(other span) span {
	if s.start == nil || bytes.Compare(other.start, s.start) < 0 {
		s.start = other.start
	}
	if bytes.Compare(other.end, s.end) > 0 {
		s.end = other.end
	}
	return s
}

// within returns the part of the span that other covers too.
func (s span) within(other span) span {
	if bytes.Compare(other.start, s.start) > 0 {
		s.start = other.start
	}
	return s.before(other.end)
}

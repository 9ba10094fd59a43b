// Package sorting is the meaning of SORT: it orders a list, a set or a sorted set by weights that other keys may hold.
package sorting

import (
	"bytes"
	"iter"

	"cairn/codec"
	"cairn/storage"
	"cairn/types"
	"cairn/types/hash"
	"cairn/types/list"
	"cairn/types/number"
	"cairn/types/ranks"
	"cairn/types/set"
	"cairn/types/str"
	"cairn/types/topn"
	"cairn/types/zset"
)

const errScore types.Error = "ERR One or more scores can't be converted into double"

// Pattern names, for each element, a string or a hash's field to look up.
// The zero pattern finds nothing.
type Pattern struct {
	self, starred         bool
	prefix, suffix, field []byte
}

// ParsePattern reads "#", or a key with a "*" and perhaps "->field". Like
// Redis, it looks for these marks only before the first zero byte.
func ParsePattern(pattern []byte) Pattern {
	marked := beforeZero(pattern)
	star := bytes.IndexByte(marked, '*')
	if star < 0 {
		return Pattern{self: string(marked) == "#"}
	}
	p := Pattern{starred: true, prefix: pattern[:star], suffix: pattern[star+1:]}
	if suffix, field, _ := bytes.Cut(marked[star+1:], []byte("->")); len(field) > 0 {
		p.suffix, p.field = suffix, p.suffix[len(suffix)+len("->"):]
	}
	return p
}

// NamesKeys reports whether the pattern reads other keys.
func (p Pattern) NamesKeys() bool { return p.starred }

func beforeZero(text []byte) []byte {
	text, _, _ = bytes.Cut(text, []byte{0})
	return text
}

// Request is a request to order the elements of a list, a set or a sorted set.
type Request struct {
	Source []byte
	// By gives the weights, if it names keys. Otherwise elements are their own.
	By Pattern
	// Get replaces each element with what these patterns find.
	Get []Pattern
	// Unsorted keeps the collection's own order.
	Unsorted          bool
	Descending, Alpha bool
	// Offset and Count pick from the order. A negative Count is all the rest.
	Offset, Count int64
	// Repeatable orders even an Unsorted set, whose own order means nothing.
	Repeatable bool

	storing     bool
	name, value []byte // Room for lookUp.
}

// Run shows each value of the result. It fails, if at all, before the first.
func (s *Request) Run(tx *storage.Tx, visit func(value []byte, found bool)) error {
	source := tx.Key(s.Source)
	if kind := source.Type(); kind != 0 && kind != list.Type && kind != set.Type && kind != zset.Type {
		return types.ErrWrongType
	}
	if s.Unsorted && s.Repeatable && source.Type() == set.Type {
		s.Unsorted, s.Alpha, s.By = false, true, Pattern{}
	}
	show := func(_ uint64, element []byte) {
		if len(s.Get) == 0 {
			visit(element, true)
		}
		for _, pattern := range s.Get {
			visit(s.lookUp(tx, pattern, element))
		}
	}
	all, from := ranks.Interval{From: 0, To: source.Tree(0).Len()}, ranks.Front
	if s.Unsorted && s.Descending && source.Type() != set.Type {
		from = ranks.Back
	}
	picked := all.Limit(from, max(s.Offset, 0), s.Count)
	if s.Unsorted {
		for element := range elementsOf(source, picked, from) {
			show(0, element)
		}
		return nil
	}
	ordered := topn.New(tx, picked.To, s.Descending)
	defer ordered.Release()
	for element := range elementsOf(source, all, ranks.Front) {
		weight, found := element, true
		if s.By.starred {
			weight, found = s.lookUp(tx, s.By, element)
		}
		if !s.weigh(ordered, element, weight, found) {
			return errScore
		}
	}
	ordered.Visit(picked.From, show)
	return nil
}

// Store makes the result a list, or deletes the key if it is empty. It returns the length.
func (s *Request) Store(tx *storage.Tx, destination []byte) (int, error) {
	s.storing, s.Repeatable = true, true
	result := list.List{Key: tx.Draft()}
	if err := s.Run(tx, func(value []byte, _ bool) { result.Push(ranks.Back, value) }); err != nil {
		return 0, err
	}
	length := result.Len()
	if length == 0 {
		tx.Key(destination).Delete()
	} else {
		result.Key.MoveTo(tx.Key(destination), "")
	}
	return length, nil
}

// weigh adds an element to a sorter, unless its weight should be a number and is not.
func (s *Request) weigh(to *topn.Sorter, element, weight []byte, found bool) (valid bool) {
	switch {
	case !s.Alpha:
		score, ok := 0.0, true
		if found {
			score, ok = codec.ParseFloat(weight)
		}
		to.Add(codec.OrderedBits(number.UnsignedZero(score)), element, element)
		return ok
	case !found:
		to.Add(0, nil, element)
	case s.storing:
		to.Add(1, weight, element)
	default: // For a reply, Redis compares C strings.
		to.Add(1, beforeZero(weight), element)
	}
	return true
}

// lookUp returns what a pattern finds for an element. It is valid until the next call.
func (s *Request) lookUp(tx *storage.Tx, p Pattern, element []byte) (value []byte, found bool) {
	if p.self {
		return element, true
	}
	if !p.starred {
		return nil, false
	}
	s.name = append(append(append(s.name[:0], p.prefix...), element...), p.suffix...)
	key := tx.Key(s.name)
	switch {
	case p.field != nil && key.Type() == hash.Type:
		value, found = hash.Of(key).Get(p.field)
	case p.field == nil && key.Type() == str.Type:
		value, found = key.Bytes().Slice(0, key.Bytes().Len()), true
	}
	// A key can be released only before the transaction opens anything else.
	s.value = append(s.value[:0], value...)
	if !bytes.Equal(s.name, s.Source) {
		key.Release()
	}
	return s.value, found
}

// elementsOf yields part of a list or a sorted set from either end, or of a set from its front.
func elementsOf(key storage.Key, within ranks.Interval, from ranks.End) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		switch key.Type() {
		case list.Type:
			list.List{Key: key}.Elements(within, from)(yield)
		case zset.Type:
			zset.SortedSet{Key: key}.Entries(within, from)(func(member []byte, _ float64) bool { return yield(member) })
		case set.Type:
			rank := 0
			for member := range set.Of(key).All() {
				rank++
				if rank > within.To || rank > within.From && !yield(member) {
					return
				}
			}
		}
	}
}

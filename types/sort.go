package types

import (
	"bytes"
	"iter"

	"cairn/codec"
	"cairn/storage"
)

const errSortScore Error = "ERR One or more scores can't be converted into double"

// SortPattern names, for each element, a string or a hash's field to look up.
// The zero pattern finds nothing.
type SortPattern struct {
	self, starred         bool
	prefix, suffix, field []byte
}

// ParseSortPattern reads "#", or a key with a "*" and perhaps "->field". Like
// Redis, it looks for these marks only before the first zero byte.
func ParseSortPattern(pattern []byte) SortPattern {
	marked := beforeZero(pattern)
	star := bytes.IndexByte(marked, '*')
	if star < 0 {
		return SortPattern{self: string(marked) == "#"}
	}
	p := SortPattern{starred: true, prefix: pattern[:star], suffix: pattern[star+1:]}
	if suffix, field, _ := bytes.Cut(marked[star+1:], []byte("->")); len(field) > 0 {
		p.suffix, p.field = suffix, p.suffix[len(suffix)+len("->"):]
	}
	return p
}

// NamesKeys reports whether the pattern reads other keys.
func (p SortPattern) NamesKeys() bool { return p.starred }

func beforeZero(text []byte) []byte {
	text, _, _ = bytes.Cut(text, []byte{0})
	return text
}

// Sort is a request to order the elements of a list, a set or a sorted set.
type Sort struct {
	Source []byte
	// By gives the weights, if it names keys. Otherwise elements are their own.
	By SortPattern
	// Get replaces each element with what these patterns find.
	Get []SortPattern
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
func (s *Sort) Run(tx *storage.Tx, visit func(value []byte, found bool)) error {
	source := tx.Key(s.Source)
	if kind := source.Type(); kind != 0 && kind != TypeList && kind != TypeSet && kind != TypeSortedSet {
		return ErrWrongType
	}
	if s.Unsorted && s.Repeatable && source.Type() == TypeSet {
		s.Unsorted, s.Alpha, s.By = false, true, SortPattern{}
	}
	show := func(_ uint64, element []byte) {
		if len(s.Get) == 0 {
			visit(element, true)
		}
		for _, pattern := range s.Get {
			visit(s.lookUp(tx, pattern, element))
		}
	}
	all, from := Interval{0, source.Tree(0).Len()}, Front
	if s.Unsorted && s.Descending && source.Type() != TypeSet {
		from = Back
	}
	picked := all.Limit(from, max(s.Offset, 0), s.Count)
	if s.Unsorted {
		for element := range elementsOf(source, picked, from) {
			show(0, element)
		}
		return nil
	}
	ordered := newSorter(tx, picked.To, s.Descending)
	defer ordered.release()
	for element := range elementsOf(source, all, Front) {
		weight, found := element, true
		if s.By.starred {
			weight, found = s.lookUp(tx, s.By, element)
		}
		if !s.weigh(ordered, element, weight, found) {
			return errSortScore
		}
	}
	ordered.visit(picked.From, show)
	return nil
}

// Store makes the result a list, or deletes the key if it is empty. It returns the length.
func (s *Sort) Store(tx *storage.Tx, destination []byte) (int, error) {
	s.storing, s.Repeatable = true, true
	result := List{tx.Draft()}
	if err := s.Run(tx, func(value []byte, _ bool) { result.Push(Back, value) }); err != nil {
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
func (s *Sort) weigh(to *sorter, element, weight []byte, found bool) (valid bool) {
	switch {
	case !s.Alpha:
		score, ok := 0.0, true
		if found {
			score, ok = codec.ParseFloat(weight)
		}
		to.add(codec.OrderedBits(unsignedZero(score)), element, element)
		return ok
	case !found:
		to.add(0, nil, element)
	case s.storing:
		to.add(1, weight, element)
	default: // For a reply, Redis compares C strings.
		to.add(1, beforeZero(weight), element)
	}
	return true
}

// lookUp returns what a pattern finds for an element. It is valid until the next call.
func (s *Sort) lookUp(tx *storage.Tx, p SortPattern, element []byte) (value []byte, found bool) {
	if p.self {
		return element, true
	}
	if !p.starred {
		return nil, false
	}
	s.name = append(append(append(s.name[:0], p.prefix...), element...), p.suffix...)
	key := tx.Key(s.name)
	switch {
	case p.field != nil && key.Type() == TypeHash:
		value, found = Hash{key}.Get(p.field)
	case p.field == nil && key.Type() == TypeString:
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
func elementsOf(key storage.Key, within Interval, from End) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		switch key.Type() {
		case TypeList:
			List{key}.Elements(within, from)(yield)
		case TypeSortedSet:
			SortedSet{key}.Entries(within, from)(func(member []byte, _ float64) bool { return yield(member) })
		case TypeSet:
			rank := 0
			for member := range (Set{key}).All() {
				if rank++; rank > within.To || rank > within.From && !yield(member) {
					return
				}
			}
		}
	}
}

// Package topn finds the first few of any number of values, in order and in bounded memory.
package topn

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sync"

	"cairn/storage"
)

const (
	// sorterBytes is how much a sorter holds in memory before it turns to the disk.
	sorterBytes = 2 << 20
	// itemBytes is about what an item costs besides its data.
	itemBytes = 64
	// pooledSorterBytes is the most that a sorter's buffers may take to be used again.
	pooledSorterBytes = 256 << 10
)

// Sorter orders any number of values by a number, then a text, then their order
// of arrival, and keeps the first few. It works in bounded memory.
type Sorter struct {
	tx         *storage.Tx
	keep       int
	descending bool // Of number and text. Arrival always ascends.

	// items is a heap with the last in order on top, once there are keep of them.
	items    []sortItem
	bytes    int // The capacity of all items' data, also of those past the slice's end.
	needed   int // The largest footprint that the transaction has been told of.
	arrivals uint64
	overflow *storage.Sorter // Once the items have outgrown their memory.
}

type sortItem struct {
	number, arrival uint64
	textBytes       int
	data            []byte // The text, and then the value.
}

func (i *sortItem) text() []byte { return i.data[:i.textBytes] }

func (i *sortItem) value() []byte { return i.data[i.textBytes:] }

var sorters = sync.Pool{New: func() any { return new(Sorter) }}

// New returns a Sorter that keeps the first keep values. Release should follow.
func New(tx *storage.Tx, keep int, descending bool) *Sorter {
	s := sorters.Get().(*Sorter)
	s.tx, s.keep, s.descending = tx, keep, descending
	return s
}

// Release lets the Sorter's memory be used again. It must not be used afterwards.
func (s *Sorter) Release() {
	if s.footprint() <= pooledSorterBytes {
		*s = Sorter{items: s.items[:0], bytes: s.bytes}
		sorters.Put(s)
	}
}

func (s *Sorter) footprint() int { return s.bytes + cap(s.items)*itemBytes }

func (s *Sorter) compare(a, b sortItem) int {
	order := cmp.Compare(a.number, b.number)
	if order == 0 {
		order = bytes.Compare(a.text(), b.text())
	}
	switch {
	case order == 0:
		return cmp.Compare(a.arrival, b.arrival)
	case s.descending:
		return -order
	}
	return order
}

// Add offers a value, with the number and the text that place it. It copies text and value.
func (s *Sorter) Add(number uint64, text, value []byte) {
	s.arrivals++
	item := sortItem{number, s.arrivals, len(text), text}
	switch n := len(s.items); {
	case n < s.keep:
		s.items = slices.Grow(s.items, 1)[:n+1]
		s.fill(&s.items[n], item, value)
		if n+1 == s.keep {
			for i := n / 2; i >= 0; i-- {
				s.siftDown(i)
			}
		}
	case n > 0 && s.compare(item, s.items[0]) < 0:
		s.fill(&s.items[0], item, value)
		s.siftDown(0)
	}
	footprint := s.footprint()
	if footprint > max(s.needed, pooledSorterBytes) {
		s.tx.NeedBuffer(footprint - s.needed)
		s.needed = footprint
	}
	if footprint > sorterBytes {
		s.spill()
	}
}

// fill uses a slot's buffer again.
func (s *Sorter) fill(slot *sortItem, item sortItem, value []byte) {
	item.data = append(append(slices.Grow(slot.data[:0], item.textBytes+len(value)), item.data...), value...)
	s.bytes += cap(item.data) - cap(slot.data)
	*slot = item
}

func (s *Sorter) siftDown(i int) {
	for child := 2*i + 1; child < len(s.items); i, child = child, 2*child+1 {
		if child+1 < len(s.items) && s.compare(s.items[child], s.items[child+1]) < 0 {
			child++
		}
		if s.compare(s.items[i], s.items[child]) > 0 {
			return
		}
		s.items[i], s.items[child] = s.items[child], s.items[i]
	}
}

func (s *Sorter) spill() {
	if s.overflow == nil {
		s.overflow = s.tx.NewSorter()
	}
	var key []byte
	for _, item := range s.items {
		key = s.appendKey(key[:0], item)
		s.overflow.Add(key, item.value())
	}
	s.items, s.bytes = nil, 0
}

// appendKey appends bytes that sort as compare does.
func (s *Sorter) appendKey(key []byte, item sortItem) []byte {
	const framingBytes = 8 + 2 + 8
	key = slices.Grow(key, item.textBytes+bytes.Count(item.text(), []byte{0})+framingBytes)
	key = binary.BigEndian.AppendUint64(key, item.number)
	for _, c := range item.text() {
		key = append(key, c)
		if c == 0 {
			key = append(key, 1)
		}
	}
	key = append(key, 0, 0) // Below anything with which a longer text goes on.
	if s.descending {
		for i := range key {
			key[i] = ^key[i]
		}
	}
	return binary.BigEndian.AppendUint64(key, item.arrival)
}

// Visit shows the kept values in order, after passing over some. Nothing may be added afterwards.
func (s *Sorter) Visit(skip int, visit func(number uint64, value []byte)) {
	if s.overflow == nil {
		slices.SortFunc(s.items, s.compare)
		for _, item := range s.items[skip:] {
			visit(item.number, item.value())
		}
		return
	}
	s.spill()
	rank := 0
	for key, value := range s.overflow.All() {
		number := binary.BigEndian.Uint64(key)
		if s.descending {
			number = ^number
		}
		rank++
		if rank > s.keep {
			return
		} else if rank > skip {
			visit(number, value)
		}
	}
}

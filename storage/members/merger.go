package members

import (
	"bytes"
	"slices"
	"sync"

	"cairn/storage/format"
	"cairn/storage/node"
)

// Part is some of a loose leaf's members: Count of them, from the name From on, up or down.
// An empty From is the leaf's end on that side.
type Part struct {
	From     []byte
	Count    int
	Backward bool
}

// Merger puts a loose leaf, or a part of it, together from layers of its members, which come from the newest to the oldest.
type Merger struct {
	shelf     format.Shelf
	keys      format.Span
	low, high []byte // The names in keys. High is nil for none.
	backward  bool
	wanted    int

	items []byte
	// known is what the earlier layers have said, in the order of reading. The layer that is being added
	// is merged with it into next, of which so many exist, and has passed the first few.
	known, next      []mergedItem
	existing, passed int
}

type mergedItem struct {
	from, name, value, to uint32 // Offsets in Merger.items.
	exists                bool
}

// keptMergerBytes is more than a full leaf takes.
const keptMergerBytes = 256 << 10

var mergers = sync.Pool{New: func() any { return new(Merger) }}

// NewMerger begins a part of a collection's leaf. It must be released.
func NewMerger(collection uint64, l node.Loose, p Part) *Merger {
	m := mergers.Get().(*Merger)
	*m = Merger{shelf: format.Shelf{ID: collection, Number: l.Shelf}, backward: p.Backward, wanted: p.Count,
		keys: m.keys, items: m.items[:0], known: m.known[:0], next: m.next[:0]}
	low, high := l.Low, l.High
	var room [8]byte
	if l.IsKeyless() {
		high = l.AppendName(room[:0], l.Entries)
	}
	if !p.Backward && bytes.Compare(p.From, low) > 0 {
		low = p.From
	}
	m.keys.Start = m.shelf.AppendKey(m.keys.Start[:0], low)
	switch {
	case p.Backward && len(p.From) > 0 && (len(high) == 0 || bytes.Compare(p.From, high) < 0):
		m.keys.End = append(m.shelf.AppendKey(m.keys.End[:0], p.From), 0)
	case len(high) > 0:
		m.keys.End = m.shelf.AppendKey(m.keys.End[:0], high)
	default:
		m.keys.End = format.Shelf{ID: collection, Number: l.Shelf + 1}.AppendKey(m.keys.End[:0], nil)
	}
	m.low, m.high = m.keys.Start[format.ShelfKeyBytes:], m.keys.End[format.ShelfKeyBytes:]
	return m
}

// Release ends the use of the merger.
func (m *Merger) Release() {
	if cap(m.items)+cap(m.keys.Start)+cap(m.keys.End) <= keptMergerBytes {
		mergers.Put(m)
	}
}

// Keys returns the span of the records that are wanted, and whether they must come from the last to the first.
func (m *Merger) Keys() (keys format.Span, backward bool) { return m.keys, m.backward }

func (m *Merger) keep(item mergedItem) (more bool) {
	if m.next = append(m.next, item); item.exists {
		m.existing++
	}
	return m.existing < m.wanted
}

// add takes the layer's next member, unless a newer layer has spoken of it. Older layers cannot
// take a member away, so a layer may end once enough are known up to where it has come.
func (m *Merger) add(name, value []byte, external, exists bool) (more bool) {
	for m.passed < len(m.known) {
		newer := m.known[m.passed]
		order := bytes.Compare(m.items[newer.name:newer.value], name)
		if order != 0 && order > 0 != m.backward {
			break
		}
		m.passed++
		if more = m.keep(newer); !more || order == 0 {
			return more
		}
	}
	from := len(m.items)
	m.items = node.AppendItem(m.items, name, value, external)
	to := len(m.items)
	return m.keep(mergedItem{uint32(from), uint32(to - len(value) - len(name)), uint32(to - len(value)), uint32(to), exists})
}

// AddRecord takes the next record of a layer of the tables, and reports whether it wants more of that.
func (m *Merger) AddRecord(key, stored []byte, exists bool) (more bool) {
	value, external := format.SplitMemberValue(stored)
	return m.add(key[format.ShelfKeyBytes:], value, external, exists)
}

// EndLayer comes after the last record of each layer.
func (m *Merger) EndLayer() {
	if len(m.next) > 0 {
		m.known, m.next = append(m.next, m.known[m.passed:]...), m.known[:0]
	}
	m.existing, m.passed = 0, 0
}

func (m *Merger) addItem(item []byte, exists bool) (more bool) {
	name, value, external := node.SplitItem(item)
	return bytes.Compare(name, m.low) >= 0 && (len(m.high) == 0 || bytes.Compare(name, m.high) < 0) && m.add(name, value, external, exists)
}

// AddTable takes a table as a layer.
func (m *Merger) AddTable(t *Table) {
	start := m.keys.Start
	if m.backward {
		start = m.keys.End
	}
	shelf, name := format.SplitMemberKey(start)
	for member := range t.walk(shelf, name, m.backward) {
		if member.Shelf != m.shelf || !m.addItem(member.Item, member.Exists) {
			break
		}
	}
	m.EndLayer()
}

// AddLeaf takes an older state of the leaf as the last layer, when reading forward.
func (m *Merger) AddLeaf(older node.Node) {
	for i, _ := older.Search(m.low, 0); i < older.Count() && m.addItem(older.Item(i), true); {
		i++
	}
	m.EndLayer()
}

// Leaf returns a node of the wanted members that exist. Room gives the memory for it.
func (m *Merger) Leaf(room func(bytes int) []byte) node.Node {
	m.known = slices.DeleteFunc(m.known, func(item mergedItem) bool { return !item.exists })
	if m.known = m.known[:min(len(m.known), m.wanted)]; m.backward {
		slices.Reverse(m.known)
	}
	return node.BuildIn(room, 0, len(m.known), func(i int) []byte { return m.items[m.known[i].from:m.known[i].to] })
}

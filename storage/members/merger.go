package members

import (
	"bytes"
	"sync"

	"cairn/storage/format"
	"cairn/storage/node"
)

// Merger puts a loose leaf together from layers of its members, which come from the newest to the oldest.
type Merger struct {
	keys  format.Span
	items []byte
	// known is what the earlier layers have said, in order. The layer that is being added
	// is merged with it into next, and has passed the first few.
	known, next []mergedItem
	passed      int
	leaf        node.Builder
}

type mergedItem struct {
	from, to uint32
	exists   bool
}

// keptMergerBytes is more than a full leaf takes.
const keptMergerBytes = 256 << 10

var mergers = sync.Pool{New: func() any { return new(Merger) }}

// NewMerger begins a leaf whose members have these keys, which lie on one shelf. It must be released.
func NewMerger(keys format.Span) *Merger {
	m := mergers.Get().(*Merger)
	m.keys, m.items, m.known, m.next, m.passed = keys, m.items[:0], m.known[:0], m.next[:0], 0
	return m
}

// Release ends the use of the merger.
func (m *Merger) Release() {
	if cap(m.items) <= keptMergerBytes {
		mergers.Put(m)
	}
}

// add takes the layer's next member, unless a newer layer has spoken of it.
func (m *Merger) add(name, value []byte, external, exists bool) {
	for ; m.passed < len(m.known); m.passed++ {
		newer := m.known[m.passed]
		other, _, _ := node.SplitItem(m.items[newer.from:newer.to])
		if order := bytes.Compare(other, name); order == 0 {
			return
		} else if order > 0 {
			break
		}
		m.next = append(m.next, newer)
	}
	from := len(m.items)
	m.items = node.AppendItem(m.items, name, value, external)
	m.next = append(m.next, mergedItem{uint32(from), uint32(len(m.items)), exists})
}

// AddRecord takes the next record of a layer of the tables. It must lie within the leaf's keys.
func (m *Merger) AddRecord(key, stored []byte, exists bool) {
	value, external := format.SplitMemberValue(stored)
	m.add(key[format.ShelfKeyBytes:], value, external, exists)
}

// EndLayer comes after the last record of each layer.
func (m *Merger) EndLayer() {
	if len(m.next) > 0 {
		m.known, m.next = append(m.next, m.known[m.passed:]...), m.known[:0]
	}
	m.passed = 0
}

// isPast reports whether a member lies after the leaf's keys.
func (m *Merger) isPast(shelf format.Shelf, name []byte) bool {
	own, _ := format.SplitMemberKey(m.keys.Start)
	last, high := format.SplitMemberKey(m.keys.End)
	return shelf != own || last == own && bytes.Compare(name, high) >= 0
}

// AddTable takes a table as a layer.
func (m *Merger) AddTable(t *Table) {
	for member := range t.From(format.SplitMemberKey(m.keys.Start)) {
		name, value, external := node.SplitItem(member.Item)
		if m.isPast(member.Shelf, name) {
			break
		}
		m.add(name, value, external, member.Exists)
	}
	m.EndLayer()
}

// AddLeaf takes an older state of the leaf as the last layer.
func (m *Merger) AddLeaf(older node.Node) {
	shelf, low := format.SplitMemberKey(m.keys.Start)
	for i, _ := older.Search(low, 0); i < older.Count(); i++ {
		name, value, external := node.SplitItem(older.Item(i))
		if m.isPast(shelf, name) {
			break
		}
		m.add(name, value, external, true)
	}
	m.EndLayer()
}

// Leaf returns a new node of the members that exist.
func (m *Merger) Leaf() node.Node {
	m.leaf.Reset()
	for _, item := range m.known {
		if item.exists {
			m.leaf.Add(m.items[item.from:item.to])
		}
	}
	return m.leaf.Node(0)
}

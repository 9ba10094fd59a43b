package node

import (
	"bytes"
	"encoding/binary"

	"cairn/storage/format"
)

// Loose is a leaf that has no page. Each of its items is a record of its own, a member, so that
// one can be written without the others. In the branch above, its item is marked as external:
//
//	key: Low | value: uvarint(Shelf) | High | Child
type Loose struct {
	// Child's Page names no record. It is new whenever the leaf's members change owner.
	Child
	Shelf format.ShelfNumber
	// Its members are those on the shelf from Low up to, but without, High. An empty High is none.
	// These bounds never widen, so what was deleted outside them is never read again.
	// On a keyless shelf, Low is the first member's name and High is empty.
	Low, High []byte
}

// IsLoose reports whether item i of a branch is a loose leaf.
func (n Node) IsLoose(i int) bool { return n[n.Offset(i)]&1 != 0 }

// Loose returns the loose leaf that is item i of a branch.
func (n Node) Loose(i int) Loose {
	low, value, _ := SplitItem(n.Item(i))
	shelf, size := binary.Uvarint(value)
	return Loose{n.Child(i), format.ShelfNumber(shelf), low, value[size : len(value)-ChildBytes]}
}

// Item returns the leaf's item for the branch above it.
func (l Loose) Item() []byte {
	child := l.Encode()
	item := binary.AppendUvarint(AppendItem(nil, l.Low, nil, true), uint64(l.Shelf))
	return append(append(item, l.High...), child[:]...)
}

// IsKeyless reports whether the leaf is a list's.
func (l Loose) IsKeyless() bool { return l.Shelf&format.ShelfKeyless != 0 }

// Admits reports whether a key lies within the bounds of a leaf that has keys.
func (l Loose) Admits(key []byte) bool {
	return bytes.Compare(l.Low, key) <= 0 && (len(l.High) == 0 || bytes.Compare(key, l.High) < 0)
}

// AppendName appends the name of a keyless leaf's member at an index, which may lie outside the leaf.
func (l Loose) AppendName(dst []byte, index int) []byte {
	return binary.BigEndian.AppendUint64(dst, binary.BigEndian.Uint64(l.Low)+uint64(index))
}

// Members covers the records of the leaf's members, in a collection.
func (l Loose) Members(id uint64) format.Span {
	if l.IsKeyless() {
		var room [8]byte
		return format.Shelf{ID: id, Number: l.Shelf}.Span(l.Low, l.AppendName(room[:0], l.Entries))
	}
	return format.Shelf{ID: id, Number: l.Shelf}.Span(l.Low, l.High)
}

// Reach covers all records that the leaf can ever hold. A list's leaf has its shelf to itself.
func (l Loose) Reach(id uint64) format.Span {
	if l.IsKeyless() {
		l.Low = nil
	}
	return format.Shelf{ID: id, Number: l.Shelf}.Span(l.Low, l.High)
}

// Pack returns a leaf with the items of a loose one as a page must have them.
func (l Loose) Pack(members Node) Node {
	if !l.IsKeyless() {
		return members
	}
	var packed Builder
	var item []byte
	for i := range members.Count() {
		_, value, external := SplitItem(members.Item(i))
		item = AppendItem(item[:0], nil, value, external)
		packed.Add(item)
	}
	return packed.Node(0)
}

// Rekeyed returns item i of a branch under a key that is not above any of those under it.
// A loose leaf keeps a key that is higher, since that is its bound.
func (n Node) Rekeyed(i int, key []byte) []byte {
	old, value, loose := SplitItem(n.Item(i))
	if loose && (n.Loose(i).IsKeyless() || bytes.Compare(old, key) > 0) {
		key = old
	}
	return AppendItem(nil, key, value, loose)
}

// WithoutLoose returns the node as it is once each of its loose leaves has a page under its number.
func (n Node) WithoutLoose() Node {
	if n.Height() == 0 {
		return n[:n.Size()]
	}
	items := n.Items(0, n.Count())
	for i := range items {
		if n.IsLoose(i) {
			items[i] = n.Loose(i).PackedItem(n.Child(i).Page)
		}
	}
	return Build(n.Height(), items...)
}

// PackedItem returns the item that takes the leaf's place in its branch once it has a page.
func (l Loose) PackedItem(page uint64) []byte {
	if l.IsKeyless() {
		l.Low = nil
	}
	return Child{page, l.Entries}.AppendItem(nil, l.Low)
}

// Separator is the key of item i of a branch, as a bound of the keys under it. A list has none.
func (n Node) Separator(i int) []byte {
	if n.IsLoose(i) && n.Loose(i).IsKeyless() {
		return nil
	}
	return n.Key(i)
}

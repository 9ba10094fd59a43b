// Package node lays out one node of a counted B+tree in bytes, and searches and edits it. The log
// holds such edits, so a replay needs this package but no tree.
package node

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
)

var le = binary.LittleEndian

// Node is one node of a tree, and may be followed by other bytes:
//
//	height u8 | count u16 | end of each item u32 | items
//	item: uvarint(key length << 1 | external) | key | value
//
// In a leaf (height 0), an external item's value is the number of the page that
// holds the real one. In a branch, an item's value is a child's page number and
// the number of entries under it. Its key is not above any of theirs, and is
// above all that come before; the first item's key means nothing. An external
// item of a branch is a [Loose] leaf.
type Node []byte

const (
	headerBytes = 3
	// ItemEndBytes is what an item takes in its node besides itself.
	ItemEndBytes = 4
	// ChildBytes is the length of the value of a branch's item.
	ChildBytes = 16

	// MaxBytes is the size past which a node splits, and a collection leaves its root.
	MaxBytes = 2 << 10
	// MaxValueBytes is the longest value that is kept in its leaf.
	MaxValueBytes = 768
	// MinBranchSplit keeps trees shallow even when their keys are huge.
	MinBranchSplit = 16
)

// Empty is a leaf without items.
var Empty = Node{0, 0, 0}

// Height is 0 for a leaf, and otherwise how many levels lie under the node.
func (n Node) Height() int { return int(n[0]) }

// Count is how many items the node has.
func (n Node) Count() int { return int(le.Uint16(n[1:])) }

// Offset is where item i begins, or for i = count where the node ends.
func (n Node) Offset(i int) int {
	first := headerBytes + ItemEndBytes*n.Count()
	if i == 0 {
		return first
	}
	return first + int(le.Uint32(n[headerBytes+ItemEndBytes*(i-1):]))
}

// Size is the node's length in bytes, without what follows it.
func (n Node) Size() int { return n.Offset(n.Count()) }

// Item returns item i, encoded.
func (n Node) Item(i int) []byte { return n[n.Offset(i):n.Offset(i+1)] }

// SplitItem undoes AppendItem.
func SplitItem(item []byte) (key, value []byte, external bool) {
	head, size := uint64(item[0]), 1
	if head >= 0x80 {
		head, size = binary.Uvarint(item)
	}
	end := size + int(head>>1)
	return item[size:end:end], item[end:len(item):len(item)], head&1 != 0
}

// Key returns the key of item i.
func (n Node) Key(i int) []byte {
	rest := n[n.Offset(i):]
	if head := int(rest[0]); head < 0x80 {
		return rest[1 : 1+head>>1 : 1+head>>1]
	}
	key, _, _ := SplitItem(rest)
	return key
}

// AppendItem appends an encoded item. The value of an external one is the number of the page that holds the real value.
func AppendItem(dst, key, value []byte, external bool) []byte {
	head := uint64(len(key)) << 1
	if external {
		head |= 1
	}
	return append(append(binary.AppendUvarint(dst, head), key...), value...)
}

// Child is the value of a branch's item.
type Child struct {
	Page    uint64
	Entries int
}

// Encode returns the value of the child's item.
func (c Child) Encode() (value [ChildBytes]byte) {
	le.PutUint64(value[:], c.Page)
	le.PutUint64(value[8:], uint64(c.Entries))
	return value
}

// AppendItem appends the child's item under a key.
func (c Child) AppendItem(dst, key []byte) []byte {
	value := c.Encode()
	return AppendItem(dst, key, value[:], false)
}

// Child returns the value of item i of a branch.
func (n Node) Child(i int) Child {
	value := n[n.Offset(i+1)-ChildBytes:]
	return Child{le.Uint64(value), int(le.Uint64(value[8:]))}
}

// Page returns the page that item i refers to, if it does.
func (n Node) Page(i int) (number uint64, ok bool) {
	_, value, external := SplitItem(n.Item(i))
	if external != (n.Height() == 0) { // It is a value in its leaf, or a loose leaf.
		return 0, false
	}
	return le.Uint64(value), true
}

// EntriesBefore counts the entries under the first i items.
func (n Node) EntriesBefore(i int) int {
	if n.Height() == 0 {
		return i
	}
	items, sum := n[n.Offset(0):], 0
	for ends := n[headerBytes : headerBytes+ItemEndBytes*i]; len(ends) >= ItemEndBytes; ends = ends[ItemEndBytes:] {
		sum += int(le.Uint64(items[le.Uint32(ends)-8:]))
	}
	return sum
}

// Entries counts the entries in or under the node.
func (n Node) Entries() int { return n.EntriesBefore(n.Count()) }

// Search returns the first item from index low on whose key is not below key.
func (n Node) Search(key []byte, low int) (index int, found bool) {
	for high := n.Count(); low < high; {
		middle := (low + high) / 2
		switch order := bytes.Compare(n.Key(middle), key); {
		case order < 0:
			low = middle + 1
		case order > 0:
			high = middle
		default:
			return middle, true
		}
	}
	return low, false
}

// Splittable reports whether the node is too large, and has enough items to be split.
func (n Node) Splittable() bool {
	return n.Size() > MaxBytes && (n.Height() == 0 && n.Count() > 1 || n.Count() >= MinBranchSplit)
}

// Items returns the items from index from up to to.
func (n Node) Items(from, to int) [][]byte {
	items := make([][]byte, 0, to-from)
	for i := from; i < to; i++ {
		items = append(items, n.Item(i))
	}
	return items
}

// Build returns a new node of encoded items.
func Build(height int, items ...[]byte) Node {
	return BuildIn(func(bytes int) []byte { return make([]byte, 0, bytes) }, height, len(items), func(i int) []byte { return items[i] })
}

// BuildIn is Build for so many items, in the empty buffer that room returns.
func BuildIn(room func(bytes int) []byte, height, count int, item func(i int) []byte) Node {
	size := headerBytes + ItemEndBytes*count
	for i := range count {
		size += len(item(i))
	}
	n := le.AppendUint16(append(room(size), byte(height)), uint16(count))
	first := headerBytes + ItemEndBytes*count
	n = n[:first]
	for i := range count {
		n = append(n, item(i)...)
		le.PutUint32(n[headerBytes+ItemEndBytes*i:], uint32(len(n)-first))
	}
	return n
}

// Splice edits the node at offset at of value in place: it replaces remove
// items from index on with item, or with nothing if that is empty.
func Splice(value []byte, at, index, remove int, item []byte) []byte {
	n := Node(value[at:])
	count, from, to := n.Count()-remove, n.Offset(index), n.Offset(index+remove)
	var end [ItemEndBytes]byte
	le.PutUint32(end[:], uint32(from-n.Offset(0)+len(item)))
	newEnds := end[:0]
	if len(item) > 0 {
		newEnds, count = end[:], count+1
	}
	ends := at + headerBytes
	value = slices.Replace(value, at+from, at+to, item...)
	value = slices.Replace(value, ends+ItemEndBytes*index, ends+ItemEndBytes*(index+remove), newEnds...)
	le.PutUint16(value[at+1:], uint16(count))
	growth := uint32(len(item) - (to - from))
	later := value[ends+ItemEndBytes*index+len(newEnds) : ends+ItemEndBytes*count]
	for ; len(later) >= ItemEndBytes; later = later[ItemEndBytes:] {
		le.PutUint32(later, le.Uint32(later)+growth)
	}
	return value
}

// IsLeaf reports whether bytes of any kind are a well-formed leaf with items.
func IsLeaf(n Node) bool {
	if len(n) < headerBytes || n.Height() != 0 || n.Count() == 0 || n.Offset(0) > len(n) || n.Size() != len(n) {
		return false
	}
	for i := range n.Count() {
		from, to := n.Offset(i), n.Offset(i+1)
		if from > to || to > len(n) || !IsLeafItem(n[from:to]) {
			return false
		}
	}
	return true
}

// IsLeafItem reports whether bytes of any kind are a well-formed item of a leaf.
func IsLeafItem(item []byte) bool {
	head, size := binary.Uvarint(item)
	rest := uint64(len(item) - size)
	return size > 0 && head>>1 <= rest && (head&1 == 0 || rest-head>>1 == 8)
}

// SearchUnsorted returns the key's index in a leaf, or the end.
func (n Node) SearchUnsorted(key []byte) (index int, found bool) {
	count := n.Count()
	for i := range count {
		if bytes.Equal(n.Key(i), key) {
			return i, true
		}
	}
	return count, false
}

// Tops yields the top node of each tree of a collection, from the body of its root.
func Tops(body []byte) iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for rest := body; len(rest) > 0 && yield(Node(rest)); {
			rest = rest[Node(rest).Size():]
		}
	}
}

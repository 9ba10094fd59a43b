package storage

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// node is one node of a tree, and may be followed by other bytes:
//
//	height u8 | count u16 | end of each item u32 | items
//	item: uvarint(key length << 1 | external) | key | value
//
// In a leaf (height 0), an external item's value is the number of the page that
// holds the real one. In a branch, an item's value is a child's page number and
// the number of entries under it. Its key is not above any of theirs, and is
// above all that come before; the first item's key means nothing.
type node []byte

const (
	nodeHeaderBytes = 3
	itemEndBytes    = 4
	childBytes      = 16

	// nodeBytes is the size past which a node splits, and a collection leaves its root.
	nodeBytes = 2 << 10
	// maxItemValueBytes is the longest value that is kept in its leaf.
	maxItemValueBytes = 768
	// minBranchSplit keeps trees shallow even when their keys are huge.
	minBranchSplit = 16
)

var emptyNode = node{0, 0, 0}

func (n node) height() int { return int(n[0]) }

func (n node) count() int { return int(le.Uint16(n[1:])) }

// offset is where item i begins, or for i = count where the node ends.
func (n node) offset(i int) int {
	first := nodeHeaderBytes + itemEndBytes*n.count()
	if i == 0 {
		return first
	}
	return first + int(le.Uint32(n[nodeHeaderBytes+itemEndBytes*(i-1):]))
}

func (n node) size() int { return n.offset(n.count()) }

func (n node) item(i int) []byte { return n[n.offset(i):n.offset(i+1)] }

func splitItem(item []byte) (key, value []byte, external bool) {
	head, size := uint64(item[0]), 1
	if head >= 0x80 {
		head, size = binary.Uvarint(item)
	}
	end := size + int(head>>1)
	return item[size:end:end], item[end:len(item):len(item)], head&1 != 0
}

func (n node) key(i int) []byte {
	rest := n[n.offset(i):]
	if head := int(rest[0]); head < 0x80 {
		return rest[1 : 1+head>>1 : 1+head>>1]
	}
	key, _, _ := splitItem(rest)
	return key
}

func appendItem(dst, key, value []byte, external bool) []byte {
	head := uint64(len(key)) << 1
	if external {
		head |= 1
	}
	return append(append(binary.AppendUvarint(dst, head), key...), value...)
}

// child is the value of a branch's item.
type child struct {
	page    uint64
	entries int
}

func (c child) encode() (value [childBytes]byte) {
	le.PutUint64(value[:], c.page)
	le.PutUint64(value[8:], uint64(c.entries))
	return value
}

func (c child) appendItem(dst, key []byte) []byte {
	value := c.encode()
	return appendItem(dst, key, value[:], false)
}

func (n node) child(i int) child {
	value := n[n.offset(i+1)-childBytes:]
	return child{le.Uint64(value), int(le.Uint64(value[8:]))}
}

// page returns the page that item i refers to, if it does.
func (n node) page(i int) (number uint64, ok bool) {
	_, value, external := splitItem(n.item(i))
	if n.height() == 0 && !external {
		return 0, false
	}
	return le.Uint64(value), true
}

// entriesBefore counts the entries under the first i items.
func (n node) entriesBefore(i int) int {
	if n.height() == 0 {
		return i
	}
	items, sum := n[n.offset(0):], 0
	for ends := n[nodeHeaderBytes : nodeHeaderBytes+itemEndBytes*i]; len(ends) >= itemEndBytes; ends = ends[itemEndBytes:] {
		sum += int(le.Uint64(items[le.Uint32(ends)-8:]))
	}
	return sum
}

func (n node) entries() int { return n.entriesBefore(n.count()) }

// search returns the first item from index low on whose key is not below key.
func (n node) search(key []byte, low int) (index int, found bool) {
	for high := n.count(); low < high; {
		middle := (low + high) / 2
		switch order := bytes.Compare(n.key(middle), key); {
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

func (n node) splittable() bool {
	return n.size() > nodeBytes && (n.height() == 0 && n.count() > 1 || n.count() >= minBranchSplit)
}

// items returns the items from index from up to to.
func (n node) items(from, to int) [][]byte {
	items := make([][]byte, 0, to-from)
	for i := from; i < to; i++ {
		items = append(items, n.item(i))
	}
	return items
}

func buildNode(height int, items ...[]byte) node {
	size := 0
	for _, item := range items {
		size += itemEndBytes + len(item)
	}
	n := le.AppendUint16(append(make([]byte, 0, nodeHeaderBytes+size), byte(height)), uint16(len(items)))
	end := 0
	for _, item := range items {
		end += len(item)
		n = le.AppendUint32(n, uint32(end))
	}
	for _, item := range items {
		n = append(n, item...)
	}
	return n
}

// spliceNode edits the node at offset at of value in place: it replaces remove
// items from index on with item, or with nothing if that is empty.
func spliceNode(value []byte, at, index, remove int, item []byte) []byte {
	n := node(value[at:])
	count, from, to := n.count()-remove, n.offset(index), n.offset(index+remove)
	var end [itemEndBytes]byte
	le.PutUint32(end[:], uint32(from-n.offset(0)+len(item)))
	newEnds := end[:0]
	if len(item) > 0 {
		newEnds, count = end[:], count+1
	}
	ends := at + nodeHeaderBytes
	value = slices.Replace(value, at+from, at+to, item...)
	value = slices.Replace(value, ends+itemEndBytes*index, ends+itemEndBytes*(index+remove), newEnds...)
	le.PutUint16(value[at+1:], uint16(count))
	growth := uint32(len(item) - (to - from))
	later := value[ends+itemEndBytes*index+len(newEnds) : ends+itemEndBytes*count]
	for ; len(later) >= itemEndBytes; later = later[itemEndBytes:] {
		le.PutUint32(later, le.Uint32(later)+growth)
	}
	return value
}

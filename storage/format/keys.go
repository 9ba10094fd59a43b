// Package format lays out the keys of a store's records and the header of a root, and has the spans of
// keys and the number coding that go with them. It does no I/O. docs/storage-format.md describes the bytes.
package format

import "encoding/binary"

// CatalogKey is the key of the catalog's record. No key is lower.
var CatalogKey = []byte{TagCatalog}

// A record key begins with a tag that gives its kind.
const (
	TagCatalog byte = iota // The one record that says what a checkpoint holds.
	TagGarbage             // kind, id u64, number u64
	TagHint                // namespace, time u64, name
	TagPage                // id u64, number u64
	TagRoot                // namespace, slot u16, name
	TagGlobal              // name
	TagMember              // id u64, shelf u64, name
	TagCount               // How many kinds there are.
)

// FirstID leaves the numbers below it to the first namespaces, which are those
// of their databases, and to chunks, which are numbered by their place.
const FirstID = 1 << 32

const slotBytes = 2

var le = binary.LittleEndian

// AppendNamespace appends what the keys of a namespace's roots or hints begin with.
func AppendNamespace(dst []byte, tag byte, namespace uint64) []byte {
	return binary.AppendUvarint(append(dst, tag), namespace)
}

// NamespaceSpan covers the roots or the hints of a namespace.
func NamespaceSpan(tag byte, namespace uint64) Span {
	return PrefixSpan(AppendNamespace(nil, tag, namespace))
}

// AppendSlot appends the key of a root up to its name. Outside a cluster the slot is 0.
func AppendSlot(dst []byte, namespace uint64, slot int) []byte {
	return binary.BigEndian.AppendUint16(AppendNamespace(dst, TagRoot, namespace), uint16(slot))
}

// SlotOfRoot returns the hash slot in a root's key.
func SlotOfRoot(key []byte) int {
	_, n := binary.Uvarint(key[1:])
	return int(binary.BigEndian.Uint16(key[1+n:]))
}

// SplitRootKey returns the namespace and the Redis key's name in a root's key.
func SplitRootKey(key []byte) (namespace uint64, name []byte) {
	namespace, n := binary.Uvarint(key[1:])
	return namespace, key[1+n+slotBytes:]
}

// AppendHintKey appends the key of an expiry hint, which has the sweeper visit a Redis key after a Unix millisecond.
func AppendHintKey(dst []byte, namespace uint64, at int64, name []byte) []byte {
	return append(binary.BigEndian.AppendUint64(AppendNamespace(dst, TagHint, namespace), uint64(at)), name...)
}

// SplitHintKey undoes AppendHintKey.
func SplitHintKey(key []byte) (namespace uint64, at int64, name []byte) {
	namespace, n := binary.Uvarint(key[1:])
	return namespace, int64(binary.BigEndian.Uint64(key[1+n:])), key[1+n+8:]
}

// PageID names a page. Neither ids nor the numbers of tree pages are ever used twice.
type PageID struct{ ID, Number uint64 }

// PageKeyBytes is the length of a page's key.
const PageKeyBytes = 17

// AppendKey appends the key of the page's record.
func (p PageID) AppendKey(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(dst, TagPage), p.ID), p.Number)
}

// SplitPageKey undoes PageID.AppendKey.
func SplitPageKey(key []byte) PageID {
	return PageID{binary.BigEndian.Uint64(key[1:]), binary.BigEndian.Uint64(key[9:])}
}

// PageSpan covers the pages from one up to, but without, another.
func PageSpan(from, to PageID) Span { return Span{from.AppendKey(nil), to.AppendKey(nil)} }

// CollectionSpan covers all pages under an id.
func CollectionSpan(id uint64) Span { return PageSpan(PageID{id, 0}, PageID{id + 1, 0}) }

// GarbageKind says what an entry of the garbage queue asks to delete.
type GarbageKind byte

const (
	// GarbageNamespace: everything in the flushed namespace id.
	GarbageNamespace GarbageKind = iota
	// GarbageIntent: the pages of id from number up to the number in the value,
	// written ahead by a transaction that did not commit.
	GarbageIntent
	// GarbageList: the pages of id that its page number lists, and that page.
	GarbageList
	// GarbageSpans: the spans of members that its page number lists, and that page.
	GarbageSpans
)

// Garbage is an entry of the garbage queue, which lists what is to be deleted in the background.
type Garbage struct {
	Kind GarbageKind
	PageID
}

// Key returns the key of the entry's record.
func (g Garbage) Key() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{TagGarbage, byte(g.Kind)}, g.ID), g.Number)
}

// SplitGarbageKey undoes Garbage.Key.
func SplitGarbageKey(key []byte) Garbage { return Garbage{GarbageKind(key[1]), SplitPageKey(key[1:])} }

// ChunkBytes is the size of the pieces of a long string. One holds a dense HyperLogLog.
const ChunkBytes = 16 << 10

// IntendedPages returns the pages that an intent covers, given its record's value.
func (g Garbage) IntendedPages(value []byte) Span {
	return PageSpan(g.PageID, PageID{g.ID, le.Uint64(value)})
}

package storage

import "encoding/binary"

// A record key begins with a tag that gives its kind.
const (
	tagCatalog byte = iota // The one record that says what a checkpoint holds.
	tagGarbage             // kind, id u64, number u64
	tagHint                // namespace, time u64, name
	tagPage                // id u64, number u64
	tagRoot                // namespace, slot u16, name
	tagGlobal              // name
	tagCount
)

// firstID leaves the numbers below it to the first namespaces, which are those
// of their databases, and to chunks, which are numbered by their place.
const firstID = 1 << 32

const slotBytes = 2

var be, le = binary.BigEndian, binary.LittleEndian

func appendNamespace(dst []byte, tag byte, namespace uint64) []byte {
	return binary.AppendUvarint(append(dst, tag), namespace)
}

func namespaceSpan(tag byte, namespace uint64) span {
	return prefixSpan(appendNamespace(nil, tag, namespace))
}

func appendSlot(dst []byte, namespace uint64, slot int) []byte {
	return be.AppendUint16(appendNamespace(dst, tagRoot, namespace), uint16(slot))
}

func (s *Store) appendRootKey(dst []byte, namespace uint64, name []byte) []byte {
	return append(appendSlot(dst, namespace, s.slotOf(name)), name...)
}

func slotOfRoot(key []byte) int {
	_, n := binary.Uvarint(key[1:])
	return int(be.Uint16(key[1+n:]))
}

func splitRootKey(key []byte) (namespace uint64, name []byte) {
	namespace, n := binary.Uvarint(key[1:])
	return namespace, key[1+n+slotBytes:]
}

func appendHintKey(dst []byte, namespace uint64, at int64, name []byte) []byte {
	return append(be.AppendUint64(appendNamespace(dst, tagHint, namespace), uint64(at)), name...)
}

func splitHintKey(key []byte) (namespace uint64, at int64, name []byte) {
	namespace, n := binary.Uvarint(key[1:])
	return namespace, int64(be.Uint64(key[1+n:])), key[1+n+8:]
}

// pageID names a page. Neither ids nor the numbers of tree pages are ever used twice.
type pageID struct{ id, number uint64 }

const pageKeyBytes = 17

func (p pageID) appendKey(dst []byte) []byte {
	return be.AppendUint64(be.AppendUint64(append(dst, tagPage), p.id), p.number)
}

func splitPageKey(key []byte) pageID { return pageID{be.Uint64(key[1:]), be.Uint64(key[9:])} }

func pageSpan(from, to pageID) span { return span{from.appendKey(nil), to.appendKey(nil)} }

func collectionSpan(id uint64) span { return pageSpan(pageID{id, 0}, pageID{id + 1, 0}) }

// garbageKind says what an entry of the garbage queue asks to delete.
type garbageKind byte

const (
	// garbageNamespace: everything in the flushed namespace id.
	garbageNamespace garbageKind = iota
	// garbageIntent: the pages of id from number up to the number in the value,
	// written ahead by a transaction that did not commit.
	garbageIntent
	// garbageList: the pages of id that its page number lists, and that page.
	garbageList
)

type garbage struct {
	kind garbageKind
	pageID
}

func (g garbage) key() []byte {
	return be.AppendUint64(be.AppendUint64([]byte{tagGarbage, byte(g.kind)}, g.id), g.number)
}

func splitGarbageKey(key []byte) garbage { return garbage{garbageKind(key[1]), splitPageKey(key[1:])} }

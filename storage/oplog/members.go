package oplog

import (
	"encoding/binary"
	"slices"

	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/members"
	"cairn/storage/node"
)

// One change of a sorted set names its member in two or three keys. So a key leaves out
// its end, where at least minSharedBytes of that are also the end of the key before it.
const minSharedBytes = 16

// AppendMembers appends a Member operation for each edit.
func AppendMembers(dst []byte, edits []members.Edit) []byte {
	var previous []byte
	for i := range edits {
		e := &edits[i]
		key, value, external := node.SplitItem(e.Item)
		dst = binary.AppendUvarint(append(dst, Member, byte(e.Change)), e.ID)
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(e.Number)), e.Leaf)
		if shared := sharedEnd(previous, key); shared < minSharedBytes {
			dst = append(format.AppendBytes(dst, e.Item), 0)
		} else {
			var room [64]byte
			dst = format.AppendBytes(dst, node.AppendItem(room[:0], key[:len(key)-shared], value, external))
			dst = binary.AppendUvarint(dst, uint64(shared))
		}
		previous = key
	}
	return dst
}

// sharedEnd is how many whole words of 8 bytes are equal at the ends of a and b, in bytes.
func sharedEnd(a, b []byte) (shared int) {
	const word = 8
	for len(a) >= word && len(b) >= word && [word]byte(a[len(a)-word:]) == [word]byte(b[len(b)-word:]) {
		a, b, shared = a[:len(a)-word], b[:len(b)-word], shared+word
	}
	return shared
}

// member reads what follows the code of a Member. The item stays valid as long as the record does.
func (r *Reader) member() members.Edit {
	d := &r.rest
	change := d.Uint()
	e := members.Edit{Shelf: format.Shelf{ID: d.Uint(), Number: format.ShelfNumber(d.Uint())}, Leaf: d.Uint(), Item: d.Bytes()}
	requireMember(change <= uint64(members.Removed) && node.IsLeafItem(e.Item))
	e.Change = members.Change(change)
	if shared := d.Uint(); shared > 0 {
		requireMember(shared <= uint64(len(r.memberKey)))
		start, value, external := node.SplitItem(e.Item)
		e.Item = node.AppendItem(nil, slices.Concat(start, r.memberKey[len(r.memberKey)-int(shared):]), value, external)
	}
	requireMember(len(e.Item) <= members.MaxItemBytes)
	r.memberKey, _, _ = node.SplitItem(e.Item)
	return e
}

func requireMember(isSound bool) {
	if !isSound {
		fault.Must(fault.Corruptf("a log record has a bad member"))
	}
}

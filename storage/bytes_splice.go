package storage

import "slices"

// Splice replaces remove bytes from an offset on, which must lie within the
// string, with insert. It is for short strings: a chunked one is copied whole.
func (b Bytes) Splice(offset, remove int, insert []byte) {
	k := b.key
	if b.chunked() || b.Len()-remove+len(insert) > maxInlineBytes {
		old := b.Slice(0, b.Len())
		k.SetBytes(k.Type(), slices.Concat(old[:offset], insert, old[offset+remove:]), k.Deadline())
		return
	}
	k.touch()
	k.tx.splice(k.root, bodyOffset(k.root.value)+offset, remove, insert)
}

package storage

import "slices"

// Splice replaces remove bytes from an offset on, which must lie within the
// string, with insert. It is for short strings: if a chunked one changes its length, the rest is copied.
func (b Bytes) Splice(offset, remove int, insert []byte) {
	switch k := b.key; {
	case remove == len(insert):
		b.WriteAt(offset, insert)
	case !b.chunked() && b.Len()-remove+len(insert) <= maxInlineBytes:
		k.touch()
		k.tx.splice(k.root, bodyOffset(k.root.value)+offset, remove, insert)
	case remove < len(insert):
		b.WriteAt(offset, slices.Concat(insert, b.Slice(offset+remove, b.Len())))
	default:
		old := b.Slice(0, b.Len())
		k.SetBytes(k.Type(), slices.Concat(old[:offset], insert, old[offset+remove:]), k.Deadline())
	}
}

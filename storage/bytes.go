package storage

import (
	"iter"
	"slices"

	"cairn/storage/format"
)

const (
	// maxInlineBytes is the longest string kept in its root. It holds a sparse HyperLogLog.
	// Roots arrive in any order and are compacted again and again; new chunks are not.
	maxInlineBytes = 3 << 10
)

var zeroChunk [format.ChunkBytes]byte

// Bytes is a key's value as a string of bytes. A long one is chunked and sparse:
// a chunk that is missing or short stands for zeros.
type Bytes struct{ key Key }

// Bytes views the key as a string. A key that does not exist is empty.
func (k Key) Bytes() Bytes { return Bytes{k} }

// SetBytes makes the key a string with a deadline, or 0 for none, whatever it held.
func (k Key) SetBytes(kind format.Type, value []byte, deadline int64) {
	h := format.RootHeader{Type: kind, Deadline: deadline, Filed: deadline}
	if len(value) <= maxInlineBytes {
		if deadline == 0 {
			h.Filed = k.tx.plainHint(kind, len(value))
		}
		k.replace(h, value)
		k.touch()
		return
	}
	k.replace(h, nil)
	k.Bytes().WriteAt(0, value)
}

func (b Bytes) chunked() bool {
	return b.key.root.exists && b.key.root.value[1]&format.FlagChunked != 0
}

func (b Bytes) chunks() uint64 { return uint64((b.Len() + format.ChunkBytes - 1) / format.ChunkBytes) }

// Len is the string's length.
func (b Bytes) Len() int {
	if b.chunked() {
		return int(le.Uint64(b.key.body()))
	}
	return len(b.key.body())
}

// Pieces yields the bytes from offset from up to to, which must lie within the
// string, in order and without copying. Each piece is valid until the next.
func (b Bytes) Pieces(from, to int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !b.chunked() {
			_ = from >= to || yield(b.key.body()[from:to])
			return
		}
		tx, id, more := b.key.tx, b.key.header().ID, true
		for at := from; more && at < to; at += format.ChunkBytes - at%format.ChunkBytes {
			tx.lend(tx.pageKey(format.PageID{ID: id, Number: uint64(at / format.ChunkBytes)}), to-at, func(chunk []byte) {
				for start, end := at%format.ChunkBytes, min(format.ChunkBytes, at%format.ChunkBytes+to-at); more && start < end; {
					piece := pieceOf(chunk, start, end)
					start, more = start+len(piece), yield(piece)
				}
			})
		}
	}
}

// Piece returns the first of Pieces, valid until the next write: at least one byte, if from is below to.
func (b Bytes) Piece(from, to int) []byte {
	if !b.chunked() {
		return b.key.body()[from:to]
	}
	tx, start := b.key.tx, from%format.ChunkBytes
	chunk, _ := tx.read(tx.pageKey(format.PageID{ID: b.key.header().ID, Number: uint64(from / format.ChunkBytes)}))
	return pieceOf(chunk, start, min(format.ChunkBytes, start+to-from))
}

func pieceOf(chunk []byte, start, end int) []byte {
	if start >= len(chunk) {
		return zeroChunk[start:end]
	}
	return chunk[start:min(end, len(chunk))]
}

// Slice returns the bytes from offset from up to to as one slice. It copies if
// they lie in several pieces, so prefer Pieces where they may be many.
func (b Bytes) Slice(from, to int) []byte {
	first := b.Piece(from, to)
	if len(first) == to-from {
		return first
	}
	b.key.tx.NeedRecord(to - from)
	whole := append(make([]byte, 0, to-from), first...)
	for piece := range b.Pieces(from+len(first), to) {
		whole = append(whole, piece...)
	}
	return whole
}

// WriteAt writes data at an offset of a key that exists. The string grows with
// zeros to offset+len(data), even if data is empty. Data must not be the key's own bytes.
func (b Bytes) WriteAt(offset int, data []byte) {
	k, end := b.key, offset+len(data)
	k.touch()
	if !b.chunked() {
		if end <= maxInlineBytes {
			k.tx.overwrite(k.root, format.BodyOffset(k.root.value)+offset, data)
			return
		}
		b.spread()
	}
	length := b.Len()
	if end > length {
		b.setLength(end)
	}
	b.writeChunks(offset, data, length)
}

func (b Bytes) setLength(length int) {
	var field [8]byte
	le.PutUint64(field[:], uint64(length))
	b.key.tx.overwrite(b.key.root, format.BodyOffset(b.key.root.value), field[:])
}

// spread moves an inline string into chunks.
func (b Bytes) spread() {
	k, tx := b.key, b.key.tx
	h, inline := k.header(), tx.Clone(k.body())
	if h.Filed < 0 { // It is plain no more.
		h.Filed = 0
		k.setHeader(h)
	}
	h.Flags, h.ID = h.Flags|format.FlagChunked, tx.newID()
	var room [format.MaxRootHeaderBytes]byte
	tx.put(k.root, h.Encode(&room), zeroChunk[:8])
	b.setLength(len(inline))
	b.writeChunks(0, inline, 0)
}

// writeChunks knows that no chunk exists past oldLength, and spares the look-up.
func (b Bytes) writeChunks(offset int, data []byte, oldLength int) {
	tx, id := b.key.tx, b.key.header().ID
	if len(data) > format.ChunkBytes && !b.key.root.draft {
		tx.reserveForChunks(len(data))
	}
	for len(data) > 0 {
		start := offset % format.ChunkBytes
		part := data[:min(len(data), format.ChunkBytes-start)]
		chunk := tx.openPage(format.PageID{ID: id, Number: uint64(offset / format.ChunkBytes)})
		if offset-start >= oldLength && !chunk.loaded {
			chunk.assume(nil, false)
		}
		if len(part) == format.ChunkBytes || start == 0 && chunk.loaded && !chunk.exists {
			tx.put(chunk, nil, part)
		} else {
			tx.load(chunk)
			tx.overwrite(chunk, start, part)
		}
		offset, data = offset+len(part), data[len(part):]
		tx.spillIfLarge()
	}
}

// reserveForChunks grows the log record at once, where it would double again and again.
// It reserves no more than a transaction may hold without asking.
func (tx *Tx) reserveForChunks(bytes int) {
	bytes = min(bytes, tx.store.limits().ownPageBytes)
	bytes += (bytes/format.ChunkBytes + 2) * (format.PageKeyBytes + maxOpOverheadBytes)
	tx.ops = slices.Grow(tx.ops, bytes)
}

// Splice replaces remove bytes from an offset on, which must lie within the
// string, with insert. It is for short strings: if a chunked one changes its length, the rest is copied.
func (b Bytes) Splice(offset, remove int, insert []byte) {
	switch k := b.key; {
	case remove == len(insert):
		b.WriteAt(offset, insert)
	case !b.chunked() && b.Len()-remove+len(insert) <= maxInlineBytes:
		k.touch()
		k.tx.splice(k.root, format.BodyOffset(k.root.value)+offset, remove, insert)
	case remove < len(insert):
		b.WriteAt(offset, slices.Concat(insert, b.Slice(offset+remove, b.Len())))
	default:
		old := b.Slice(0, b.Len())
		k.SetBytes(k.Type(), slices.Concat(old[:offset], insert, old[offset+remove:]), k.Deadline())
	}
}

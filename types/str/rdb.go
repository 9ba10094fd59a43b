package str

import (
	"cairn/codec/rdb"
	"cairn/storage"
	"cairn/types"
)

func writeRDB(w *rdb.Writer, _ byte, key storage.Key) {
	value := key.Bytes()
	length := value.Len()
	if first := value.Piece(0, length); len(first) == length {
		w.String(first)
	} else {
		w.Pieces(length, value.Pieces(0, length))
	}
}

// readRDB stores a long string in whole chunks, as those are the cheapest to write.
func readRDB(d *types.Decoder, _ byte, key storage.Key) (empty bool) {
	const writeBytes = 8 * storage.ChunkBytes
	d.BeginString()
	d.Text = d.Text[:0]
	for offset, more := 0, true; more; {
		piece := d.Piece()
		d.Text, more = append(d.Text, piece...), len(piece) > 0
		n := len(d.Text)
		if more {
			n -= n % writeBytes
		}
		switch {
		case more && n == 0:
			continue
		case offset == 0:
			key.SetBytes(Type, d.Text[:n], 0)
		default:
			key.Bytes().WriteAt(offset, d.Text[:n])
		}
		offset, d.Text = offset+n, d.Text[:copy(d.Text, d.Text[n:])]
	}
	return false
}

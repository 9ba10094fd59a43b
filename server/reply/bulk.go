package reply

import "cairn/codec"

// EncloseBulk makes a string of the raw bytes written since from.
func (w *Writer) EncloseBulk(from Mark) {
	var room [24]byte
	w.insert(from, codec.AppendHeader(room[:0], codec.Bulk, int(w.Mark()-from)))
	w.EndBulk()
}

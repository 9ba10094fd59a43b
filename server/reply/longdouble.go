package reply

import "cairn/codec"

// LongDouble writes a double with all the digits of an 80-bit one. In RESP2 it is a string.
func (w *Writer) LongDouble(d codec.LongDouble) {
	if w.RESP3 {
		w.take(append(d.Append(append(w.buffer, ',')), '\r', '\n'))
	} else {
		w.Bulk(d.Append(nil))
	}
}

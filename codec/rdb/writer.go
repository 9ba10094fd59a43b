package rdb

import (
	"io"
	"math"
)

// Writer encodes to a stream, and keeps its checksum. It does not buffer. After a
// write has failed it does nothing, and Footer returns the error.
type Writer struct {
	out  io.Writer
	sum  uint64
	err  error
	room [9]byte
}

// NewWriter returns a writer to out.
func NewWriter(out io.Writer) *Writer { return &Writer{out: out} }

// Write writes bytes as they are. A Length and then so many bytes make a string.
func (w *Writer) Write(b []byte) (n int, err error) {
	if w.err == nil {
		w.sum = updateChecksum(w.sum, b)
		n, w.err = w.out.Write(b)
	}
	return n, w.err
}

func (w *Writer) put(b []byte) { _, _ = w.Write(b) } // Footer reports the error.

// Byte writes a type or an opcode.
func (w *Writer) Byte(b byte) { w.put(append(w.room[:0], b)) }

// Length writes a length or a count.
func (w *Writer) Length(n uint64) {
	switch {
	case n < 1<<6:
		w.Byte(length6Bit | byte(n))
	case n < 1<<14:
		w.put(be.AppendUint16(w.room[:0], length14Bit<<8|uint16(n)))
	case n <= math.MaxUint32:
		w.put(be.AppendUint32(append(w.room[:0], length32Bit), uint32(n)))
	default:
		w.put(be.AppendUint64(append(w.room[:0], length64Bit), n))
	}
}

// String writes a string, uncompressed.
func (w *Writer) String(b []byte) {
	w.Length(uint64(len(b)))
	w.put(b)
}

// Footer ends a payload.
func (w *Writer) Footer() error {
	w.put(le.AppendUint16(w.room[:0], Version))
	w.put(le.AppendUint64(w.room[:0], w.sum))
	return w.err
}

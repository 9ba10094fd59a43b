// Package reply builds a connection's replies in RESP2 or RESP3.
//
// A reply is built whole while its keys are locked, and sent after they are
// released. One too large for its share of memory goes to a temporary file, so
// neither a huge reply nor a slow client holds memory or a lock.
package reply

import (
	"strconv"

	"github.com/tidwall/redcon"

	"cairn/codec"
)

// Writer collects replies.
type Writer struct {
	// RESP3 chooses the protocol of what is written next.
	RESP3 bool
	spool
}

// NewWriter returns a writer that takes its memory and files from budget.
func NewWriter(budget *Budget) *Writer {
	return &Writer{spool: spool{budget: budget, allowance: freeBytes}}
}

// OK writes the status OK.
func (w *Writer) OK() { w.take(redcon.AppendOK(w.buffer)) }

// Status writes a simple string.
func (w *Writer) Status(text string) { w.take(redcon.AppendString(w.buffer, codec.OneLine(text))) }

// Error writes an error, whose text begins with its code.
func (w *Writer) Error(text string) { w.take(redcon.AppendError(w.buffer, codec.OneLine(text))) }

// Int writes an integer.
func (w *Writer) Int(n int) { w.Int64(int64(n)) }

// Int64 writes an integer.
func (w *Writer) Int64(n int64) { w.take(redcon.AppendInt(w.buffer, n)) }

// Flag writes the integer 1 or 0.
func (w *Writer) Flag(set bool) {
	if set {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Bool writes a boolean, which in RESP2 is a Flag.
func (w *Writer) Bool(b bool) {
	if w.RESP3 {
		w.take(append(w.buffer, '#', strconv.FormatBool(b)[0], '\r', '\n'))
	} else {
		w.Flag(b)
	}
}

// Bulk writes a string.
func (w *Writer) Bulk(b []byte) {
	if len(b) < freeBytes {
		w.take(redcon.AppendBulk(w.buffer, b))
		return
	}
	w.BeginBulk(len(b))
	w.Raw(b)
	w.EndBulk()
}

// BulkString writes a string.
func (w *Writer) BulkString(s string) { w.take(redcon.AppendBulkString(w.buffer, s)) }

// BulkOrNull writes a string if it was found, or else a null.
func (w *Writer) BulkOrNull(b []byte, found bool) {
	if found {
		w.Bulk(b)
	} else {
		w.Null()
	}
}

// BeginBulk begins a string whose bytes follow through Raw. EndBulk ends it.
func (w *Writer) BeginBulk(length int) {
	w.take(codec.AppendHeader(w.buffer, codec.Bulk, length))
	if size := len(w.buffer) + length + len("\r\n"); size > 2*w.allowance { // Doubling would copy it several times.
		w.reserve(size)
	}
}

// EndBulk ends a string.
func (w *Writer) EndBulk() { w.take(append(w.buffer, '\r', '\n')) }

// Text writes prose, which RESP3 marks as verbatim.
func (w *Writer) Text(s string) {
	if !w.RESP3 {
		w.BulkString(s)
		return
	}
	w.take(append(append(codec.AppendHeader(w.buffer, codec.Verbatim, len(s)+4), "txt:"...), s...))
	w.EndBulk()
}

// Double writes a double, which in RESP2 is a string.
func (w *Writer) Double(f float64) {
	if w.RESP3 {
		w.take(codec.AppendDouble(w.buffer, f))
		return
	}
	var room [32]byte
	w.take(redcon.AppendBulk(w.buffer, codec.AppendFloat(room[:0], f)))
}

// Null writes the null that stands for a missing string.
func (w *Writer) Null() { w.null(codec.Bulk) }

// NullArray writes the null that stands for a missing array.
func (w *Writer) NullArray() { w.null(codec.Array) }

func (w *Writer) null(kind byte) {
	if w.RESP3 {
		w.take(append(w.buffer, "_\r\n"...))
	} else {
		w.take(append(w.buffer, kind, '-', '1', '\r', '\n'))
	}
}

// Array begins an array of n replies.
func (w *Writer) Array(n int) { w.take(w.appendHeader(w.buffer, codec.Array, n)) }

// Map begins a map of n pairs.
func (w *Writer) Map(n int) { w.take(w.appendHeader(w.buffer, codec.Map, n)) }

// Set begins a set of n replies.
func (w *Writer) Set(n int) { w.take(w.appendHeader(w.buffer, codec.Set, n)) }

// Push begins a message of n replies that no command asked for.
func (w *Writer) Push(n int) { w.take(w.appendHeader(w.buffer, codec.Push, n)) }

// Strings writes an array of strings.
func (w *Writer) Strings(texts ...string) {
	w.Array(len(texts))
	for _, text := range texts {
		w.BulkString(text)
	}
}

// Enclose makes everything written since from an aggregate of n elements. It is
// for a length that is known only at the end. Kind is codec.Array, Map or Set.
func (w *Writer) Enclose(from Mark, kind byte, n int) {
	var room [24]byte
	w.insert(from, w.appendHeader(room[:0], kind, n))
}

// appendHeader writes any aggregate as an array in RESP2.
func (w *Writer) appendHeader(dst []byte, kind byte, n int) []byte {
	if !w.RESP3 {
		if kind == codec.Map {
			n *= 2
		}
		kind = codec.Array
	}
	return codec.AppendHeader(dst, kind, n)
}

// EncloseWithCursor makes an array of n elements of everything written since from. It puts a cursor
// before that, and before both the header of an array of so many parts. The output is moved only once.
func (w *Writer) EncloseWithCursor(from Mark, parts int, cursor string, n int) {
	var room [64]byte
	w.insert(from, codec.AppendHeader(redcon.AppendBulkString(codec.AppendHeader(room[:0], codec.Array, parts), cursor), codec.Array, n))
}

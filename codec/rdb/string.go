package rdb

import (
	"fmt"
	"math"
	"strconv"
)

// text is the string that is being read.
type text struct {
	form       byte   // Its first byte.
	left       uint64 // What Piece has yet to give.
	compressed uint64 // What is left of its LZF.
	made       []byte // Its digits, or the latest output of LZF.
}

// BeginString starts on a string in any encoding, and returns the length that it claims.
// Piece must then be called until it has no more.
func (r *Reader) BeginString() uint64 {
	t := &r.text
	t.form, t.made = r.Uint8(), t.made[:0]
	switch t.form {
	case stringInt8, stringInt16, stringInt32:
		t.made = strconv.AppendInt(t.made, r.Signed(1<<(t.form-stringInt8)), 10)
		t.left = uint64(len(t.made))
	case stringLZF:
		t.compressed = r.Length()
		if t.left = r.Length(); t.left == 0 {
			r.Fail(errLZF)
		}
	default:
		t.left = r.lengthAfter(t.form)
	}
	if r.err != nil {
		t.left = 0
	}
	return t.left
}

// Piece returns more of the string, valid until the next read, or nothing at its end.
func (r *Reader) Piece() (piece []byte) {
	t := &r.text
	switch {
	case t.left == 0:
		return nil
	case t.form == stringLZF:
		piece = r.expand()
	case t.form >= stringInt8:
		piece = t.made
	default:
		piece = r.some(t.left)
	}
	if r.err != nil {
		return nil
	}
	t.left -= uint64(len(piece))
	return piece
}

// String appends a string of at most Limit bytes.
func (r *Reader) String(dst []byte) []byte {
	dst, _ = r.AppendString(dst, r.Limit)
	return dst
}

// AppendString is String with a limit of its own. It returns Err too.
func (r *Reader) AppendString(dst []byte, limit uint64) ([]byte, error) {
	if r.BeginString() > limit {
		dst = r.tooLong(dst)
	}
	for r.text.left > 0 {
		dst = append(dst, r.Piece()...)
	}
	return dst, r.err
}

func (r *Reader) tooLong(dst []byte) []byte {
	if r.OnTooLong == nil {
		r.Fail(ErrTooLong)
		return dst
	}
	r.Fail(r.OnTooLong())
	r.skipPieces()
	return fmt.Appendf(dst, "the string before offset %d", r.Offset())
}

// SkipString reads a string and keeps nothing.
func (r *Reader) SkipString() {
	r.BeginString()
	r.skipPieces()
}

func (r *Reader) skipPieces() {
	for r.text.left > 0 {
		r.Piece()
	}
}

// appendRaw appends the next n bytes.
func (r *Reader) appendRaw(dst []byte, n uint64) []byte {
	if n > min(r.Limit, math.MaxInt32) {
		r.Fail(ErrTooLong)
	}
	for n > 0 && r.err == nil {
		piece := r.some(n)
		dst, n = append(dst, piece...), n-uint64(len(piece))
	}
	return dst
}

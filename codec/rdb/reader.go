package rdb

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
)

// Reader decodes a stream. It never allocates by a length that the stream claims.
type Reader struct {
	in     *bufio.Reader
	window []byte // The latest output of LZF.
}

// NewReader returns a reader from in, which may read ahead.
func NewReader(in io.Reader) *Reader { return &Reader{in: bufio.NewReader(in)} }

// Byte reads a type or an opcode. At the end of the stream it returns io.EOF.
// Every other method takes that for io.ErrUnexpectedEOF.
func (r *Reader) Byte() (byte, error) { return r.in.ReadByte() }

// Fixed reads n bytes, at most 4096, which are valid until the next read.
func (r *Reader) Fixed(n int) ([]byte, error) {
	b, err := r.in.Peek(n)
	if errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	_, err = r.in.Discard(n)
	return b, err
}

// Length reads a length or a count.
func (r *Reader) Length() (uint64, error) {
	first, err := r.Fixed(1)
	if err != nil {
		return 0, err
	}
	return r.lengthAfter(first[0])
}

func (r *Reader) lengthAfter(first byte) (n uint64, err error) {
	var more int
	switch {
	case first&lengthTagMask == length6Bit:
		return uint64(first), nil
	case first&lengthTagMask == length14Bit:
		n, more = uint64(first&^lengthTagMask), 1
	case first == length32Bit:
		more = 4
	case first == length64Bit:
		more = 8
	default:
		return 0, ErrFormat
	}
	rest, err := r.Fixed(more)
	for _, b := range rest {
		n = n<<8 | uint64(b)
	}
	return n, err
}

// AppendString reads a string of at most limit bytes, in any encoding.
func (r *Reader) AppendString(dst []byte, limit uint64) ([]byte, error) {
	buffer := bytes.NewBuffer(dst)
	err := r.CopyString(buffer, limit)
	return buffer.Bytes(), err
}

// CopyString is AppendString for a string that need not fit in memory.
func (r *Reader) CopyString(out io.Writer, limit uint64) error {
	first, err := r.Fixed(1)
	if err != nil {
		return err
	}
	switch first[0] {
	case stringInt8, stringInt16, stringInt32:
		return r.copyInteger(out, 1<<(first[0]-stringInt8), limit)
	case stringLZF:
		return r.copyCompressed(out, limit)
	}
	left, err := r.lengthAfter(first[0])
	if err == nil && left > limit {
		return ErrTooLong
	}
	for err == nil && left > 0 {
		var part []byte
		if part, err = r.Fixed(int(min(left, uint64(r.in.Size())))); err == nil {
			_, err = out.Write(part)
			left -= uint64(len(part))
		}
	}
	return err
}

func (r *Reader) copyInteger(out io.Writer, width int, limit uint64) error {
	b, err := r.Fixed(width)
	if err != nil {
		return err
	}
	n := int64(int8(b[width-1]))
	for i := width - 2; i >= 0; i-- {
		n = n<<8 | int64(b[i])
	}
	r.window = strconv.AppendInt(r.window[:0], n, 10)
	if uint64(len(r.window)) > limit {
		return ErrTooLong
	}
	_, err = out.Write(r.window)
	return err
}

// Package aof reads Redis's append-only files: the commands in one, and the
// manifest that lists several.
package aof

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"cairn/codec"
)

const (
	bufferBytes = 64 << 10
	// keptBytes is the largest buffer that one command leaves to the next.
	keptBytes = 1 << 20
	// minArgBytes is what an empty argument takes: $0 and two line ends.
	minArgBytes = 6
)

// ErrTruncated is returned for a file that ends within a command or a transaction.
var ErrTruncated = errors.New("the file ends within a command or a transaction")

// Reader reads commands. It passes over annotations, such as timestamps, and
// over the MULTI and EXEC around a transaction.
type Reader struct {
	in          *bufio.Reader
	offset, end int64
	start       int64 // Of the latest command.
	whole       int64 // Where the latest command outside a transaction ended.
	inMulti     bool
	// skims keeps nothing of a command but a short name.
	skims bool

	text []byte
	ends []int // Of the arguments in text.
	args [][]byte
}

// NewReader reads in, which holds a file's bytes from offset up to end.
func NewReader(in io.Reader, offset, end int64) *Reader {
	return &Reader{in: bufio.NewReaderSize(io.LimitReader(in, end-offset), bufferBytes), offset: offset, end: end, whole: offset}
}

// Measure checks the form of what NewReader would read, in constant memory. It
// returns where the last whole command or transaction ends, also with ErrTruncated.
//
// A Reader learns that a transaction is incomplete only after it has given its
// commands, and it believes any length that the file can hold. Both are safe
// within what Measure has passed.
func Measure(in io.Reader, offset, end int64) (whole int64, err error) {
	r := NewReader(in, offset, end)
	for r.skims = true; err == nil; {
		_, err = r.Next()
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return r.whole, err
}

// Offset is where the command that Next returned begins.
func (r *Reader) Offset() int64 { return r.start }

// Next returns a command, which is valid until the next call, or io.EOF. Any
// other error names the offset.
func (r *Reader) Next() ([][]byte, error) {
	for {
		if r.start = r.offset; r.offset == r.end && !r.inMulti {
			return nil, io.EOF
		}
		args, err := r.record()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, ErrTruncated) {
			return nil, fmt.Errorf("at offset %d: %w", r.whole, ErrTruncated)
		} else if err != nil {
			return nil, fmt.Errorf("at offset %d: %w", r.start, err)
		}
		if !r.inMulti {
			r.whole = r.offset
		}
		if args != nil {
			return args, nil
		}
	}
}

// record returns nil for what is not a command to run.
func (r *Reader) record() ([][]byte, error) {
	if first, err := r.in.Peek(1); err != nil {
		return nil, err
	} else if first[0] == '#' {
		_, err = r.line()
		return nil, err
	}
	args, err := r.command()
	if err != nil {
		return nil, err
	}
	begins, ends := bytes.EqualFold(args[0], []byte("multi")), bytes.EqualFold(args[0], []byte("exec"))
	switch {
	case !begins && !ends:
		return args, nil
	case begins == r.inMulti:
		return nil, fmt.Errorf("%s is out of place", args[0])
	}
	r.inMulti = begins
	return nil, nil
}

func (r *Reader) command() ([][]byte, error) {
	count, err := r.header('*', 1, minArgBytes)
	if err != nil {
		return nil, err
	}
	if cap(r.text)+cap(r.ends) > keptBytes {
		r.text, r.ends, r.args = nil, nil, nil
	}
	r.text, r.ends, r.args = r.text[:0], r.ends[:0], r.args[:0]
	for i := range count {
		if err := r.argument(i == 0); err != nil {
			return nil, err
		}
	}
	from := 0
	for _, to := range r.ends {
		r.args, from = append(r.args, r.text[from:to:to]), to
	}
	return r.args, nil
}

func (r *Reader) argument(isName bool) error {
	length, err := r.header('$', 0, 1)
	if err != nil {
		return err
	}
	if at := len(r.text); !r.skims || isName && length <= len("multi") {
		r.text = slices.Grow(r.text, length)[:at+length]
		_, err = io.ReadFull(r.in, r.text[at:])
	} else {
		_, err = r.in.Discard(length)
	}
	if err != nil {
		return err
	}
	if !r.skims || isName {
		r.ends = append(r.ends, len(r.text))
	}
	if ending, err := r.in.Peek(2); err != nil {
		return err
	} else if string(ending) != "\r\n" {
		return errors.New("an argument does not end where its length says")
	}
	r.offset += int64(length) + 2
	_, err = r.in.Discard(2)
	return err
}

// header reads a count of things that take at least unitBytes each.
func (r *Reader) header(kind byte, lowest, unitBytes int64) (int, error) {
	line, err := r.line()
	if len(line) > 0 && line[0] != kind {
		return 0, fmt.Errorf("found %.20q where %q should be", line, kind)
	} else if err != nil {
		return 0, err
	}
	digits, ended := bytes.CutSuffix(line[1:], []byte("\r\n"))
	switch n, valid := codec.ParseInt(digits); {
	case !ended || !valid || n < lowest:
		return 0, fmt.Errorf("%.30q is not a valid length", line)
	case n > (r.end-r.offset)/unitBytes:
		return 0, ErrTruncated
	default:
		return int(n), nil
	}
}

func (r *Reader) line() ([]byte, error) {
	line, err := r.in.ReadSlice('\n')
	if r.offset += int64(len(line)); errors.Is(err, bufio.ErrBufferFull) {
		err = errors.New("a line has no end")
	}
	return line, err
}

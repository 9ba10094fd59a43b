package rdb

import (
	"bufio"
	"math"
	"strconv"

	"cairn/codec"
)

// Encoding is a way to store a series of elements.
type Encoding uint8

// All but Plain pack their elements into one string.
const (
	Plain Encoding = iota // A count of items, and then their strings.
	Listpack
	Ziplist
	Intset
	Zipmap
)

const (
	packEnd      = 0xff
	unknownCount = math.MaxUint16 // In the header of a listpack or a ziplist.
	zipmapLong   = 254            // Four bytes follow. As a count, this or more is unknown.
)

var errPack = Malformed("a packed collection is damaged")

// Elements reads a series of elements, however long. Its failures are its Reader's.
type Elements struct {
	r        *Reader
	encoding Encoding
	pack     *Reader // Of the string.
	source   packSource
	bytes    uint64 // The string's length.
	// count is what the header promises, if counted. Read is how many were read.
	count, read uint64
	counted     bool
	width       int // Of an intset's integers.
	digits      []byte
}

// packSource is the string that a Reader has begun, as a stream.
type packSource struct {
	r     *Reader
	piece []byte
}

func (s *packSource) Read(p []byte) (int, error) {
	if len(s.piece) == 0 {
		if s.piece = s.r.Piece(); len(s.piece) == 0 {
			return 0, errPack
		}
	}
	n := copy(p, s.piece)
	s.piece = s.piece[n:]
	return n, nil
}

// Elements begins a series. More must be called until it reports false, and until then
// the Reader itself may be used only between Plain elements.
func (r *Reader) Elements(encoding Encoding) *Elements {
	e := &r.elements
	*e = Elements{r: r, encoding: encoding, pack: e.pack, source: packSource{r: r}, digits: e.digits}
	if encoding == Plain {
		e.count = r.Length()
		return e
	}
	if e.pack == nil {
		e.pack = &Reader{in: bufio.NewReader(nil), outer: r}
	}
	pack := e.pack
	pack.in.Reset(&e.source)
	pack.Limit, pack.window, pack.at, pack.passed = r.Limit, nil, 0, 0
	e.bytes = r.BeginString()
	e.readHeader()
	return e
}

func (e *Elements) readHeader() {
	if e.encoding == Zipmap {
		pairs := e.pack.Uint8()
		e.count, e.counted = 2*uint64(pairs), pairs < zipmapLong
		return
	}
	first := uint64(le.Uint32(e.pack.Fixed(4)))
	if e.encoding == Intset {
		e.width, e.count, e.counted = int(first), uint64(le.Uint32(e.pack.Fixed(4))), true
		if first != 2 && first != 4 && first != 8 {
			e.r.Fail(errPack)
		}
		return
	}
	if e.encoding == Ziplist {
		e.pack.Fixed(4) // Where the last element begins.
	}
	e.count = uint64(le.Uint16(e.pack.Fixed(2)))
	if e.counted = e.count != unknownCount; first != e.bytes {
		e.r.Fail(errPack)
	}
}

// More reports whether another item follows: one element, or several that belong together.
func (e *Elements) More() bool {
	switch {
	case e.r.err != nil:
		return false
	case e.encoding == Plain:
		e.read++
		return e.read <= e.count
	case !e.atEnd():
		return true
	case e.encoding != Intset:
		e.pack.Uint8()
	}
	if uint64(e.pack.Offset()) != e.bytes || e.counted && e.read != e.count {
		e.r.Fail(errPack)
	}
	return false
}

func (e *Elements) atEnd() bool {
	if e.encoding == Intset {
		return e.read == e.count
	}
	return !e.pack.has(1) || e.pack.window[e.pack.at] == packEnd
}

// next reads a packed element: an integer, or else a string, which it appends.
func (e *Elements) next(dst []byte) (text []byte, n int64, isInteger bool) {
	if e.r.err != nil || e.atEnd() {
		e.r.Fail(errPack)
		return dst, 0, false
	}
	e.read++
	switch e.encoding {
	case Listpack:
		return e.pack.listpackElement(dst)
	case Ziplist:
		return e.pack.ziplistElement(dst)
	case Intset:
		return dst, e.pack.Signed(e.width), true
	}
	return e.pack.zipmapElement(dst, e.read%2 == 0), 0, false
}

// String appends the next element.
func (e *Elements) String(dst []byte) []byte {
	if e.encoding == Plain {
		return e.r.String(dst)
	}
	dst, n, isInteger := e.next(dst)
	if isInteger {
		return strconv.AppendInt(dst, n, 10)
	}
	return dst
}

// Int reads a packed element that must be an integer.
func (e *Elements) Int() int64 {
	text, n, ok := e.next(e.digits[:0])
	if e.digits = text; !ok {
		if n, ok = codec.ParseInt(text); !ok {
			e.r.Fail(errPack)
		}
	}
	return n
}

// Double reads a packed element that must be a number.
func (e *Elements) Double() float64 {
	text, n, isInteger := e.next(e.digits[:0])
	if e.digits = text; isInteger {
		return float64(n)
	}
	return e.r.parseDouble(text)
}

func (r *Reader) ziplistElement(dst []byte) (text []byte, n int64, isInteger bool) {
	const longPrevious = 254
	if r.Uint8() == longPrevious { // The size of the element before.
		r.Fixed(4)
	}
	switch first := r.Uint8(); {
	case first <= length32Bit:
		return r.appendRaw(dst, r.lengthAfter(first)), 0, false
	case first == 0xfe:
		n = r.Signed(1)
	case first == 0xc0:
		n = r.Signed(2)
	case first == 0xf0:
		n = r.Signed(3)
	case first == 0xd0:
		n = r.Signed(4)
	case first == 0xe0:
		n = r.Signed(8)
	case 0xf1 <= first && first <= 0xfd:
		n = int64(first - 0xf1)
	default:
		r.Fail(errPack)
	}
	return dst, n, true
}

func (r *Reader) zipmapElement(dst []byte, isValue bool) []byte {
	length, unused := uint64(r.Uint8()), 0
	if length == zipmapLong {
		length = uint64(le.Uint32(r.Fixed(4)))
	}
	if isValue {
		unused = int(r.Uint8())
	}
	dst = r.appendRaw(dst, length)
	r.Fixed(unused)
	return dst
}

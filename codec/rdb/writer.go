package rdb

import (
	"io"
	"iter"
	"math"
	"slices"

	"cairn/codec"
)

const (
	writeBufferBytes = 64 << 10
	// A string is compressed if it is longer than the first, and shrinks by the second.
	minCompressedBytes, minSavedBytes = 20, 4
)

// Writer encodes to a stream, and keeps its checksum. After a write has failed it
// drops what it is given. Footer or End must be its last call.
type Writer struct {
	// Version goes into the header or the footer.
	Version int
	// Compress makes strings LZF where that is shorter.
	Compress bool

	out    io.Writer
	buffer []byte
	sum    uint64
	err    error
}

// NewWriter returns a writer to out, of the newest version.
func NewWriter(out io.Writer) *Writer { return &Writer{Version: Version, out: out} }

// Err returns the first failure.
func (w *Writer) Err() error { return w.err }

// Fail makes err the writer's failure, unless it has one.
func (w *Writer) Fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *Writer) take(buffer []byte) {
	if w.buffer = buffer; len(buffer) >= writeBufferBytes {
		w.flush()
	}
}

func (w *Writer) flush() {
	if w.err == nil {
		w.sum = updateChecksum(w.sum, w.buffer)
		_, w.err = w.out.Write(w.buffer)
	}
	w.buffer = w.buffer[:0]
}

// Raw writes bytes as they are.
func (w *Writer) Raw(b []byte) {
	for part := range slices.Chunk(b, writeBufferBytes) {
		w.take(append(w.buffer, part...))
	}
}

// Byte writes a type or an opcode.
func (w *Writer) Byte(b byte) { w.take(append(w.buffer, b)) }

// Uint64 writes eight bytes, the lowest first.
func (w *Writer) Uint64(n uint64) { w.take(le.AppendUint64(w.buffer, n)) }

// Count is Length for an int.
func (w *Writer) Count(n int) { w.Length(uint64(n)) }

// Length writes a length or a count.
func (w *Writer) Length(n uint64) {
	switch {
	case n < 1<<6:
		w.Byte(length6Bit | byte(n))
	case n < 1<<14:
		w.take(be.AppendUint16(w.buffer, length14Bit<<8|uint16(n)))
	case n <= math.MaxUint32:
		w.take(be.AppendUint32(append(w.buffer, length32Bit), uint32(n)))
	default:
		w.Version = max(w.Version, firstLongVersion)
		w.take(be.AppendUint64(append(w.buffer, length64Bit), n))
	}
}

// String writes a string in its shortest encoding.
func (w *Writer) String(b []byte) {
	switch n, isInteger := codec.ParseInt(b); {
	case isInteger && n == int64(int8(n)):
		w.take(append(w.buffer, stringInt8, byte(n)))
	case isInteger && n == int64(int16(n)):
		w.take(le.AppendUint16(append(w.buffer, stringInt16), uint16(n)))
	case isInteger && n == int64(int32(n)):
		w.take(le.AppendUint32(append(w.buffer, stringInt32), uint32(n)))
	case len(b) > lzfBlockBytes:
		w.Pieces(len(b), slices.Chunk(b, lzfBlockBytes))
	case !w.Compress || len(b) <= minCompressedBytes || !w.compressBlock(b):
		w.Count(len(b))
		w.Raw(b)
	}
}

func (w *Writer) compressBlock(b []byte) (shorter bool) {
	c := compressors.Get().(*compressor)
	defer compressors.Put(c)
	compressed := c.compress(b)
	if shorter = w.beginCompressed(len(compressed), len(b)); shorter {
		w.Raw(compressed)
	}
	return shorter
}

func (w *Writer) beginCompressed(compressed, length int) (shorter bool) {
	if compressed > length-minSavedBytes {
		return false
	}
	w.Byte(stringLZF)
	w.Count(compressed)
	w.Count(length)
	return true
}

// Pieces writes a string that comes in pieces of at most 64 KB. To compress
// it goes through them twice, as the result's length must come first.
func (w *Writer) Pieces(length int, pieces iter.Seq[[]byte]) {
	encode := func(piece []byte) []byte { return piece }
	c, compressed := compressors.Get().(*compressor), 0
	defer compressors.Put(c)
	if w.Compress {
		for piece := range pieces {
			compressed += len(c.compress(piece))
		}
	}
	if w.Compress && w.beginCompressed(compressed, length) {
		encode = c.compress
	} else {
		w.Count(length)
	}
	for piece := range pieces {
		if w.Raw(encode(piece)); w.err != nil {
			return
		}
	}
}

// Footer ends a payload.
func (w *Writer) Footer() error {
	w.take(le.AppendUint16(w.buffer, uint16(w.Version)))
	return w.finish()
}

func (w *Writer) finish() error {
	w.Uint64(updateChecksum(w.sum, w.buffer))
	w.flush()
	return w.err
}

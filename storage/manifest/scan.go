package manifest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"syscall"
)

// A manifest is blocks of chunks: checksum u32 | length u16 | kind u8 | payload.
const (
	blockBytes       = 32 << 10
	chunkHeaderBytes = 7
)

// A record is one whole chunk, or a first one, some middle ones and a last one.
const (
	wholeChunk = iota + 1
	firstChunk
	_
	lastChunk
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// survey is what one file shows of a manifest.
type survey struct {
	missing bool
	// records lie intact at its start, and take so many bytes.
	records int
	bytes   int64
	hasRest bool   // Something follows them.
	damage  string // Set if that cannot be a torn write.
}

// scan tells damage from a torn end as far as one file can. Pebble takes any bad chunk for the end.
func scan(file io.Reader) (s survey, err error) {
	buffer, badAt := make([]byte, blockBytes), int64(-1)
	for offset := int64(0); ; offset += blockBytes {
		n, err := io.ReadFull(file, buffer)
		switch {
		case errors.Is(err, io.EOF):
			return s, nil
		case errors.Is(err, syscall.EIO):
			s.hasRest, s.damage = true, err.Error()
			return s, nil
		case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
			return s, err
		}
		for rest := buffer[:n]; len(rest) >= chunkHeaderBytes; {
			at, kind, size, damaged := offset+int64(n-len(rest)), rest[chunkHeaderBytes-1], chunkBytes(rest), false
			switch {
			case size == 0 && badAt < 0:
				badAt, damaged = at, isOneBitOff(bytes.Clone(rest))
			case size > 0 && badAt >= 0:
				damaged = kind <= firstChunk // Each record is synced before the next.
			case size > 0 && (kind == wholeChunk || kind == lastChunk):
				s.records, s.bytes = s.records+1, at+int64(size)
			}
			if damaged {
				s.hasRest, s.damage = true, fmt.Sprintf("bad record at offset %d", badAt)
				return s, nil
			}
			rest = rest[max(size, 1):]
		}
		s.hasRest = s.bytes < offset+int64(n)
	}
}

// chunkBytes is the size of the intact chunk that b begins with, or 0.
func chunkBytes(b []byte) int {
	size := chunkHeaderBytes + int(binary.LittleEndian.Uint16(b[4:]))
	if kind := b[chunkHeaderBytes-1]; kind < wholeChunk || kind > lastChunk || size > len(b) {
		return 0
	}
	const mask = 0xa282ead8
	if bits.RotateLeft32(crc32.Checksum(b[chunkHeaderBytes-1:size], castagnoli), 17)+mask != binary.LittleEndian.Uint32(b) {
		return 0
	}
	return size
}

func isOneBitOff(b []byte) bool {
	for bit := range 8 * min(len(b), chunkHeaderBytes+int(binary.LittleEndian.Uint16(b[4:]))) {
		b[bit/8] ^= 1 << (bit % 8)
		if chunkBytes(b) > 0 {
			return true
		}
		b[bit/8] ^= 1 << (bit % 8)
	}
	return false
}

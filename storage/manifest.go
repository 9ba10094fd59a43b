package storage

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"
)

// Pebble's manifest is blocks of chunks: checksum u32 | length u16 | kind u8 | payload.
const (
	manifestBlockBytes = 32 << 10
	chunkHeaderBytes   = 7
	// Chunks of kinds up to this one begin a record.
	firstChunkKind = 2
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checkManifest tells damage from a torn end. Pebble takes any bad chunk for the
// end: it would go back to an older state, and delete the tables of the newer one.
func (d *directory) checkManifest() error {
	name, err := atomicfs.ReadMarker(d.fs, d.path(tablesFolder), "manifest")
	if err != nil || name == "" {
		return err
	}
	path := d.fs.PathJoin(d.path(tablesFolder), name)
	file, err := d.fs.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	buffer, badAt := make([]byte, manifestBlockBytes), -1
	for offset := 0; ; offset += manifestBlockBytes {
		n, err := io.ReadFull(file, buffer)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		for rest := buffer[:n]; len(rest) >= chunkHeaderBytes; {
			size, damaged := chunkBytes(rest), false
			if size > 0 {
				damaged = badAt >= 0 && rest[chunkHeaderBytes-1] <= firstChunkKind // Each record is synced before the next.
			} else if badAt < 0 {
				badAt, damaged = offset+n-len(rest), isOneBitOff(bytes.Clone(rest))
			}
			if damaged {
				return corruptf("%s: bad record at offset %d", path, badAt)
			}
			rest = rest[max(size, 1):]
		}
	}
}

// chunkBytes is the size of the intact chunk that b begins with, or 0.
func chunkBytes(b []byte) int {
	size := chunkHeaderBytes + int(le.Uint16(b[4:]))
	if kind := b[chunkHeaderBytes-1]; kind < 1 || kind > 4 || size > len(b) {
		return 0
	}
	const mask = 0xa282ead8
	if bits.RotateLeft32(crc32.Checksum(b[chunkHeaderBytes-1:size], castagnoli), 17)+mask != le.Uint32(b) {
		return 0
	}
	return size
}

func isOneBitOff(b []byte) bool {
	for bit := range 8 * min(len(b), chunkHeaderBytes+int(le.Uint16(b[4:]))) {
		b[bit/8] ^= 1 << (bit % 8)
		if chunkBytes(b) > 0 {
			return true
		}
		b[bit/8] ^= 1 << (bit % 8)
	}
	return false
}

package salvage

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"
	"syscall"

	"github.com/cockroachdb/pebble/v2/sstable/block"
)

// A stored block is its content, one byte that names its compression, and a masked CRC-32C of both.
const (
	checksumBytes = 4
	checksumMask  = 0xa282ead8
)

const (
	// maxMendedBytes bounds the chance that wider damage has the checksum of one
	// flipped bit, which is the block's number of bits in 2^32.
	maxMendedBytes = 24 << 10
	sectorBytes    = 512
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	// errBadBlock is for bytes that are wrong, missing or unreadable for good.
	errBadBlock = errors.New("a block is damaged")
)

func mask(crc uint32) uint32      { return bits.RotateLeft32(crc, 17) + checksumMask }
func unmask(stored uint32) uint32 { return bits.RotateLeft32(stored-checksumMask, -17) }

func endOf(at block.Handle) uint64 { return at.Offset + at.Length + block.TrailerLen }

// asBadBlock tells damage from a failure that says nothing about the file, such as a lack of descriptors.
func asBadBlock(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.EIO) {
		return errBadBlock
	}
	return err
}

// aligned asks for a multiple of eight, which makes the allocator align a block as its decoder needs.
func aligned(length int) []byte { return slices.Grow([]byte(nil), (length+7)&^7)[:length] }

// read returns the content of a block that matches its checksum, if need be with one bit flipped back.
func (t *Table) read(at block.Handle) ([]byte, error) {
	if at.Length == 0 || at.Length > t.size || endOf(at) > t.size {
		return nil, errBadBlock
	}
	stored := aligned(int(at.Length) + block.TrailerLen)
	if _, err := t.file.ReadAt(stored, int64(at.Offset)); err != nil {
		return nil, asBadBlock(err)
	}
	if !mend(stored) {
		return nil, errBadBlock
	}
	content, compression := stored[:at.Length], block.CompressionIndicator(stored[at.Length])
	if compression == block.NoCompressionIndicator {
		return content, nil
	}
	length, err := block.DecompressedLen(compression, content)
	if err != nil {
		return nil, errBadBlock
	}
	expanded := aligned(length)
	if block.DecompressInto(compression, content, expanded) != nil {
		return nil, errBadBlock
	}
	return expanded, nil
}

// mend reports whether a stored block is right, after flipping back one bit if that explains its checksum.
//
// A CRC-32C tells any one flipped bit from any other, and from any two. A zeroed sector is the commonest
// wider damage, so a block that seems to have one is left alone.
func mend(stored []byte) bool {
	covered := stored[:len(stored)-checksumBytes]
	crc, want := crc32.Checksum(covered, castagnoli), binary.LittleEndian.Uint32(stored[len(covered):])
	if bits.OnesCount32(mask(crc)^want) <= 1 {
		return true
	}
	if len(covered) > maxMendedBytes || bytes.Contains(covered, make([]byte, sectorBytes)) {
		return false
	}
	// The change that a bit makes to the checksum follows from that of the bit after it.
	difference, change := crc^unmask(want), uint32(crc32.Castagnoli)
	for bit := 8*len(covered) - 1; bit >= 0; bit-- {
		if change == difference {
			covered[bit/8] ^= 1 << (bit % 8)
			return true
		}
		change = change>>1 ^ crc32.Castagnoli*(change&1)
	}
	return false
}

// findBlock finds the end of the block that begins at offset, as the first place up to limit where a checksum fits.
func (t *Table) findBlock(offset, limit uint64) (block.Handle, error) {
	in := bufio.NewReader(io.NewSectionReader(t.file, int64(offset), int64(limit-offset)))
	var last uint32 // The four bytes that were read last, which crc leaves out.
	for read, crc := uint64(1), ^uint32(0); ; read++ {
		next, err := in.ReadByte()
		if err != nil {
			return block.Handle{}, asBadBlock(err)
		}
		if read > checksumBytes {
			crc = castagnoli[byte(crc)^byte(last)] ^ crc>>8
		}
		last = last>>8 | uint32(next)<<24
		if read > block.TrailerLen && mask(^crc) == last {
			return block.Handle{Offset: offset, Length: read - block.TrailerLen}, nil
		}
	}
}

// decode returns errBadBlock if one of Pebble's decoders panics, as they do on a block of another kind.
func decode(decoder func()) (err error) {
	defer func() {
		if recover() != nil {
			err = errBadBlock
		}
	}()
	decoder()
	return nil
}

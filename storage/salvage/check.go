package salvage

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// readLayout reads a table's footer, directory and properties as Pebble does, and its index if asked.
func readLayout(files vfs.FS, path string, withIndex bool) (*sstable.Layout, error) {
	file, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return nil, err
	}
	reader, err := sstable.NewReader(context.Background(), readable, sstable.ReaderOptions{KeySchemas: sstable.MakeKeySchemas(&schema)})
	if err != nil || !withIndex {
		return nil, err
	}
	return reader.Layout()
}

// CheckEnd is a quick check that a table is there and has not been cut short.
func CheckEnd(files vfs.FS, path string) error {
	_, err := readLayout(files, path, false)
	return err
}

// Check verifies the checksum of every block of a table. Content is the file from its
// start, so that the caller chooses how, and how fast, the bulk of it is read.
func Check(files vfs.FS, path string, content io.Reader) error {
	layout, err := readLayout(files, path, true)
	if err != nil {
		return err
	}
	blocks := append(layout.Index, layout.TopIndex, layout.RangeDel, layout.Properties, layout.MetaIndex)
	for _, data := range layout.Data {
		blocks = append(blocks, data.Handle)
	}
	for _, filter := range layout.Filter {
		blocks = append(blocks, filter.Handle)
	}
	blocks = slices.DeleteFunc(blocks, func(at block.Handle) bool { return at.Length == 0 })
	slices.SortFunc(blocks, func(a, b block.Handle) int { return cmp.Compare(a.Offset, b.Offset) })

	in, offset := bufio.NewReaderSize(content, ReadBytes), uint64(0)
	for _, at := range blocks {
		if _, err := in.Discard(int(at.Offset - offset)); err != nil {
			return err
		}
		if err := checkBlock(in, at); err != nil {
			return err
		}
		offset = endOf(at)
	}
	return nil
}

// ReadBytes is how much Check asks of its content at a time.
const ReadBytes = 256 << 10

func checkBlock(in *bufio.Reader, at block.Handle) error {
	var crc uint32
	for left := int(at.Length) + block.TrailerLen - checksumBytes; left > 0; {
		if _, err := in.Peek(1); err != nil {
			return err
		}
		piece, _ := in.Peek(min(left, in.Buffered()))
		crc, left = crc32.Update(crc, castagnoli, piece), left-len(piece)
		_, _ = in.Discard(len(piece)) // It is buffered.
	}
	var stored [checksumBytes]byte
	if _, err := io.ReadFull(in, stored[:]); err != nil {
		return err
	}
	if binary.LittleEndian.Uint32(stored[:]) != mask(crc) {
		return fmt.Errorf("%w: the block at offset %d does not match its checksum", pebble.ErrCorruption, at.Offset)
	}
	return nil
}

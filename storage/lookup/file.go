package lookup

import (
	"context"
	"io/fs"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	maxPrefetchBytes = 512 << 10
	// maxYields bounds the work wasted on a slow disk to about what blocking costs.
	maxYields = 16
)

// file is a table's file, which is open only while it is among those used last.
type file struct {
	mu      sync.RWMutex
	open    vfs.File
	retired atomic.Bool
	used    mark
}

// layout is where a table's parts lie.
type layout struct {
	index, filter block.Handle
	// partitions is how many blocks the index points to, or 0 if it points to the data.
	partitions int
	checksum   block.ChecksumType
}

func (t *table) readLayout() (*layout, error) {
	opened, err := t.reader.options.FS.Open(t.path)
	if err != nil {
		return nil, err
	}
	defer opened.Close() //nolint:errcheck // It was only read.
	readable, err := sstable.NewSimpleReadable(opened)
	if err != nil {
		return nil, err
	}
	reader, err := sstable.NewReader(context.Background(), readable, t.reader.options.MakeReaderOptions())
	if err != nil {
		return nil, err
	}
	parts, err := reader.Layout()
	if err != nil {
		return nil, err
	}
	l := &layout{index: parts.TopIndex, partitions: len(parts.Index), checksum: reader.BlockReader().ChecksumType()}
	if parts.TopIndex.Length == 0 {
		l.index, l.partitions = parts.Index[0], 0
	}
	l.filter, _ = parts.FilterByName("fullfilter." + FilterPolicy{}.Name())
	return l, nil
}

// blockBuffers are the room for a block as it is stored, and for it decompressed.
type blockBuffers struct {
	stored, expanded []byte
	wanted           int // How much of the file will be read from this block on.
	budget           Budget

	// batch holds the file from batchStart on. A long scan fills it, since one read of several blocks costs less than one of each.
	batch      []byte
	batchStart blockID
	batchLimit uint64 // Where the scan's last block ends in the file, or 0 to read blocks singly.
}

// batchBytes is read at once by a long scan.
const batchBytes = 64 << 10

// readStored fills the buffer for a stored block, which begins at an offset.
func (b *blockBuffers) readStored(t *table, offset uint64) error {
	end := offset + uint64(len(b.stored))
	if b.batchStart.table != t || offset < b.batchStart.offset || end > b.batchStart.offset+uint64(len(b.batch)) {
		batchEnd := min(offset+batchBytes, b.batchLimit)
		if 2*len(b.stored) > batchBytes || end > batchEnd {
			return t.readAt(b.stored, int64(offset), b.wanted)
		}
		b.batch, b.batchStart = resize(b.batch, int(batchEnd-offset)), blockID{}
		if err := t.readAt(b.batch, int64(offset), b.wanted); err != nil {
			return err
		}
		b.batchStart = blockID{t, offset}
	}
	copy(b.stored, b.batch[offset-b.batchStart.offset:]) // The decoder needs its block aligned.
	return nil
}

// need comes before a buffer is sized.
func (b *blockBuffers) need(bytes int) {
	if b.budget != nil {
		b.budget.NeedRecord(bytes)
	}
}

// readBlock returns a verified block, which lies in one of the buffers.
func (t *table) readBlock(l *layout, at block.Handle, into *blockBuffers) ([]byte, error) {
	into.need(int(at.Length))
	into.stored = resize(into.stored, int(at.Length)+block.TrailerLen)
	if err := into.readStored(t, at.Offset); err != nil {
		return nil, err
	}
	if err := block.ValidateChecksum(l.checksum, into.stored, at); err != nil {
		into.batchStart = blockID{} // Another try must ask the disk again.
		return nil, err
	}
	content, compression := into.stored[:at.Length], block.CompressionIndicator(into.stored[at.Length])
	if compression == block.NoCompressionIndicator {
		return content, nil
	}
	length, err := block.DecompressedLen(compression, content)
	if err != nil {
		return nil, err
	}
	into.need(length)
	into.expanded = resize(into.expanded, length)
	return into.expanded, block.DecompressInto(compression, content, into.expanded)
}

// resize asks for a multiple of eight, which makes the allocator align the block as its decoder needs.
func resize(buffer []byte, length int) []byte {
	return slices.Grow(buffer[:0], (length+7)&^7)[:length]
}

func (t *table) readAt(buffer []byte, offset int64, wanted int) error {
	f := &t.file
	for {
		f.mu.RLock()
		if f.open != nil {
			err := readYielding(f.open, buffer, offset, wanted)
			f.mu.RUnlock()
			f.used.touch()
			return err
		}
		f.mu.RUnlock()
		if err := t.openFile(); err != nil {
			return err
		}
	}
}

// readYielding lets other goroutines run while the disk works, and start their own reads.
// A read that blocks keeps its processor for about as long as a fast disk takes.
func readYielding(file vfs.File, buffer []byte, offset int64, wanted int) error {
	for try := 0; try < maxYields && file.Fd() != vfs.InvalidFd; try++ {
		filled, cold := readResident(file.Fd(), buffer, offset)
		if filled {
			return nil
		} else if !cold {
			break
		}
		if try == 0 {
			_ = file.Prefetch(offset, int64(max(len(buffer), min(wanted, maxPrefetchBytes)))) // The read below meets the same error.
		}
		runtime.Gosched()
	}
	_, err := file.ReadAt(buffer, offset)
	return err
}

func (t *table) openFile() (err error) {
	f := &t.file
	f.mu.Lock()
	var opened vfs.File
	if f.retired.Load() {
		err = fs.ErrNotExist
	} else if f.open == nil {
		if opened, err = t.reader.options.FS.Open(t.path, vfs.RandomReadsOption); err == nil {
			f.open = opened
		}
	}
	f.mu.Unlock()
	if err == nil && opened != nil {
		f.used.touch()
		t.reader.files.admit(member{t, &f.used, 1, f.close})
	}
	return err
}

func (f *file) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open != nil {
		_ = f.open.Close() // It was only read.
	}
	f.open = nil
}

package salvage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/rangekey"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
)

// parts is what is known of where a table's data lies. A file is its data blocks, then
// the index, the filter, the range deletions, the properties, a directory of those, and a footer.
type parts struct {
	indexed      []indexedBlock // In order. A damaged index leaves some out.
	dataEnd      uint64
	knowsDataEnd bool
}

type indexedBlock struct {
	block.Handle
	separator []byte // No key of the block is greater.
}

var footerBytes = uint64(sstable.TableFormatPebblev7.FooterSize())

// unlessBad lets the reading of parts go on without one that is damaged.
func unlessBad(err error) error {
	if errors.Is(err, errBadBlock) {
		return nil
	}
	return err
}

// readParts does not check the footer, since the blocks that it leads to have checksums.
func (t *Table) readParts() error {
	footer := make([]byte, footerBytes)
	if t.size > footerBytes {
		if _, err := t.file.ReadAt(footer, int64(t.size-footerBytes)); unlessBad(asBadBlock(err)) != nil {
			return err
		}
	}
	var directory, index block.Handle
	err := decode(func() {
		var n int
		directory, n = block.DecodeHandle(footer[1:])
		index, _ = block.DecodeHandle(footer[1+n:])
	})
	if err == nil {
		err = t.readDirectory(directory)
	}
	if errors.Is(err, errBadBlock) {
		if directory, err = t.lastBlock(); err == nil {
			err = t.readDirectory(directory)
		}
	}
	if unlessBad(err) != nil {
		return err
	}
	return unlessBad(t.readIndex(index))
}

// lastBlock finds the directory of a table whose only damage is in its footer.
func (t *Table) lastBlock() (at block.Handle, err error) {
	for offset := uint64(0); err == nil && offset+footerBytes != t.size; offset = endOf(at) {
		at, err = t.findBlock(offset, t.size)
	}
	return at, err
}

func (t *Table) readPairs(at block.Handle) (pairs map[string][]byte, err error) {
	content, err := t.read(at)
	if err != nil {
		return nil, err
	}
	pairs = map[string][]byte{}
	return pairs, decode(func() {
		var decoder colblk.KeyValueBlockDecoder
		decoder.Init(content)
		for name, value := range decoder.All() {
			pairs[string(name)] = value
		}
	})
}

func (t *Table) readDirectory(at block.Handle) error {
	directory, err := t.readPairs(at)
	if err != nil {
		return err
	}
	t.HasAllRangeDeletions = true
	for name, value := range directory {
		switch part, _ := block.DecodeHandle(value); {
		case strings.HasPrefix(name, "fullfilter."):
			t.Filter, err = t.read(part)
		case name == "rocksdb.properties":
			err = t.readProperties(part)
		case name == "rocksdb.range_del2":
			err = t.readRangeDeletions(part)
			t.HasAllRangeDeletions = err == nil
		}
		if err = unlessBad(err); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) readProperties(at block.Handle) error {
	properties, err := t.readPairs(at)
	end, n := binary.Uvarint(properties["rocksdb.data.size"])
	t.dataEnd, t.knowsDataEnd = end, n > 0
	return err
}

// readRangeDeletions keeps the newest deletion of each span. The block's columns are the
// bounds of the spans, the first deletion of each span, and the deletions' sequence numbers.
func (t *Table) readRangeDeletions(at block.Handle) error {
	content, err := t.read(at)
	if err != nil {
		return err
	}
	return decode(func() {
		count, columns := int(binary.LittleEndian.Uint32(content)), colblk.DecodeBlock(content, 4)
		bounds := colblk.DecodeColumn(&columns, 0, count, colblk.DataTypeBytes, colblk.DecodeRawBytes)
		firsts := colblk.DecodeColumn(&columns, 1, count, colblk.DataTypeUint, colblk.DecodeUnsafeUints)
		trailers := columns.Uints(2)
		for i := range count - 1 {
			if first := firsts.At(i); first < firsts.At(i+1) {
				newest := rangekey.Key{Trailer: pebble.InternalKeyTrailer(trailers.At(int(first)))}
				t.RangeDeletions = append(t.RangeDeletions, sstable.Span{Start: bounds.At(i), End: bounds.At(i + 1), Keys: []rangekey.Key{newest}})
			}
		}
	})
}

// readIndex takes an index of one level or two. Only the first data block begins at offset 0.
func (t *Table) readIndex(at block.Handle) error {
	top, err := t.readIndexBlock(at)
	if err != nil || len(top) == 0 || top[0].Offset == 0 {
		t.indexed = top
		return err
	}
	for _, partition := range top {
		blocks, err := t.readIndexBlock(partition.Handle)
		if unlessBad(err) != nil {
			return err
		}
		t.indexed = append(t.indexed, blocks...)
	}
	return nil
}

func (t *Table) readIndexBlock(at block.Handle) (blocks []indexedBlock, err error) {
	content, err := t.read(at)
	if err != nil {
		return nil, err
	}
	var rows colblk.IndexIter
	if decode(func() { err = rows.Init(pebble.DefaultComparer, content, block.NoTransforms) }) != nil || err != nil {
		return nil, errBadBlock
	}
	for valid := rows.First(); valid; valid = rows.Next() {
		row, err := rows.BlockHandleWithProperties()
		if err != nil {
			return nil, errBadBlock
		}
		blocks = append(blocks, indexedBlock{row.Handle, bytes.Clone(rows.Separator())})
	}
	return blocks, nil
}

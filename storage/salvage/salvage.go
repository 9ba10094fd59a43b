// Package salvage checks Pebble's table files, and reads what is left of a damaged one.
//
// Pebble gives up on a table whose footer or index is bad, and on a scan at its first
// bad block. Here each part is read by itself, and data blocks that no index leads to
// are found by their checksums. It suits only tables like cairn's: columnar, with one
// version of each key and no separated values.
package salvage

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Table is a table file in any state. One goroutine at a time may use it.
type Table struct {
	file vfs.File // Nil if it is missing.
	size uint64
	parts

	// Filter is the table's filter, or nil if that is lost.
	Filter []byte
	// RangeDeletions may be incomplete unless HasAllRangeDeletions.
	RangeDeletions       []sstable.Span
	HasAllRangeDeletions bool
}

// Gap is where records may have been lost: strictly between two keys. A nil key is the table's edge.
type Gap struct{ After, Before []byte }

var schema = colblk.DefaultKeySchema(pebble.DefaultComparer, 16)

// Open reads a table's index and other small parts. A missing file is a table that is all gap.
func Open(files vfs.FS, path string) (*Table, error) {
	file, err := files.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &Table{}, nil
	} else if err != nil {
		return nil, err
	}
	t := &Table{file: file}
	info, err := file.Stat()
	if err == nil {
		t.size = uint64(info.Size())
		err = t.readParts()
	}
	if err != nil {
		return nil, cmp.Or(err, file.Close())
	}
	return t, nil
}

// Close releases the file.
func (t *Table) Close() {
	if t.file != nil {
		_ = t.file.Close() // It was only read.
	}
}

// Records visits the readable records in order, deletions included, until visit returns false.
// It may leave out those before from. The bytes are valid only during the call. Keys carry the
// sequence numbers that the file has, which are 0 in a table that was ingested.
func (t *Table) Records(from []byte, visit func(key sstable.InternalKey, value []byte) bool) (gaps []Gap, err error) {
	skipped, _ := slices.BinarySearchFunc(t.indexed, from, func(b indexedBlock, key []byte) int { return bytes.Compare(b.separator, key) })
	var offset uint64
	if skipped > 0 {
		offset = endOf(t.indexed[skipped-1].Handle)
	}
	var last []byte
	inGap, more := false, true
	for indexed := t.indexed[skipped:]; more && (!t.knowsDataEnd || offset < t.dataEnd); {
		var at block.Handle
		switch {
		case len(indexed) == 0:
			at, err = t.findBlock(offset, t.size)
		case indexed[0].Offset > offset:
			at, err = t.findBlock(offset, indexed[0].Offset)
		default:
			at, indexed = indexed[0].Handle, indexed[1:]
		}
		var content []byte
		if err == nil {
			content, err = t.read(at)
		}
		if err == nil && !t.knowsDataEnd && !isDataBlock(content) {
			break
		}
		var rows *colblk.DataBlockIter
		if err == nil {
			rows, err = rowsOf(content)
		}
		if err != nil && !errors.Is(err, errBadBlock) {
			return nil, err
		}
		if err != nil && !inGap {
			gaps, inGap = append(gaps, Gap{After: bytes.Clone(last)}), true
		}
		if err == nil {
			for row := rows.First(); row != nil && more; row = rows.Next() {
				if inGap {
					gaps[len(gaps)-1].Before, inGap = bytes.Clone(row.K.UserKey), false
				}
				last, more = append(last[:0], row.K.UserKey...), visit(row.K, row.InPlaceValue())
			}
		}
		switch err = nil; {
		case at.Length > 0:
			offset = endOf(at)
		case len(indexed) > 0:
			offset = indexed[0].Offset
		default:
			more = false
		}
	}
	return gaps, nil
}

func rowsOf(content []byte) (*colblk.DataBlockIter, error) {
	rows, decoder := new(colblk.DataBlockIter), new(colblk.DataBlockDecoder)
	rows.InitOnce(&schema, pebble.DefaultComparer, nil)
	if err := decode(func() { decoder.Init(&schema, content) }); err != nil {
		return nil, err
	}
	return rows, rows.Init(decoder, block.NoTransforms)
}

// isDataBlock goes by the header, in which no other kind of block has as many columns.
func isDataBlock(content []byte) bool {
	const ownHeaderBytes, ownColumns = 4, 5
	var header colblk.Header
	err := decode(func() { header = colblk.DecodeHeader(content[ownHeaderBytes+schema.HeaderSize:]) })
	return err == nil && header.Version == colblk.Version1 && int(header.Columns) == ownColumns+len(schema.ColumnTypes)
}

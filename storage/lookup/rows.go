package lookup

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
)

// rows is a data block, read by its columns. Pebble's iterator over one allocates, and builds more than is needed here.
type rows struct {
	decoder  colblk.DataBlockDecoder
	keys     colblk.PrefixBytes
	trailers colblk.UnsafeUints
	values   colblk.RawBytes
	key      []byte
}

// A data block has the columns of its keys first. With Pebble's default comparer, the first has them whole.
const keyColumn, trailerAfterKeys, valueAfterKeys = 0, 0, 2

func (r *rows) init(schema *colblk.KeySchema, block []byte) {
	r.decoder.Init(schema, block)
	columns, keyColumns := r.decoder.BlockDecoder(), len(schema.ColumnTypes)
	r.keys, r.trailers, r.values = columns.PrefixBytes(keyColumn), columns.Uints(keyColumns+trailerAfterKeys), columns.RawBytes(keyColumns+valueAfterKeys)
}

// keyAt returns a key that is valid until the next call.
func (r *rows) keyAt(row int) []byte {
	r.key = append(append(append(r.key[:0], r.keys.SharedPrefix()...), r.keys.RowBundlePrefix(row)...), r.keys.RowSuffix(row)...)
	return r.key
}

func (r *rows) answerAt(row int) (value []byte, a answer, err error) {
	switch kind := pebble.InternalKeyTrailer(r.trailers.At(row)).Kind(); kind {
	case pebble.InternalKeyKindSet, pebble.InternalKeyKindSetWithDelete:
		return r.values.At(row), present, nil
	case pebble.InternalKeyKindDelete, pebble.InternalKeyKindDeleteSized:
		return nil, deleted, nil
	default:
		return nil, unknown, fmt.Errorf("%w: a key of kind %s", pebble.ErrCorruption, kind)
	}
}

func (r *rows) find(key []byte) (value []byte, a answer, err error) {
	if row, found := r.keys.Search(key); found {
		return r.answerAt(row)
	}
	return nil, unknown, nil
}

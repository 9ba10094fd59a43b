package lookup

import (
	"bytes"
	"errors"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
)

// ReplacedShare estimates which share of a table's bytes belongs to records that newer tables
// replace or delete. It looks at the records under so many evenly spread bytes of the file, so
// a few large ones weigh as much as they should. A table that is gone has none.
func (r *Reader) ReplacedShare(number uint64, size, samples int64) (float64, error) {
	r.mu.Lock()
	t := r.tables[number]
	r.mu.Unlock()
	if t == nil {
		return 0, nil
	}
	s := newSearch(r.options)
	stride := max(1, size/samples)
	next, replaced := rand.Int64N(stride), int64(0)
	err := t.eachBlock(s, func(l *layout, at block.Handle) error {
		var hits int64
		for ; next < int64(at.Offset+at.Length); next += stride {
			hits++
		}
		if hits == 0 {
			return nil
		}
		key, err := t.randomKey(s, l, at)
		if err != nil {
			return err
		}
		newer, err := r.view.Load().hasNewer(s, key, t)
		if newer {
			replaced += hits
		}
		return err
	})
	if failure, ok := errors.AsType[*Error](err); err != nil && !ok {
		err = &Error{t.path, err, t}
	} else if ok {
		t = failure.table
	}
	if err != nil && r.Refresh() == nil && t.file.retired.Load() { // A compaction has come by.
		return 0, nil
	}
	return min(1, float64(replaced*stride)/float64(size)), err
}

// eachBlock visits the data blocks in order, and keeps none of the index.
func (t *table) eachBlock(s *search, visit func(*layout, block.Handle) error) error {
	l, err := t.loadLayout()
	if err != nil {
		return err
	}
	var under func(index block.Handle, isTop bool) error
	under = func(index block.Handle, isTop bool) error {
		data, err := t.readBlock(l, index, new(blockBuffers))
		if err != nil {
			return err
		}
		var rows colblk.IndexIter
		err = rows.Init(s.comparer, data, block.NoTransforms)
		for valid := err == nil && rows.First(); valid && err == nil; valid = rows.Next() {
			var row block.HandleWithProperties
			if row, err = rows.BlockHandleWithProperties(); err == nil && isTop {
				err = under(row.Handle, false)
			} else if err == nil {
				err = visit(l, row.Handle)
			}
		}
		return err
	}
	return under(l.index, l.partitions > 0)
}

// randomKey picks one of a block's records, with a chance that follows its size.
func (t *table) randomKey(s *search, l *layout, at block.Handle) (key []byte, err error) {
	if err := t.decodeBlock(s, l, at); err != nil {
		return nil, err
	}
	total := 0
	for row := range s.rows.keys.Rows() {
		candidate := s.rows.keyAt(row)
		size := len(candidate) + len(s.rows.values.At(row))
		if total += size; rand.N(total) < size {
			key = bytes.Clone(candidate)
		}
	}
	return key, nil
}

// hasNewer reports whether a table that is newer than old has the key, or its deletion.
func (v *view) hasNewer(s *search, key []byte, old *table) (bool, error) {
	for _, tables := range *v {
		t := tables.covering(key)
		if t == old {
			break
		} else if t == nil {
			continue
		}
		if _, answer, err := t.find(s, key); err != nil {
			return false, &Error{t.path, err, t}
		} else if answer != unknown {
			return !old.file.retired.Load(), nil
		}
	}
	return false, nil
}

package storage

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2"

	"cairn/storage/cache"
	"cairn/storage/format"
)

// tableWalk is an iterator over the tables of one moment, which passes over records that are in doubt.
type tableWalk struct {
	*pebble.Iterator
	tables *tables
	losses losses
	marks  *pebble.Iterator // Of the same moment. Nil until it is needed.
	// onlyDoubtful turns the choice around.
	onlyDoubtful bool
	err          error
}

func (t *tables) iterate(keys format.Span) (*tableWalk, error) {
	w := &tableWalk{tables: t, losses: t.losses.load()}
	var err error
	w.Iterator, err = t.db.NewIter(&pebble.IterOptions{LowerBound: keys.Start, UpperBound: keys.End})
	return w, err
}

// narrow returns another walk over the same moment.
func (w *tableWalk) narrow(keys format.Span) (*tableWalk, error) {
	clone, err := w.Clone(pebble.CloneOptions{IterOptions: &pebble.IterOptions{LowerBound: keys.Start, UpperBound: keys.End}})
	return &tableWalk{Iterator: clone, tables: w.tables, losses: w.losses}, err
}

func (w *tableWalk) first() bool { return w.passOver(w.First()) }

func (w *tableWalk) next() bool { return w.passOver(w.Next()) }

func (w *tableWalk) passOver(valid bool) bool {
	for ; valid && len(w.losses) > 0; valid = w.Next() {
		var l *loss
		if l, w.err = w.losses.doubt(w.Key(), w.hasMark); w.err != nil || (l != nil) == w.onlyDoubtful {
			return w.err == nil
		}
	}
	return valid
}

func (w *tableWalk) hasMark(key []byte) (found bool, err error) {
	if w.marks == nil {
		if w.marks, err = w.Clone(pebble.CloneOptions{IterOptions: &pebble.IterOptions{}}); err != nil {
			return false, err
		}
	}
	found = w.marks.SeekPrefixGE(key)
	return found, w.marks.Error()
}

// get returns a record that does not exist for a missing key.
func (w *tableWalk) get(key []byte) (r *cache.Record, err error) {
	if err := w.tables.refusal(w.losses.doubt(key, w.hasMark)); err != nil {
		return nil, err
	}
	var value []byte
	exists := w.SeekPrefixGE(key)
	if exists {
		value, err = w.ValueAndErr()
	}
	if err = cmp.Or(err, w.Error()); err != nil {
		return nil, w.tables.explain(err)
	}
	return cache.NewRecord(key, value, exists), nil
}

// close returns the error that ended the walk, if any.
func (w *tableWalk) close() error {
	if w.marks != nil {
		w.err = cmp.Or(w.err, w.marks.Close())
	}
	return w.tables.explain(cmp.Or(w.err, w.Close()))
}

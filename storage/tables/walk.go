package tables

import (
	"bytes"
	"cmp"

	"github.com/cockroachdb/pebble/v2"

	"cairn/storage/cache"
	"cairn/storage/format"
	"cairn/storage/loss"
)

// Walk is an iterator over the tables of one moment, which passes over records that are in doubt.
type Walk struct {
	iter   *pebble.Iterator
	tables *Tables
	losses loss.List
	marks  *pebble.Iterator // Of the same moment. Nil until it is needed.
	// onlyDoubtful turns the choice around.
	onlyDoubtful bool
	err          error
	// isBrief lets the next brief walk have the iterator, if the spares are still in this era.
	isBrief bool
	era     uint64
}

// Iterate returns a walk over the records within keys as they are now. The zero span covers all.
func (t *Tables) Iterate(keys format.Span) (*Walk, error) {
	w := &Walk{tables: t, losses: t.losses.Load()}
	var err error
	w.iter, err = t.db.NewIter(&pebble.IterOptions{LowerBound: keys.Start, UpperBound: keys.End})
	return w, err
}

// Narrow returns another walk over the same moment.
func (w *Walk) Narrow(keys format.Span) (*Walk, error) {
	clone, err := w.iter.Clone(pebble.CloneOptions{IterOptions: &pebble.IterOptions{LowerBound: keys.Start, UpperBound: keys.End}})
	return &Walk{iter: clone, tables: w.tables, losses: w.losses}, err
}

func (w *Walk) first() bool { return w.passOver(w.iter.First()) }

func (w *Walk) next() bool { return w.passOver(w.iter.Next()) }

func (w *Walk) passOver(valid bool) bool {
	for ; valid && len(w.losses) > 0; valid = w.iter.Next() {
		var l *loss.Loss
		l, w.err = w.losses.Doubt(w.iter.Key(), w.hasMark)
		if w.err != nil || (l != nil) == w.onlyDoubtful {
			return w.err == nil
		}
	}
	return valid
}

func (w *Walk) hasMark(key []byte) (found bool, err error) {
	if w.marks == nil {
		if w.marks, err = w.iter.Clone(pebble.CloneOptions{IterOptions: &pebble.IterOptions{}}); err != nil {
			return false, err
		}
	}
	found = w.marks.SeekPrefixGE(key)
	return found, w.marks.Error()
}

// Get reads a record as it was at the walk's moment. For a missing key it returns one that does not exist.
func (w *Walk) Get(key []byte) (r *cache.Record, err error) {
	if err := w.tables.refusal(w.losses.Doubt(key, w.hasMark)); err != nil {
		return nil, err
	}
	var value []byte
	exists := w.iter.SeekPrefixGE(key)
	if exists {
		value, err = w.iter.ValueAndErr()
	}
	if err = cmp.Or(err, w.iter.Error()); err != nil {
		return nil, w.tables.explain(err)
	}
	return cache.NewRecord(key, value, exists), nil
}

// Close returns the error that ended the walk, if any.
func (w *Walk) Close() error {
	if w.marks != nil {
		w.err = cmp.Or(w.err, w.marks.Close())
	}
	if w.isBrief && cmp.Or(w.err, w.iter.Error()) == nil && w.tables.spares.keep(w.iter, w.era) {
		return nil
	}
	return w.tables.explain(cmp.Or(w.err, w.iter.Close()))
}

// Visitor receives records in key order until it returns false. The bytes are
// valid only during the call.
type Visitor func(key, value []byte) (more bool)

// VisitUnder visits the walk's records with newer, sorted ones laid over them, and closes the walk. It
// reports whether the visitor wants more.
func (w *Walk) VisitUnder(newer []*cache.Record, visit Visitor) (more bool, err error) {
	defer func() { err = cmp.Or(w.Close(), err) }()
	for valid := w.first(); valid || len(newer) > 0; {
		if !valid && cmp.Or(w.err, w.iter.Error()) != nil {
			return false, nil
		}
		order := -1
		if len(newer) == 0 {
			order = 1
		} else if valid {
			order = bytes.Compare(newer[0].Key(), w.iter.Key())
		}
		if order > 0 {
			value, err := w.iter.ValueAndErr()
			if err != nil || !visit(w.iter.Key(), value) {
				return false, err
			}
		} else {
			if r := newer[0]; r.Exists() && !visit(r.Key(), r.Value()) {
				return false, nil
			}
			newer = newer[1:]
		}
		if order >= 0 {
			valid = w.next()
		}
	}
	return true, nil
}

// NarrowToDoubtful is like Narrow, but gives only the records that other walks pass over.
func (w *Walk) NarrowToDoubtful(keys format.Span) (*Walk, error) {
	narrow, err := w.Narrow(keys)
	narrow.onlyDoubtful = true
	return narrow, err
}

// Losses are those of the walk's moment.
func (w *Walk) Losses() loss.List { return w.losses }

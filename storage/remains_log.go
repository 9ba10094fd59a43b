package storage

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"cairn/storage/catalog"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/pile"
	"cairn/storage/wal"
)

// readLog brings the pile from the last checkpoint to the end of the log.
func (r *Remains) readLog(manifestIsSuspect bool) error {
	stored, known := r.get(r.pile.View, format.CatalogKey)
	if r.catalog, r.newIDs, r.lastGap = catalog.New(), 0, nil; stored.Exists {
		r.catalog = catalog.Decode(stored.Value)
	}
	r.catalog.Grow(r.options.Databases)
	if r.countsHold = stored.Trust == pile.Sure && (known || !r.isInDoubt(r.pile.View, format.CatalogKey)); !r.countsHold {
		r.notice("the record of the last checkpoint is lost: writes just before the stop may be missing, " +
			"and keys may be in the database that they were in before a SWAPDB")
		return r.rewriteFromLog(wal.Unknown)
	}
	r.bindingsHold = true
	checkpoint := r.catalog.Position
	if len(r.losses) > 0 {
		if err := r.rewriteFromLog(checkpoint); err != nil {
			return err
		}
	}
	redo := r.newRedo(r.pile, func(key []byte) bool { return r.isSurelyAbsent(r.pile.View, key) })
	_, err := wal.Replay(r.log.FS, r.log.LogDir(), checkpoint, func(record []byte, _ Position) error {
		if nextID := redo.apply(record); r.newIDs == 0 {
			r.newIDs = nextID
		}
		r.followEffects(&redo.tx.effects)
		return nil
	}, func(gap *wal.Gap) error {
		if manifestIsSuspect && gap.From <= checkpoint && gap.To > checkpoint {
			return errStaleManifest
		}
		if !isHarmless(gap, checkpoint, r.log.WasClean()) {
			r.loseLog(gap)
		}
		return nil
	})
	return err
}

func (r *Remains) loseLog(gap *wal.Gap) {
	if r.lastGap == nil || gap.Path != r.lastGap.Path || gap.From != r.lastGap.To {
		r.notice(fmt.Sprintf("%v. The writes there are lost: keys that they made are missing, and keys that they deleted are back", gap))
	}
	r.lastGap = gap
	r.pile.BeginEra()
	r.newIDs, r.countsHold, r.bindingsHold = 0, false, false
}

// rewriteFromLog mends the pile from log that the tables may already hold, up to the checkpoint
// if that is known. Edits cannot be applied twice, so it trusts only records that this log writes whole.
func (r *Remains) rewriteFromLog(checkpoint Position) (err error) {
	recent, err := r.newPile("recent")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, recent.Close()) }()
	first, err := wal.Start(r.log.FS, r.log.LogDir())
	if err != nil {
		return err
	}
	// An older catalog still tells that the tables hold at least so much.
	held, mayBeAhead := r.catalog.Position, checkpoint == wal.Unknown && !r.log.WasClean()
	redo, errReached := r.newRedo(recent, func([]byte) bool { return false }), errors.New("reached the checkpoint")
	end, err := wal.Replay(r.log.FS, r.log.LogDir(), first, func(record []byte, end Position) error {
		if end > checkpoint {
			return errReached
		}
		if redo.apply(record); end > held {
			r.followEffects(&redo.tx.effects)
		}
		return nil
	}, func(gap *wal.Gap) error {
		if gap.From >= checkpoint {
			return errReached
		}
		if recent.BeginEra(); mayBeAhead && gap.To > held {
			r.loseLog(gap)
		}
		return nil
	})
	if err != nil && !errors.Is(err, errReached) {
		return err
	}
	if err == nil && checkpoint != wal.Unknown && end < checkpoint {
		return nil
	}
	if mayBeAhead {
		r.pile.KeepFirst()
	}
	r.walk(recent.View, format.Span{Start: format.CatalogKey, End: []byte{format.TagCount}}, func(key []byte, record pile.Record) {
		switch {
		case recent.IsRight(record) && (mayBeAhead || r.losses.cover(key)):
			fault.Must(r.pile.Set(key, record.Value, record.Exists))
		case mayBeAhead:
			stored, _ := r.get(r.pile.View, key)
			stored.Trust = max(stored.Trust, pile.Doubtful)
			fault.Must(r.pile.Put(key, stored))
		}
	})
	return nil
}

// redo applies log records to a pile.
type redo struct {
	replayer
	remains        *Remains
	pile           *pile.Pile
	isSurelyAbsent func(key []byte) bool
}

func (r *Remains) newRedo(to *pile.Pile, isSurelyAbsent func(key []byte) bool) *redo {
	return &redo{replayer{tx: r.tx.store.NewTx()}, r, to, isSurelyAbsent}
}

// apply leaves the record's other effects in the transaction.
func (r *redo) apply(record []byte) (nextID uint64) {
	fault.Must(r.remains.ctx.Err())
	r.tx.reset()
	d := format.Decoder(record)
	_, nextID = d.Uint(), d.Uint()
	for r.named = r.named[:0]; len(d) > 0; {
		r.applyToPile(&d)
	}
	for _, keys := range r.tx.effects.drops {
		r.remains.drop(r.pile, keys)
	}
	for _, event := range r.tx.effects.events { // A key whose pages alone were written is named only here.
		if _, known := r.remains.get(r.pile.View, event.root.key); !known && !r.isSurelyAbsent(event.root.key) {
			fault.Must(r.pile.Put(event.root.key, pile.Record{Trust: pile.Stale, Era: r.pile.Era}))
		}
	}
	return nextID
}

func (r *redo) applyToPile(d *format.Decoder) {
	rest := (*d)[1:]
	switch op := (*d)[0]; op {
	case opPut, opCreate, opDelete:
		fault.Must(r.pile.Set(r.entry(&rest).key, rest.Bytes(), op != opDelete))
	case opMove:
		to, _, from := r.entry(&rest), rest.Bytes(), r.entry(&rest)
		record, _ := r.load(from.key)
		fault.Must(errors.Join(r.pile.Put(to.key, record), r.pile.Set(from.key, nil, false)))
	case opSplice:
		e, at, remove, insert := r.entry(&rest), rest.Int(), rest.Int(), rest.Bytes()
		r.edit(e, func() { e.splice(at, remove, insert) })
	case opSpliceNode:
		e, at, index, remove, item := r.entry(&rest), rest.Int(), rest.Int(), rest.Int(), rest.Bytes()
		r.edit(e, func() { e.spliceNode(at, index, remove, item) })
	case opRetain:
		keys, retained := decodeRetain(&rest)
		r.remains.countsMayBeHigh = true // The log has no counts for what this deletes.
		r.remains.walk(r.pile.View, keys, func(key []byte, _ pile.Record) {
			if _, kept := slices.BinarySearchFunc(retained, key, bytes.Compare); !kept {
				fault.Must(r.pile.Set(key, nil, false))
			}
		})
	default:
		r.applyOp(d)
		return
	}
	*d = rest
}

func (r *redo) load(key []byte) (record pile.Record, isRight bool) {
	record, known := r.remains.get(r.pile.View, key)
	if !known {
		if record.Era = r.pile.Era; !r.isSurelyAbsent(key) {
			record.Trust = pile.Doubtful
		}
	}
	return record, r.pile.IsRight(record)
}

// edit changes only a record that is right. On any other, an edit would make a value that never existed.
func (r *redo) edit(e *entry, change func()) {
	record, isRight := r.load(e.key)
	if !isRight {
		record.Trust = pile.Stale
		fault.Must(r.pile.Put(e.key, record))
		return
	}
	e.replace(record.Value, record.Exists)
	change()
	fault.Must(r.pile.Set(e.key, e.value, true))
}

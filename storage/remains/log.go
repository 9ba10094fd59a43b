package remains

import (
	"errors"
	"fmt"

	"cairn/storage/catalog"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/oplog"
	"cairn/storage/pile"
	"cairn/storage/wal"
)

// readLog brings the pile from the last checkpoint to the end of the log.
func (r *Store) readLog(manifestIsSuspect bool) error {
	stored, known := r.get(r.pile.View, format.CatalogKey)
	r.catalog, r.newIDs, r.lastGap = catalog.New(), 0, nil
	if stored.Exists {
		r.catalog = catalog.Decode(stored.Value)
	}
	r.catalog.Grow(r.options.Databases)
	r.countsHold = stored.Trust == pile.Sure && (known || !r.isInDoubt(r.pile.View, format.CatalogKey))
	if !r.countsHold {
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
	_, err := wal.Replay(r.log.FS, r.log.LogDir(), checkpoint, func(record []byte, _ wal.Position) error {
		nextID := redo.apply(record)
		if r.newIDs == 0 {
			r.newIDs = nextID
		}
		r.followEffects(&redo.done)
		return nil
	}, func(gap *wal.Gap) error {
		if manifestIsSuspect && gap.From <= checkpoint && gap.To > checkpoint {
			return errStaleManifest
		}
		if !oplog.IsHarmless(gap, checkpoint, r.log.WasClean()) {
			r.loseLog(gap)
		}
		return nil
	})
	return err
}

func (r *Store) loseLog(gap *wal.Gap) {
	if r.lastGap == nil || gap.Path != r.lastGap.Path || gap.From != r.lastGap.To {
		r.notice(fmt.Sprintf("%v. The writes there are lost: keys that they made are missing, and keys that they deleted are back", gap))
	}
	r.lastGap = gap
	r.pile.BeginEra()
	r.newIDs, r.countsHold, r.bindingsHold = 0, false, false
}

// rewriteFromLog mends the pile from log that the tables may already hold, up to the checkpoint
// if that is known. Edits cannot be applied twice, so it trusts only records that this log writes whole.
func (r *Store) rewriteFromLog(checkpoint wal.Position) (err error) {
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
	end, err := wal.Replay(r.log.FS, r.log.LogDir(), first, func(record []byte, end wal.Position) error {
		if end > checkpoint {
			return errReached
		}
		redo.apply(record)
		if end > held {
			r.followEffects(&redo.done)
		}
		return nil
	}, func(gap *wal.Gap) error {
		if gap.From >= checkpoint {
			return errReached
		}
		recent.BeginEra()
		if mayBeAhead && gap.To > held {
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
		case recent.IsRight(record) && (mayBeAhead || r.losses.Cover(key)):
			fault.Must(r.pile.Set(key, record.Value, record.Exists))
		case mayBeAhead:
			stored, _ := r.get(r.pile.View, key)
			stored.Trust = max(stored.Trust, pile.Doubtful)
			fault.Must(r.pile.Put(key, stored))
		}
	})
	return nil
}

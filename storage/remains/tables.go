package remains

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/loss"
	"cairn/storage/pile"
	"cairn/storage/salvage"
	"cairn/storage/tables"
)

var errStaleManifest = errors.New("the manifest describes an older state than the other files")

// readTables lays the tables on the pile, oldest first, and marks what their losses put in
// doubt. It reports whether the manifest may have lost its end.
func (r *Store) readTables(distrust error) (isSuspect bool) {
	v, suspicion, err := tables.Inspect(&r.tables, r.options.BlockCacheBytes, r.options.Log)
	if err != nil && !errors.Is(err, fault.ErrCorrupt) {
		fault.Must(err)
	}
	distrust = cmp.Or(distrust, err)
	if distrust == nil && suspicion != nil && v.LacksFiles() {
		distrust = suspicion
	}
	var doubtsOrder func(index int, key []byte) bool
	if distrust != nil {
		r.notice(fmt.Sprintf("no manifest can be used (%v), so the order of the tables was worked out from their contents: "+
			"keys that were deleted shortly before the stop may be back, and a missing table would not be noticed", distrust))
		v, doubtsOrder = r.surveyUnlisted()
	}
	recorded, lossesErr := loss.Read(&r.tables)
	r.losses = recorded
	r.countsMayBeHigh = len(recorded) > 0 || lossesErr != nil // A store cannot tell whether a lost key that it replaces existed.
	for _, index := range v.OldestFirst() {
		r.readTable(v, index, doubtsOrder)
	}
	for _, keys := range r.losses.Within(format.Span{Start: format.CatalogKey, End: []byte{format.TagCount}}) {
		r.walk(r.pile.View, keys, func(key []byte, record pile.Record) {
			if r.isInDoubt(r.pile.View, key) {
				record.Trust = pile.Doubtful
				fault.Must(r.pile.Put(key, record))
			}
		})
	}
	if lossesErr != nil {
		if !errors.Is(lossesErr, fault.ErrCorrupt) {
			fault.Must(lossesErr)
		}
		r.notice(fmt.Sprintf("the list of earlier losses is itself lost (%v), so any key may be missing or out of date", lossesErr))
		r.pile.BeginEra()
	}
	return suspicion != nil && distrust == nil
}

// readTable asks doubtsOrder, if that is set, about each record that differs from the one that it replaces.
func (r *Store) readTable(v *tables.Survey, index int, doubtsOrder func(index int, key []byte) bool) {
	path := v.Path(index)
	table, err := salvage.Open(r.tables.FS, path)
	fault.Must(err)
	defer table.Close()
	for _, deletion := range table.RangeDeletions {
		r.drop(r.pile, format.Span{Start: deletion.Start, End: deletion.End})
	}
	gaps, err := table.Records(nil, func(key sstable.InternalKey, value []byte) bool {
		fault.Must(r.ctx.Err())
		record := pile.Record{Value: value, Exists: key.Kind() == pebble.InternalKeyKindSet || key.Kind() == pebble.InternalKeyKindSetWithDelete}
		if !record.Exists {
			record.Value = nil
		}
		if key.UserKey[0] == format.TagHint { // A new store files its own.
			return true
		}
		if doubtsOrder != nil {
			old, known := r.get(r.pile.View, key.UserKey)
			isSame := old.Exists == record.Exists && bytes.Equal(old.Value, record.Value)
			if known && (!isSame || old.Trust != pile.Sure) && doubtsOrder(index, key.UserKey) {
				record.Trust = pile.Doubtful
			}
		}
		fault.Must(r.pile.Put(key.UserKey, record))
		return true
	})
	fault.Must(err)
	if len(gaps) == 0 {
		return
	}
	l, err := v.LossOf(index, table)
	fault.Must(err)
	if l != nil {
		r.losses = append(r.losses, l)
		r.notice(fmt.Sprintf("%s is damaged or missing, so some or all of its records are lost", path))
	}
}

// drop passes over the deletion of whole collections. No root that is right leads to their
// pages and members, and one that is out of date is of more use with them.
func (r *Store) drop(from *pile.Pile, keys format.Span) {
	const idEnd = 1 + 8
	if tag := keys.Start[0]; tag != format.TagPage && tag != format.TagMember || len(keys.Start) >= idEnd && bytes.HasPrefix(keys.End, keys.Start[:idEnd]) {
		fault.Must(from.Drop(keys.Start, keys.End))
	}
}

// isInDoubt reports whether a damaged table may have had a newer version of a record than the other tables.
func (r *Store) isInDoubt(view pile.View, key []byte) bool {
	l, _ := r.losses.Doubt(key, func(mark []byte) (bool, error) {
		record, _ := r.get(view, mark)
		return record.Exists, nil
	})
	return l != nil
}

package remains

import (
	"bytes"
	"errors"
	"slices"

	"cairn/storage/catalog"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/members"
	"cairn/storage/node"
	"cairn/storage/oplog"
	"cairn/storage/pile"
)

// redo applies log records to a pile.
type redo struct {
	remains        *Store
	pile           *pile.Pile
	isSurelyAbsent func(key []byte) bool
	reader         oplog.Reader
	done           redone
}

// redone is what the last record did besides editing records. Its bytes point into that record.
type redone struct {
	update catalog.Update
	drops  []format.Span
	events []redoneEvent
}

type redoneEvent struct {
	db   int
	root []byte // The key of the root.
}

func (r *Store) newRedo(to *pile.Pile, isSurelyAbsent func(key []byte) bool) *redo {
	return &redo{remains: r, pile: to, isSurelyAbsent: isSurelyAbsent}
}

// apply leaves the record's other effects in done.
func (r *redo) apply(record []byte) (nextID uint64) {
	fault.Must(r.remains.ctx.Err())
	r.done = redone{}
	_, nextID = r.reader.Reset(record)
	for op := r.reader.Next(); op != nil; op = r.reader.Next() {
		r.applyOp(op, r.reader.Keys())
	}
	for _, keys := range r.done.drops {
		r.remains.drop(r.pile, keys)
	}
	for _, event := range r.done.events { // A key whose pages alone were written is named only here.
		if _, known := r.remains.get(r.pile.View, event.root); !known && !r.isSurelyAbsent(event.root) {
			fault.Must(r.pile.Put(event.root, pile.Record{Trust: pile.Stale, Era: r.pile.Era}))
		}
	}
	return nextID
}

func (r *redo) applyOp(op *oplog.Op, keys [][]byte) {
	switch done := &r.done; op.Code {
	case oplog.Put, oplog.Create, oplog.Delete:
		fault.Must(r.pile.Set(keys[op.Target], op.Data, op.Code != oplog.Delete))
	case oplog.Move:
		record, _ := r.load(keys[op.Source])
		fault.Must(errors.Join(r.pile.Put(keys[op.Target], record), r.pile.Set(keys[op.Source], nil, false)))
	case oplog.Splice:
		r.edit(keys[op.Target], func(value []byte) []byte { return oplog.SpliceBytes(value, op.At, op.Remove, op.Data) })
	case oplog.SpliceNode:
		r.edit(keys[op.Target], func(value []byte) []byte { return node.Splice(value, op.At, op.Index, op.Remove, op.Data) })
	case oplog.Member:
		name, value, external := node.SplitItem(op.Member.Item)
		fault.Must(r.pile.Set(op.Member.AppendKey(nil, name), format.AppendMemberValue(nil, value, external), op.Member.Change != members.Removed))
	case oplog.Retain:
		r.remains.countsMayBeHigh = true // The log has no counts for what this deletes.
		r.remains.walk(r.pile.View, op.Span, func(key []byte, _ pile.Record) {
			if _, kept := slices.BinarySearchFunc(op.List, key, bytes.Compare); !kept {
				fault.Must(r.pile.Set(key, nil, false))
			}
		})
	case oplog.Drop:
		done.drops = append(done.drops, op.Span)
	case oplog.Count:
		done.update.Counts = append(done.update.Counts, op.Count)
	case oplog.Bind:
		done.update.Bindings = append(done.update.Bindings, op.Binding)
	case oplog.History:
		done.update.History = string(op.Data)
	case oplog.Raise:
		done.update.Format = op.Format
	case oplog.Event:
		done.events = append(done.events, redoneEvent{op.DB, keys[op.Target]})
	}
}

func (r *redo) load(key []byte) (record pile.Record, isRight bool) {
	record, known := r.remains.get(r.pile.View, key)
	if !known {
		record.Era = r.pile.Era
		if !r.isSurelyAbsent(key) {
			record.Trust = pile.Doubtful
		}
	}
	return record, r.pile.IsRight(record)
}

// edit changes only a record that is right. On any other, an edit would make a value that never existed.
func (r *redo) edit(key []byte, change func(value []byte) []byte) {
	record, isRight := r.load(key)
	if !isRight {
		record.Trust = pile.Stale
		fault.Must(r.pile.Put(key, record))
		return
	}
	fault.Must(r.pile.Set(key, change(bytes.Clone(record.Value)), true))
}

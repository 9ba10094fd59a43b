package storage

import (
	"bytes"
	"fmt"

	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/oplog"
)

// replayer applies log records. The edits are not idempotent: the store must be
// exactly as it was before the record.
type replayer struct {
	tx         *Tx
	reader     oplog.Reader
	named      []*entry // The entries of the reader's keys.
	retained   bool     // The record may have deleted keys that it does not name.
	eventNames map[string]string
}

// apply redoes the record that ends at position end.
func (r *replayer) apply(record []byte, end Position) error {
	tx, s := r.tx, r.tx.store
	defer tx.reset()
	err := tx.guard(func() error {
		time, nextID := r.decode(record)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.nextID.Store(max(s.nextID.Load(), nextID))
		s.install(tx, time, end)
		return nil
	})
	if err != nil {
		return fmt.Errorf("replay the record before position %d: %w", end, err)
	}
	return nil
}

// decode makes the transaction the one that wrote the record.
func (r *replayer) decode(record []byte) (time int64, nextID uint64) {
	time, nextID = r.reader.Reset(record)
	r.named, r.retained = r.named[:0], false
	for op := r.reader.Next(); op != nil; op = r.reader.Next() {
		for _, key := range r.reader.Keys()[len(r.named):] {
			r.named = append(r.named, r.tx.overlay.open(key))
		}
		r.applyOp(op)
	}
	return time, nextID
}

// eventName allocates a name only when it first comes.
func (r *replayer) eventName(text []byte) string {
	const maxNames = 1024
	name, known := r.eventNames[string(text)]
	if !known {
		name = string(text)
		if r.eventNames == nil || len(r.eventNames) >= maxNames {
			r.eventNames = map[string]string{}
		}
		r.eventNames[name] = name
	}
	return name
}

func (r *replayer) applyOp(op *oplog.Op) {
	tx, f := r.tx, &r.tx.effects
	switch op.Code {
	case oplog.Put, oplog.Delete:
		r.named[op.Target].replace(op.Data, op.Code == oplog.Put)
	case oplog.Create:
		e := r.named[op.Target]
		e.absent = true
		e.replace(op.Data, true)
	case oplog.Move:
		r.move(r.named[op.Source], r.named[op.Target])
	case oplog.Splice:
		if e := r.named[op.Target]; r.load(e) {
			e.splice(op.At, op.Remove, op.Data)
		}
	case oplog.SpliceNode:
		if e := r.named[op.Target]; r.load(e) {
			e.spliceNode(op.At, op.Index, op.Remove, op.Data)
		}
	case oplog.Retain:
		r.retained = true
		tx.applyRetain(op.Span, op.List)
	case oplog.Member:
		tx.loose.edits = append(tx.loose.edits, op.Member)
	case oplog.Drop:
		tx.drop(format.Span{Start: bytes.Clone(op.Span.Start), End: bytes.Clone(op.Span.End)})
	case oplog.Count:
		f.counts = append(f.counts, op.Count)
	case oplog.Bind:
		f.bindings = append(f.bindings, op.Binding)
	case oplog.History:
		f.history = string(op.Data)
	case oplog.Raise:
		f.format = op.Format
	case oplog.Event:
		f.events = append(f.events, Event{DB: op.DB, Name: r.eventName(op.Data), root: r.named[op.Target]})
	case oplog.Detail:
		if len(f.events) == 0 {
			fault.Must(fault.Corruptf("an event's detail follows no event"))
		}
		e := &f.events[len(f.events)-1]
		e.Type, e.Replaced, e.Parts = op.Type, op.Replaced, op.List
	case oplog.Message:
		f.messages = append(f.messages, Message{Sharded: op.Sharded, Channel: op.Channel, Payload: op.Data, EventsBefore: len(f.events)})
	}
}

func (r *replayer) move(from, to *entry) {
	if r.load(from) {
		to.absent = true
		to.takeFrom(from)
		return
	}
	r.tx.store.losses.LoseMoved(from.key, to.key)
	r.tx.store.showLosses()
	from.replace(nil, false)
}

// load reports false if a start finds the record lost. Its edits are then passed over, and it stays lost.
func (r *replayer) load(e *entry) bool {
	if s := r.tx.store; !e.loaded && s.wal == nil && s.isLost(e.key) {
		return false
	}
	r.tx.load(e)
	return true
}

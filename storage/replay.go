package storage

import (
	"bytes"
	"fmt"

	"cairn/storage/catalog"
	"cairn/storage/fault"
	"cairn/storage/format"
)

// replayer applies log records. The edits are not idempotent: the store must be
// exactly as it was before the record.
type replayer struct {
	tx         *Tx
	named      []*entry
	retained   bool // The record may have deleted keys that it does not name.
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
	d := format.Decoder(record)
	time, nextID = int64(d.Uint()), d.Uint()
	r.named, r.retained = r.named[:0], false
	for len(d) > 0 {
		r.applyOp(&d)
	}
	return time, nextID
}

// eventName allocates a name only when it first comes.
func (r *replayer) eventName(text []byte) string {
	const maxNames = 1024
	name, known := r.eventNames[string(text)]
	if !known {
		if name = string(text); r.eventNames == nil || len(r.eventNames) >= maxNames {
			r.eventNames = map[string]string{}
		}
		r.eventNames[name] = name
	}
	return name
}

func (r *replayer) applyOp(d *format.Decoder) {
	tx := r.tx
	switch op := d.Take(1)[0]; op {
	case opPut, opDelete:
		r.entry(d).replace(d.Bytes(), op == opPut)
	case opCreate:
		e := r.entry(d)
		e.absent = true
		e.replace(d.Bytes(), true)
	case opMove:
		to, _, from := r.entry(d), d.Bytes(), r.entry(d)
		if r.load(from) {
			to.absent = true
			to.takeFrom(from)
		} else {
			tx.store.loseMoved(from.key, to.key)
			from.replace(nil, false)
		}
	case opSplice:
		if e, at, remove, insert := r.entry(d), d.Int(), d.Int(), d.Bytes(); r.load(e) {
			e.splice(at, remove, insert)
		}
	case opSpliceNode:
		if e, at, index, remove, item := r.entry(d), d.Int(), d.Int(), d.Int(), d.Bytes(); r.load(e) {
			e.spliceNode(at, index, remove, item)
		}
	case opRetain:
		r.retained = true
		tx.applyRetain(d)
	case opDrop:
		tx.drop(format.Span{Start: bytes.Clone(d.Bytes()), End: bytes.Clone(d.Bytes())})
	case opCount:
		tx.effects.counts = append(tx.effects.counts, catalog.CountChange{Tally: catalog.Tally{Namespace: d.Uint(), Slot: d.Int()}, Counts: format.Counts{Keys: d.Signed(), Expiring: d.Signed()}})
	case opBind:
		tx.effects.bindings = append(tx.effects.bindings, catalog.Binding{DB: d.Int(), Namespace: d.Uint()})
	case opHistory:
		tx.effects.history = string(d.Bytes())
	case opEvent:
		e, db, name := r.entry(d), d.Int(), r.eventName(d.Bytes())
		tx.effects.events = append(tx.effects.events, Event{DB: db, Name: name, root: e})
	case opDetail:
		if len(tx.effects.events) == 0 {
			fault.Must(fault.Corruptf("an event's detail follows no event"))
		}
		e := &tx.effects.events[len(tx.effects.events)-1]
		e.Type, e.Replaced = format.Type(d.Int()), format.Type(d.Int())
		for range d.Int() {
			e.Parts = append(e.Parts, d.Bytes())
		}
	case opMessage:
		tx.effects.messages = append(tx.effects.messages, Message{Sharded: d.Int() != 0, Channel: d.Bytes(), Payload: d.Bytes(), EventsBefore: len(tx.effects.events)})
	default:
		fault.Must(fault.Corruptf("unknown log operation %d", op))
	}
}

// load reports false if a start finds the record lost. Its edits are then passed over, and it stays lost.
func (r *replayer) load(e *entry) bool {
	if s := r.tx.store; !e.loaded && s.wal == nil && s.isLost(e.key) {
		return false
	}
	r.tx.load(e)
	return true
}

func (r *replayer) entry(d *format.Decoder) *entry {
	if ref := d.Int(); ref != 0 {
		return r.named[ref-1]
	}
	e := r.tx.overlay.open(d.Bytes())
	r.named = append(r.named, e)
	return e
}

package intake

import (
	"bytes"
	"encoding/json"
	"fmt"

	"cairn/codec"
	"cairn/codec/movewire"
	"cairn/dump/obstacle"
	"cairn/server/command"
	"cairn/server/sieve"
	"cairn/storage"
)

// commitBytes of writes end a transaction, where the source's transaction ends too.
const commitBytes = 256 << 10

// apply takes a batch in as many transactions as bound their memory.
func apply(m *mover) (err error) {
	for whole := false; !whole && err == nil; {
		whole, err = m.advance(m.applySome)
	}
	if err != nil {
		return err
	}
	text, err := json.Marshal(m.leftOut)
	m.Out.Bulk(text)
	return err
}

func (m *mover) applySome() (whole bool, err error) {
	batch, places := m.Args[4:], map[movewire.Shard]movewire.Place{}
	for full := false; !full && m.progress.Args < len(batch); {
		header, args, err := movewire.NextEntry(batch[m.progress.Args:])
		if err != nil {
			return false, err
		}
		if err := m.applyEntry(header, args, places); err != nil {
			return false, err
		}
		m.progress.Args += 1 + len(args)
		full = header.Kind == movewire.Reach && m.tx.PendingBytes() > commitBytes
	}
	for shard, place := range places {
		record, err := json.Marshal(place)
		if err != nil {
			return false, err
		}
		m.tx.SetGlobal(placeName(shard), record)
	}
	return m.progress.Args >= len(batch), nil
}

// applyEntry notes the places that change, so that each is stored once for the transaction.
func (m *mover) applyEntry(h movewire.Header, args [][]byte, places map[movewire.Shard]movewire.Place) (err error) {
	switch h.Kind {
	case movewire.Run:
		if err := m.run(h, args); err != nil {
			code, text, _ := bytes.Cut([]byte(command.ErrorText(err)), []byte(" "))
			return command.Errorf("%s %s (for %.80q in database %d)", code, text, args[:min(2, len(args))], h.DB)
		}
	case movewire.Reach:
		place, known := places[h.Shard]
		if !known {
			place, err = m.place(h.Shard)
		}
		places[h.Shard] = movewire.Place{History: place.History, Offset: h.Offset, DB: h.DB}
	case movewire.Begin:
		places[h.Shard] = movewire.Place{History: string(args[0]), Offset: h.Offset, DB: h.DB}
	case movewire.Forget:
		delete(places, h.Shard)
		m.tx.DeleteGlobal(placeName(h.Shard))
	case movewire.Confirm:
		m.progress.Confirmed = true
	}
	return err
}

func placeName(shard movewire.Shard) string { return fmt.Sprint(placePrefix, shard) }

func (m *mover) place(shard movewire.Shard) (place movewire.Place, err error) {
	if record := m.tx.Global(placeName(shard)); record != nil {
		err = json.Unmarshal(record, &place)
	}
	return place, err
}

// run replays a command on a shard's own copies of its keys.
func (m *mover) run(h movewire.Header, args [][]byte) error {
	if max(h.DB, h.OtherDB) >= m.Store.Databases() {
		return command.ErrDBIndex
	}
	m.keys = m.Table.AppendReplayedKeys(m.keys[:0], args)
	if len(m.keys) == 0 && h.Shard != movewire.Lone { // A FLUSHALL under another name would reach the keys of other shards.
		return command.Error("ERR a shard of a cluster has sent an unknown command without keys")
	}
	if err := m.checkSlots(m.keys); err != nil {
		return err
	}
	shared := m.sharedKeys(h, m.keys)
	if h.Flags&movewire.HasPatterns != 0 && shared != nil {
		shared = append(shared, m.sharedKeys(h, m.matches(h.DB, args))...)
	}
	return m.withCopiesOf(h.Shard, shared, func() error {
		if h.Flags&movewire.MayLeaveOut == 0 {
			return m.step(h.DB, args...)
		}
		if m.sieve == nil {
			m.sieve = sieve.WithinTransaction(m.Table, m.tx, m.noteLeftOut)
		}
		m.replayer.Select(h.DB)
		return m.sieve.Run(h.DB, args, m.replayer.Step)
	})
}

func (m *mover) noteLeftOut(o obstacle.Obstacle) error {
	o.Name = bytes.Clone(o.Name)
	m.leftOut = append(m.leftOut, o)
	return nil
}

// checkSlots keeps a node of a cluster from taking keys that no client would find there.
func (m *mover) checkSlots(keys [][]byte) error {
	if m.Executor.Router == nil {
		return nil
	}
	view := m.Executor.Router.Node.View()
	if !view.IsPrimary() {
		return command.ErrReadOnly
	}
	for _, key := range keys {
		if !view.Route(codec.Slot(key)).Mine {
			return errLayout
		}
	}
	return nil
}

// matches returns at least the keys that a command's patterns can name.
func (m *mover) matches(db int, args [][]byte) (names [][]byte) {
	m.tx.Select(db)
	for _, arg := range args[2:] {
		if prefix, _, isPattern := bytes.Cut(arg, []byte("*")); isPattern {
			m.tx.Keys(prefix, func(name []byte, _ storage.Type) { names = append(names, bytes.Clone(name)) })
		}
	}
	return names
}

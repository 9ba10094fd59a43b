package intake

import (
	"bytes"
	"math"

	"cairn/codec"
	"cairn/codec/movewire"
	"cairn/server/command"
	"cairn/storage"
)

// scannedNames is how many keys one request looks at.
const scannedNames = 2048

// drop deletes a shard's copies among some keys of a database. It answers with the cursor to go on from,
// which is empty at the start and at the end. The batch counts as applied only then.
func drop(m *mover) error {
	shard, err := command.ParseIntBetween(m.Args[4], 1, math.MaxUint32, nil)
	if err != nil {
		return err
	}
	db, err := m.ParseDB(m.Args[5])
	if err != nil {
		return err
	} else if len(m.Args[6]) != len(movewire.Slots{}) {
		return movewire.ErrMalformed
	}
	slots, next := (*movewire.Slots)(m.Args[6]), []byte(nil)
	_, err = m.advance(func() (whole bool, err error) {
		var names [][]byte
		names, next = m.scanSlots(db, slots, m.Args[7])
		for _, name := range names {
			if err := m.dropCopy(movewire.Shard(shard), db, name); err != nil {
				return false, err
			}
		}
		return next == nil, nil
	})
	m.Out.Bulk(next)
	return err
}

// scanSlots returns some names that lie in the slots, and the place to go on from, which is nil at the end.
func (m *mover) scanSlots(db int, slots *movewire.Slots, from []byte) (names [][]byte, next []byte) {
	slot := 0
	m.tx.Select(db)
	next, more := m.tx.Scan(nil, from, scannedNames, func(name []byte, _ storage.Type) {
		if slot = codec.Slot(name); slots.Has(slot) {
			names = append(names, bytes.Clone(name))
		}
	})
	if !more || !m.InCluster() || slots.Has(slot) {
		return names, next
	}
	for ; slot < codec.Slots; slot++ { // A cluster's keys are in the order of their slots.
		if slots.Has(slot) {
			return names, storage.SlotStart(slot)
		}
	}
	return names, nil
}

// dropCopy passes over hidden names, since it comes to each hidden copy by way of its key.
func (m *mover) dropCopy(shard movewire.Shard, db int, name []byte) error {
	key := sharedKey{db, name, m.shardsOf(codec.Slot(name))}
	unlink := func() error { return m.step(db, []byte("UNLINK"), name) }
	switch {
	case !key.shards.has(shard) || isHidden(name):
		return nil
	case len(key.shards) == shardBytes:
		return unlink()
	case m.holder(key) == shard || m.hasHiddenCopy(key, shard):
		return m.withCopiesOf(shard, []sharedKey{key}, unlink)
	}
	return nil
}

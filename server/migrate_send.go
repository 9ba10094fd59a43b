package server

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"

	"cairn/codec"
	"cairn/dump"
	"cairn/storage"
	"cairn/types"
)

// migration is a running MIGRATE.
//
// Usually it sends RESTORE and then deletes the key. If the answer is lost, both
// servers may have the key, as in Redis. That is not enough for a migrating slot,
// whose clients follow a missing key to the target. There it takes four durable steps:
//
//  1. The target stages the value under a token. A later staging ends the token.
//  2. The source marks the key as departing, which also proves that it is still the
//     primary. A marked key is served here even after it has been deleted, so no
//     client sees the target's copy, and the slot does not count as empty.
//  3. The target commits the token, once.
//  4. The source deletes the key and the mark.
//
// After a failure the next MIGRATE of a marked key, by whoever is the primary,
// starts over. It replaces the copy with what the key then holds, or with nothing.
type migration struct {
	*call
	migrateRequest
	peer *peer
	// token is set while keys are staged.
	token   []byte
	found   bool
	refusal error // The target's first.
}

// migrateRounds is how often a staged key is sent that changes on the way.
const migrateRounds = 3

const errDeposed replyError = "TRYAGAIN The node stopped being a primary during the migration"

func (m *migration) moveBatch(names [][]byte) error {
	if wanted, err := m.hasAny(names); !wanted {
		return err
	}
	if err := m.connect(); err != nil { // Before writers have to wait.
		return err
	}
	busy := &m.server.migrations.busy
	keys, err := busy.claim(m.client.db, names)
	for m.outwaitMigration(err) {
		keys, err = busy.claim(m.client.db, names)
	}
	defer busy.release(keys)
	switch migrating, err := m.ownsMigratingSlot(); {
	case err != nil:
		return err
	case m.copies || !migrating:
		return m.restore(keys)
	case m.peer.denial != nil:
		return m.peer.denial
	case !m.peer.stages:
		return m.restore(keys)
	}
	for range migrateRounds {
		if keys, err = m.handOver(keys); err != nil || len(keys) == 0 {
			return err
		}
	}
	return replyError("TRYAGAIN A key kept changing while it was being migrated")
}

func (m *migration) hasAny(names [][]byte) (found bool, err error) {
	err = m.tx.Run(storage.Read, m.client.db, names, func() error {
		found = slices.ContainsFunc(names, func(name []byte) bool { return m.tx.Peek(name) || m.isDeparting(name) })
		return nil
	})
	return found, err
}

// ownsMigratingSlot fails on a deposed primary, whose plain RESTORE would leave a copy without a mark.
func (m *migration) ownsMigratingSlot() (bool, error) {
	if m.server.cluster == nil {
		return false, nil
	}
	view := m.server.cluster.View()
	if !view.IsPrimary() {
		return false, errDeposed
	}
	route := view.Route(codec.Slot(m.names[0]))
	return route.Mine && route.MigratingTo != nil, nil
}

// restore moves keys as Redis does.
func (m *migration) restore(keys []*movingKey) error {
	m.token = nil
	sent, err := m.pack(keys)
	if err != nil {
		return err
	}
	restored, _, err := m.exchange(sent)
	if m.copies {
		return err
	}
	_, failed := m.withUnchanged(restored, func(key *movingKey) {
		m.tx.Key(key.name).Delete()
		if key.departing {
			m.tx.KeyIn(storage.DepartureDB, key.name).Delete()
		}
	})
	return cmp.Or(failed, err)
}

// handOver takes the four steps, and returns the keys that changed in between.
func (m *migration) handOver(keys []*movingKey) (changed []*movingKey, err error) {
	m.token = []byte(rand.Text())
	if keys, err = m.pack(keys); err != nil {
		return nil, err
	}
	if keys, _, err = m.exchange(keys); err != nil {
		return nil, err
	}
	if changed, err = m.markDepartures(keys); err != nil {
		return nil, err
	}
	keys = slices.DeleteFunc(keys, func(key *movingKey) bool { return slices.Contains(changed, key) })
	for _, key := range keys {
		m.peer.queue(m.appendReplace([][]byte{[]byte("CAIRN.COMMIT"), key.name, m.token, m.lifetime(key)}, key)...)
	}
	committed, declined, err := m.exchange(keys)
	late, failed := m.withUnchanged(committed, func(key *movingKey) {
		m.tx.Key(key.name).Delete()
		m.tx.KeyIn(storage.DepartureDB, key.name).Delete()
	})
	if failed == nil {
		_, failed = m.withUnchanged(declined, func(key *movingKey) {
			if !key.departing {
				m.tx.KeyIn(storage.DepartureDB, key.name).Delete()
			}
		})
	}
	return append(changed, late...), cmp.Or(failed, err)
}

func (m *migration) markDepartures(keys []*movingKey) (changed []*movingKey, err error) {
	changed, err = m.withUnchanged(keys, func(key *movingKey) {
		m.tx.KeyIn(storage.DepartureDB, key.name).SetBytes(types.TypeString, m.token, 0)
	})
	if err != nil {
		return nil, err
	}
	return changed, m.awaitDurable()
}

// withUnchanged calls write, in one transaction, for each key that is as it was
// packed. It returns the others.
func (m *migration) withUnchanged(keys []*movingKey, write func(*movingKey)) (changed []*movingKey, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	err = m.tx.Run(storage.Write, m.client.db, namesOf(keys), func() error {
		if m.server.cluster != nil && !m.server.cluster.View().IsPrimary() {
			return errDeposed
		}
		for _, key := range keys {
			// An expired key is gone for clients before it is deleted, and they may have followed it.
			if key.changed.Load() || key.exists && !m.tx.Peek(key.name) {
				changed = append(changed, key)
			} else {
				write(key)
			}
		}
		return nil
	})
	return changed, err
}

func namesOf(keys []*movingKey) (names [][]byte) {
	for _, key := range keys {
		names = append(names, key.name)
	}
	return names
}

// awaitDurable waits for the in-sync replicas too.
func (m *migration) awaitDurable() error {
	position := m.tx.TakePosition()
	m.tx.Observe(position) // The reply depends on it too.
	return m.client.confirm(position)
}

// pack queues a command for each key that there is something to say about, and returns those.
func (m *migration) pack(keys []*movingKey) (packed []*movingKey, err error) {
	err = m.tx.Run(storage.Read, m.client.db, namesOf(keys), func() error {
		for _, key := range keys {
			key.changed.Store(false)
			key.departing = m.isDeparting(key.name)
			stored := m.tx.Key(key.name)
			if key.exists, key.deadline = dump.HasValue(stored), stored.Deadline(); key.exists || key.departing && m.token != nil {
				m.found, packed = true, append(packed, key)
				if err := m.packValue(key, stored); err != nil {
					return err
				}
			}
			stored.Release()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return packed, m.awaitDurable()
}

func (m *migration) packValue(key *movingKey, stored storage.Key) error {
	stage := [][]byte{[]byte("CAIRN.STAGE"), key.name, m.token}
	switch {
	case !key.exists:
		m.peer.queue(stage...)
		return nil
	case m.token != nil:
		return m.peer.queueWithValue(stage, stored, nil)
	}
	name := "RESTORE"
	if m.server.cluster != nil {
		name = "RESTORE-ASKING"
	}
	return m.peer.queueWithValue([][]byte{[]byte(name), key.name, m.lifetime(key)}, stored, m.appendReplace(nil, key))
}

// lifetime is a key's time to live as RESTORE takes it, since the target's clock may differ.
func (m *migration) lifetime(key *movingKey) []byte {
	if key.deadline == 0 {
		return []byte("0")
	}
	return strconv.AppendInt(nil, max(1, key.deadline-m.server.store.Now()), 10)
}

func (m *migration) appendReplace(args [][]byte, key *movingKey) [][]byte {
	if m.replaces || key.departing && m.token != nil {
		return append(args, []byte("REPLACE"))
	}
	return args
}

// exchange sends the queued commands, one for each key. It returns the keys that
// the target took and those that it found busy, also after a failure.
func (m *migration) exchange(keys []*movingKey) (taken, declined []*movingKey, err error) {
	answers, err := m.peer.exchange()
	for i, answer := range answers {
		refusal := refusalIn(answer)
		if m.refusal = cmp.Or(m.refusal, refusal); refusal == nil {
			taken = append(taken, keys[i])
		} else if strings.HasPrefix(answer, "-BUSYKEY") {
			declined = append(declined, keys[i])
		}
	}
	if err != nil {
		err = cmp.Or(m.refusal, err)
	}
	return taken, declined, err
}

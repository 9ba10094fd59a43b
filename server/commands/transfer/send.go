package transfer

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"

	"cairn/codec"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/migrate"
	"cairn/storage"
	"cairn/types/kinds"
	"cairn/types/str"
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
	*executor.Call
	migrateRequest
	peers *Peers
	peer  *peer
	// token is set while keys are staged.
	token   []byte
	found   bool
	refusal error // The target's first.
}

// migrateRounds is how often a staged key is sent that changes on the way.
const migrateRounds = 3

const errDeposed command.Error = "TRYAGAIN The node stopped being a primary during the migration"

func (m *migration) moveBatch(names [][]byte) error {
	if wanted, err := m.hasAny(names); !wanted {
		return err
	}
	if err := m.connect(); err != nil { // Before writers have to wait.
		return err
	}
	busy := &m.Executor.Busy
	keys, err := busy.Claim(m.Session.DB, names)
	for migrate.Outwait(err) {
		keys, err = busy.Claim(m.Session.DB, names)
	}
	defer busy.Release(keys)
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
	return command.Error("TRYAGAIN A key kept changing while it was being migrated")
}

func (m *migration) hasAny(names [][]byte) (found bool, err error) {
	err = m.Tx.Run(storage.Read, m.Session.DB, names, func() error {
		found = slices.ContainsFunc(names, func(name []byte) bool { return m.Tx.Peek(name) || isDeparting(m.Call, name) })
		return nil
	})
	return found, err
}

// ownsMigratingSlot fails on a deposed primary, whose plain RESTORE would leave a copy without a mark.
func (m *migration) ownsMigratingSlot() (bool, error) {
	if !m.InCluster() {
		return false, nil
	}
	view := m.Executor.Router.Node.View()
	if !view.IsPrimary() {
		return false, errDeposed
	}
	route := view.Route(codec.Slot(m.names[0]))
	return route.Mine && route.MigratingTo != nil, nil
}

// restore moves keys as Redis does.
func (m *migration) restore(keys []*migrate.Key) error {
	m.token = nil
	sent, err := m.pack(keys)
	if err != nil {
		return err
	}
	restored, _, err := m.exchange(sent)
	if m.copies {
		return err
	}
	_, failed := m.withUnchanged(restored, func(key *migrate.Key) {
		m.remove(key)
		if key.Departing {
			m.Tx.KeyIn(migrate.DepartureDB, key.Name).Delete()
		}
	})
	return cmp.Or(failed, err)
}

// handOver takes the four steps, and returns the keys that changed in between.
func (m *migration) handOver(keys []*migrate.Key) (changed []*migrate.Key, err error) {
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
	keys = slices.DeleteFunc(keys, func(key *migrate.Key) bool { return slices.Contains(changed, key) })
	for _, key := range keys {
		m.peer.queue(m.appendReplace([][]byte{[]byte("CAIRN.COMMIT"), key.Name, m.token, m.lifetime(key)}, key)...)
	}
	committed, declined, err := m.exchange(keys)
	late, failed := m.withUnchanged(committed, func(key *migrate.Key) {
		m.remove(key)
		m.Tx.KeyIn(migrate.DepartureDB, key.Name).Delete()
	})
	if failed == nil {
		_, failed = m.withUnchanged(declined, func(key *migrate.Key) {
			if !key.Departing {
				m.Tx.KeyIn(migrate.DepartureDB, key.Name).Delete()
			}
		})
	}
	return append(changed, late...), cmp.Or(failed, err)
}

func (m *migration) markDepartures(keys []*migrate.Key) (changed []*migrate.Key, err error) {
	changed, err = m.withUnchanged(keys, func(key *migrate.Key) {
		m.Tx.KeyIn(migrate.DepartureDB, key.Name).SetBytes(str.Type, m.token, 0)
	})
	if err != nil {
		return nil, err
	}
	return changed, m.awaitDurable()
}

// withUnchanged calls write, in one transaction, for each key that is as it was
// packed. It returns the others.
func (m *migration) withUnchanged(keys []*migrate.Key, write func(*migrate.Key)) (changed []*migrate.Key, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	err = m.Tx.Run(storage.Write, m.Session.DB, namesOf(keys), func() error {
		if m.InCluster() && !m.Executor.Router.Node.View().IsPrimary() {
			return errDeposed
		} else if m.Tx.IsReserved() {
			return executor.ErrReserved
		}
		for _, key := range keys {
			// An expired key is gone for clients before it is deleted, and they may have followed it.
			if key.Changed.Load() || key.Exists && !m.Tx.Peek(key.Name) {
				changed = append(changed, key)
			} else {
				write(key)
			}
		}
		return nil
	})
	return changed, err
}

// remove deletes a key that has arrived.
func (m *migration) remove(key *migrate.Key) {
	if sent := m.Tx.Key(key.Name); sent.Delete() {
		sent.Echo("DEL").End()
	}
}

func namesOf(keys []*migrate.Key) (names [][]byte) {
	for _, key := range keys {
		names = append(names, key.Name)
	}
	return names
}

// awaitDurable waits for the in-sync replicas too.
func (m *migration) awaitDurable() error {
	return m.Executor.Node.Confirm(m.Session.Ticket, m.Position())
}

// pack queues a command for each key that there is something to say about, and returns those.
func (m *migration) pack(keys []*migrate.Key) (packed []*migrate.Key, err error) {
	err = m.Tx.Run(storage.Read, m.Session.DB, namesOf(keys), func() error {
		if m.Tx.IsReserved() {
			return executor.ErrReserved
		}
		for _, key := range keys {
			key.Changed.Store(false)
			key.Departing = isDeparting(m.Call, key.Name)
			stored := m.Tx.Key(key.Name)
			if key.Exists, key.Deadline = kinds.HasValue(stored), stored.Deadline(); key.Exists || key.Departing && m.token != nil {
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

func (m *migration) packValue(key *migrate.Key, stored storage.Key) error {
	stage := [][]byte{[]byte("CAIRN.STAGE"), key.Name, m.token}
	switch {
	case !key.Exists:
		m.peer.queue(stage...)
		return nil
	case m.token != nil:
		return m.peer.queueWithValue(stage, stored, nil)
	}
	name := "RESTORE"
	if m.InCluster() {
		name = "RESTORE-ASKING"
	}
	return m.peer.queueWithValue([][]byte{[]byte(name), key.Name, m.lifetime(key)}, stored, m.appendReplace(nil, key))
}

// lifetime is a key's time to live as RESTORE takes it, since the target's clock may differ.
func (m *migration) lifetime(key *migrate.Key) []byte {
	if key.Deadline == 0 {
		return []byte("0")
	}
	return strconv.AppendInt(nil, max(1, key.Deadline-m.Store.Now()), 10)
}

func (m *migration) appendReplace(args [][]byte, key *migrate.Key) [][]byte {
	if m.replaces || key.Departing && m.token != nil {
		return append(args, []byte("REPLACE"))
	}
	return args
}

// exchange sends the queued commands, one for each key. It returns the keys that
// the target took and those that it found busy, also after a failure.
func (m *migration) exchange(keys []*migrate.Key) (taken, declined []*migrate.Key, err error) {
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

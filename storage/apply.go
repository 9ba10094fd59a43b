package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"cairn/storage/cache"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/oplog"
)

var errNotFollowing = errors.New("the store does not follow another")

// Applier adds another store's log to this one, byte for byte, while clients read.
// It is the only writer, so it reads without locks, and takes them only to show a record.
type Applier struct {
	replayer
	partial []byte // The start of a record whose end has yet to come.
}

// NewApplier returns an Applier for a store that follows. It waits for the transactions that began before Follow.
func (s *Store) NewApplier() *Applier {
	s.locks.LockAll()
	defer s.locks.UnlockAll()
	a := &Applier{replayer: replayer{tx: s.NewTx()}}
	a.tx.access = Write
	return a
}

// Write takes the next bytes that a LogReader gave. After an error the log ends
// with the last good record, and the Applier is of no more use.
func (a *Applier) Write(log []byte) (int, error) {
	rest := log
	if len(a.partial) > 0 {
		a.partial = append(a.partial, log...)
		rest = a.partial
	}
	for {
		length, n := binary.Uvarint(rest)
		if n < 0 || length > oplog.MaxRecordBytes || n > 0 && n != (bits.Len64(length|1)+6)/7 {
			return 0, fault.Corruptf("a log record has a bad length")
		}
		if n == 0 || length > uint64(len(rest)-n) {
			break
		}
		if err := a.applyLive(rest[n : n+int(length)]); err != nil {
			return 0, fmt.Errorf("apply the record at position %d: %w", a.tx.store.end(), err)
		}
		rest = rest[n+int(length):]
	}
	if len(rest) != len(a.partial) || len(a.partial) == 0 {
		a.partial = append(recycle(a.partial), rest...)
	}
	return len(log), nil
}

func (a *Applier) applyLive(record []byte) error {
	tx := a.tx
	if err := tx.store.admitWrite(); err != nil {
		return err
	}
	defer tx.reset()
	var time int64
	var nextID uint64
	err := tx.guard(func() error {
		tx.store.role.contents.RLock()
		defer tx.store.role.contents.RUnlock()
		time, nextID = a.decode(record)
		a.planLocks()
		a.typeEvents()
		if raised := tx.effects.format; raised != 0 {
			return tx.store.dir.AllowFormat(raised)
		}
		return nil
	})
	if err != nil {
		return err
	}
	tx.lock()
	end, err := tx.store.appendCopy(tx, record, time, nextID)
	if err == nil {
		tx.announce(end, tx.effects.events)
		if tx.effects.format != 0 {
			tx.store.logRaise()
		}
	}
	tx.unlock(end)
	return err
}

// planLocks chooses the locks that the record's own transaction wrote under. A
// key whose pages change has its root named too, by an event.
func (a *Applier) planLocks() {
	held := &a.tx.held
	held.Clear()
	held.Exclusive = len(a.tx.effects.bindings) > 0 || a.retained || a.tx.effects.format != 0
	for _, e := range a.named {
		switch tag := e.key[0]; {
		case tag == format.TagRoot:
			_, name := format.SplitRootKey(e.key)
			held.Plan(cache.Hash(name))
		case tag == format.TagGlobal:
			held.Exclusive = true
		case tag == format.TagHint:
			format.SplitHintKey(e.key) // A bad one must fail before the record is in the log.
		case tag == format.TagCatalog || tag >= format.TagMember:
			fault.Must(fault.Corruptf("a log record names a record of kind %d", tag))
		}
	}
	held.Exclusive = held.Exclusive || held.Len() > maxKeyLocks
}

// typeEvents gives each event without a detail the type that its key has after the record, or else had before it.
func (a *Applier) typeEvents() {
	tx := a.tx
	for i := range tx.effects.events {
		e := &tx.effects.events[i]
		if e.root.key[0] != format.TagRoot {
			fault.Must(fault.Corruptf("an event names no key"))
		}
		if e.Type != 0 {
			continue
		}
		tx.load(e.root)
		e.Type = Key{tx, e.root}.Type()
		if e.Type != 0 || e.Name == "del" || e.Name == "expired" {
			continue
		}
		if before := tx.fetch(e.root.hash, e.root.key); before.Exists() {
			e.Type = format.Type(before.Value()[0])
		}
	}
}

func (s *Store) appendCopy(tx *Tx, record []byte, time int64, nextID uint64) (Position, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.role.following.Load() {
		return 0, errNotFollowing
	}
	end, err := s.wal.Append(nil, record)
	if err != nil {
		return 0, err
	}
	s.lastChange.Store(uint64(end))
	s.nextID.Store(max(s.nextID.Load(), nextID))
	s.install(tx, time, end)
	return end, nil
}

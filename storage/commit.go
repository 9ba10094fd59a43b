package storage

import (
	"encoding/binary"

	"cairn/storage/cache"
	"cairn/storage/format"
	"cairn/storage/members"
	"cairn/storage/oplog"
)

// Commit describes a committed transaction. It is valid only during the call
// that receives it.
type Commit struct {
	// Position must be durable before any client hears of the commit.
	Position Position
	Events   []Event
	Messages []Message
	// Rebound is the databases that were flushed or swapped.
	Rebound []int
	// Origin is what Tx.SetOrigin was given, or 0.
	Origin int64
	// Swept says that the sweeper made the commit, and so that no command met what has expired in it.
	Swept bool
}

// commit appends the transaction to the log and shows it to others. It returns
// 0 if it changed nothing.
func (tx *Tx) commit() (Position, error) {
	tx.discardDrafts()
	tx.fulfilIntents()
	tx.ops = oplog.AppendMembers(tx.ops, tx.loose.edits)
	tx.logEffects()
	changes := len(tx.ops) > 0
	var end Position
	tx.logMessages()
	if len(tx.ops) > 0 {
		err := tx.store.space.AdmitRecord(tx.store.wal, len(tx.ops))
		if err != nil {
			return 0, err
		}
		if end, err = tx.store.append(tx, tx.Now(), changes); err != nil {
			return 0, err
		}
	} else if !tx.echo.IsEmpty() {
		tx.store.mu.Lock()
		tx.store.appendEcho(&tx.echo)
		tx.store.mu.Unlock()
	}
	if !changes {
		tx.announceUnchanged()
		return 0, nil
	}
	tx.announce(end, tx.effects.events)
	return end, nil
}

// announceUnchanged passes on what a transaction did without changing any data.
// A crash has nothing to lose of that, so it waits only for what its sender has written or seen.
func (tx *Tx) announceUnchanged() {
	if len(tx.effects.messages)+len(tx.effects.idleFlushes) > 0 {
		tx.announce(tx.seen, nil)
	}
}

func (tx *Tx) announce(after Position, events []Event) {
	tx.Observe(after)
	if f := &tx.effects; tx.store.onCommit != nil {
		rebound := f.idleFlushes
		for _, b := range f.bindings {
			rebound = append(rebound, b.DB)
		}
		tx.store.onCommit(Commit{after, events, f.messages, rebound, tx.origin, tx.sweeps})
	}
}

func (s *Store) append(tx *Tx, now int64, changes bool) (Position, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now = max(now, s.catalog.Time)
	if err := s.claimLog(now); err != nil {
		return 0, err
	}
	var room [2 * binary.MaxVarintLen64]byte
	head := binary.AppendUvarint(binary.AppendUvarint(room[:0], uint64(now)), s.nextID.Load())
	end, err := s.catalog.Position+Position(len(tx.ops)), error(nil)
	if s.wal != nil {
		end, err = s.wal.Append(head, tx.ops)
	}
	if err != nil {
		return 0, err
	}
	if changes {
		s.lastChange.Store(uint64(end))
	} else if s.wal != nil {
		s.wal.Flush() // Replicas are to get the messages, though nobody waits for them.
	}
	s.install(tx, now, end)
	s.appendEcho(&tx.echo)
	return end, nil
}

// install applies a transaction that is in the log. It needs s.mu.
func (s *Store) install(tx *Tx, time int64, end Position) {
	for _, e := range tx.overlay.entries {
		if e.written && !e.draft {
			s.installRecord(e)
		}
	}
	for i := range tx.loose.edits {
		s.installMember(&tx.loose.edits[i])
	}
	for _, keys := range tx.effects.drops {
		s.dirty.AddDrop(keys)
	}
	s.catalog.Apply(tx.effects.update(), time, end)
	if tx.effects.format != 0 {
		s.format.Store(int64(s.catalog.Format))
	}
	s.updatePressure()
}

func (s *Store) installRecord(e *entry) {
	c := cache.Change{Hash: e.hash, Key: e.key, Value: e.value, Exists: e.exists, From: e.from, To: e.to, Resized: e.owned && e.to > len(e.value), WasAbsent: e.absent}
	mayBeNew := s.cache.Write(s.dirty, &c)
	if mayBeNew && e.exists && e.key[0] == format.TagRoot {
		s.gaps.RootCreated(e.key)
	}
	switch tag := e.key[0]; {
	case tag == format.TagRoot && len(e.key) > unclaimedBytes:
		s.longestName.note(len(e.key))
	case tag == format.TagHint && e.exists:
		s.catalog.HintFiled(e.key)
	case tag == format.TagGarbage && e.exists:
		s.collector.Wake()
	}
}

func (s *Store) installMember(e *members.Edit) {
	// The tables may have a version whose removal is lost. It must stay hidden if the member is removed again.
	if e.Change == members.Added && len(s.losses.Load()) > 0 {
		e.Change = members.Replaced
	}
	s.cache.WriteMember(s.dirty, e)
	s.memberWrites++
}

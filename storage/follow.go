package storage

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"sync"
	"sync/atomic"

	"cairn/storage/catalog"
	"cairn/storage/echo"
	"cairn/storage/format"
	"cairn/storage/oplog"
)

// ErrFollowing is returned for a transaction that writes while the store copies another's log.
var ErrFollowing = errors.New("the store follows another, and takes no writes of its own")

// Upkeep is what a store may write unasked.
type Upkeep int32

const (
	// FullUpkeep deletes what has expired, and collects garbage.
	FullUpkeep Upkeep = iota
	// GarbageUpkeep only collects garbage.
	GarbageUpkeep
	// NoUpkeep writes nothing.
	NoUpkeep
)

// role is a store's part in replication.
type role struct {
	following atomic.Bool // Changed only with Store.mu held.
	// needsHistory says that another log may go on differently from where this one
	// ends, so the next write must begin a history. Store.mu guards it.
	needsHistory bool
	wantsHistory bool // The same, at ForkHistory's request.
	upkeep       atomic.Int32
	reservation  atomic.Int32
	skipMessages atomic.Bool
	unconfirmed  atomic.Uint64 // The complement of what SetConfirmed was given, so that 0 is everything.

	// backlog takes the transactions' echoes. It is nil while nobody listens.
	backlog atomic.Pointer[echo.Backlog]

	// contents is held by Replace, and shared by those who use the tables or the
	// cache with neither key locks nor checkpoints.mu. It comes after both.
	contents  sync.RWMutex
	snapshots snapshotCount
}

// Follow makes every commit fail with ErrFollowing, so that only an Applier adds to the log.
func (s *Store) Follow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.role.following.Store(true)
	s.role.reservation.Store(reservationUnknown)
	s.stopAnyEcho(ErrFollowing)
}

// Lead undoes Follow. No Applier may be used afterwards.
func (s *Store) Lead() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.role.reservation.Store(reservationUnknown)
	if s.role.following.Swap(false) {
		s.role.needsHistory = true
	}
	s.collector.Wake()
}

// ForkHistory has the next write begin a history, even after a clean stop. A copy of the folder
// from that stop can then never pass for this one, whatever is written to either.
func (s *Store) ForkHistory() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.role.wantsHistory = true
}

// SetUpkeep limits what a store that does not follow writes unasked.
func (s *Store) SetUpkeep(upkeep Upkeep) {
	if s.role.upkeep.Swap(int32(upkeep)) != int32(upkeep) {
		s.collector.Wake()
	}
}

func (s *Store) upkeep() Upkeep {
	if s.role.following.Load() {
		return NoUpkeep
	}
	return Upkeep(s.role.upkeep.Load())
}

// LogMessages says whether published messages enter the log, where only replicas look for them.
func (s *Store) LogMessages(on bool) { s.role.skipMessages.Store(!on) }

func (s *Store) logsMessages() bool { return !s.role.skipMessages.Load() && !s.role.following.Load() }

// LogEnd is the position after the last record.
func (s *Store) LogEnd() Position { return s.wal.End() }

// LogSynced is how far the log survives a power cut.
func (s *Store) LogSynced() Position { return s.wal.Synced() }

// LogStart is the oldest position that the log still has.
func (s *Store) LogStart() Position {
	first, _ := s.wal.Extent()
	return first
}

// LastChange is the position of the last commit since Open that did more than publish.
func (s *Store) LastChange() Position { return Position(s.lastChange.Load()) }

// SetConfirmed says how far the replicas that replies wait for hold the log. At first that is all of it.
func (s *Store) SetConfirmed(p Position) { s.role.unconfirmed.Store(^uint64(p)) }

func (s *Store) lastConfirmedChange() Position {
	return min(s.LastChange(), Position(^s.role.unconfirmed.Load()))
}

// FlushLog has the log written soon, though nobody waits for it.
func (s *Store) FlushLog() { s.wal.Flush() }

// claimLog comes before each record of the store's own. It needs s.mu.
//
// A history begins only with the first write, so that a node which is made a
// replica before that has not diverged.
func (s *Store) claimLog(now int64) error {
	if s.role.following.Load() {
		return ErrFollowing
	}
	if !s.role.needsHistory && !s.role.wantsHistory {
		return nil
	}
	begun := catalog.Update{History: NewHistoryID()}
	head := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(now)), s.nextID.Load())
	end, err := s.wal.Append(head, format.AppendBytes([]byte{oplog.History}, begun.History))
	if err == nil {
		s.catalog.Apply(begun, now, end)
		s.role.needsHistory, s.role.wantsHistory = false, false
	}
	return err
}

// ownsHistory reports whether the next run may go on in the current history.
func (s *Store) ownsHistory() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.role.needsHistory && !s.role.following.Load()
}

// NewHistoryID returns 40 random hexadecimal digits, as Redis names a history.
func NewHistoryID() string {
	var id [20]byte
	_, _ = rand.Read(id[:]) // Documented never to fail.
	return hex.EncodeToString(id[:])
}

// Access is what the running transaction may do.
func (tx *Tx) Access() Access { return tx.access }

// Package keylock locks the keys of transactions without deadlock. It also remembers the log position
// of the last write under each lock, so that a reader knows what must be durable before it replies.
package keylock

import (
	"sync"
	"sync/atomic"

	"cairn/storage/wal"
)

const stripeCount = 1024

// Table has a lock for each key that is in use, by the hash of its name, and one for all keys.
// Plain striped locks would make unrelated keys wait behind a long read or a
// disk access; a stripe here is held only to find the key's own lock.
type Table struct {
	stripes [stripeCount]stripe
	// gate is shared by all who lock keys, and held alone by one who locks them all.
	gate          sync.RWMutex
	lastExclusive wal.Position // Of the last write made that way.
}

// LockAll waits until no key is locked, and keeps it so until UnlockAll.
func (t *Table) LockAll() { t.gate.Lock() }

// UnlockAll undoes LockAll.
func (t *Table) UnlockAll() { t.gate.Unlock() }

// ForgetWrites drops the positions of all writes, for a log that starts anew. It needs LockAll.
func (t *Table) ForgetWrites() {
	t.lastExclusive = 0
	for i := range t.stripes {
		t.stripes[i].lastWrite.Store(0)
	}
}

type stripe struct {
	mu           sync.Mutex
	active, free *keyLock
	// lastWrite is the log position of the newest write to any of the stripe's
	// keys, and so a position that covers even a key that is missing.
	lastWrite atomic.Uint64
	_         [32]byte // One stripe to a cache line.
}

type keyLock struct {
	sync.RWMutex
	hash  uint64
	users int
	next  *keyLock
}

func (t *Table) stripe(hash uint64) *stripe { return &t.stripes[hash%stripeCount] }

// join returns the lock for hash, which exists until its last user leaves.
func (s *stripe) join(hash uint64) *keyLock {
	s.mu.Lock()
	l := s.active
	for l != nil && l.hash != hash {
		l = l.next
	}
	if l == nil {
		l = s.free
		if l != nil {
			s.free = l.next
		} else {
			l = new(keyLock)
		}
		l.hash, l.next, s.active = hash, s.active, l
	}
	l.users++
	s.mu.Unlock()
	return l
}

// leave undoes join. It needs s.mu.
func (s *stripe) leave(l *keyLock) {
	l.users--
	if l.users > 0 {
		return
	}
	link := &s.active
	for *link != l {
		link = &(*link).next
	}
	*link, l.next, s.free = l.next, s.free, l
}

func (s *stripe) lock(hash uint64, write bool) *keyLock {
	l := s.join(hash)
	if write {
		l.Lock()
	} else {
		l.RLock()
	}
	return l
}

// tryLock returns nil if the lock is taken.
func (s *stripe) tryLock(hash uint64, write bool) *keyLock {
	l := s.join(hash)
	if write && l.TryLock() || !write && l.TryRLock() {
		return l
	}
	s.mu.Lock()
	s.leave(l)
	s.mu.Unlock()
	return nil
}

// unlock takes the position of what the holder wrote, or 0.
func (s *stripe) unlock(l *keyLock, write bool, wrote wal.Position) {
	s.mu.Lock()
	if uint64(wrote) > s.lastWrite.Load() {
		s.lastWrite.Store(uint64(wrote))
	}
	if write {
		l.Unlock()
	} else {
		l.RUnlock()
	}
	s.leave(l)
	s.mu.Unlock()
}

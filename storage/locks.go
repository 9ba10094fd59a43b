package storage

import (
	"sync"
	"sync/atomic"
)

const stripeCount = 1024

// lockTable has a lock for each key that is in use, by the hash of its name.
// Plain striped locks would make unrelated keys wait behind a long read or a
// disk access; a stripe here is held only to find the key's own lock.
type lockTable [stripeCount]stripe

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

func (t *lockTable) stripe(hash uint64) *stripe { return &t[hash%stripeCount] }

// join returns the lock for hash, which exists until its last user leaves.
func (s *stripe) join(hash uint64) *keyLock {
	s.mu.Lock()
	l := s.active
	for l != nil && l.hash != hash {
		l = l.next
	}
	if l == nil {
		if l = s.free; l != nil {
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

// leave needs s.mu.
func (s *stripe) leave(l *keyLock) {
	if l.users--; l.users > 0 {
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
func (s *stripe) unlock(l *keyLock, write bool, wrote Position) {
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

package server

import (
	"math/rand/v2"
	"sync"
)

const (
	// A generation of cursors ends at either bound. Two are kept.
	cursorGenerationEntries = 32 << 10
	cursorGenerationBytes   = 4 << 20
)

// cursorTable gives the positions of scans the numbers that clients expect.
//
// A cursor may be used again, and on any connection. One that the table has
// forgotten, as after a restart, starts over: elements then repeat, which SCAN
// allows, but none is missed.
//
// Cursors that have been used are kept apart, so that those of fast scans do not
// push out the one that a slow scan has yet to use: it would never end.
type cursorTable struct {
	mu           sync.Mutex
	unused, used cursorSet
}

type cursorSet struct {
	recent, older map[uint64]scanPosition
	recentBytes   int
}

type scanPosition struct {
	scope uint64 // A hash of what is being scanned.
	from  string
}

// save returns a cursor below 2^53, which JavaScript and Lua hold exactly.
func (t *cursorTable) save(scope uint64, from []byte) uint64 {
	cursor := 1 + rand.N[uint64](1<<53-1)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unused.add(cursor, scanPosition{scope, string(from)})
	return cursor
}

// load returns where to go on, which for a cursor of another scan is the start.
func (t *cursorTable) load(scope, cursor uint64) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	position, ok := t.unused.take(cursor)
	if !ok {
		position, ok = t.used.take(cursor)
	}
	if ok {
		t.used.add(cursor, position)
	}
	if position.scope != scope {
		return nil
	}
	return []byte(position.from)
}

func (s *cursorSet) add(cursor uint64, position scanPosition) {
	if s.recent == nil || len(s.recent) >= cursorGenerationEntries || s.recentBytes >= cursorGenerationBytes {
		s.older, s.recent, s.recentBytes = s.recent, map[uint64]scanPosition{}, 0
	}
	s.recent[cursor] = position
	s.recentBytes += len(position.from)
}

func (s *cursorSet) take(cursor uint64) (scanPosition, bool) {
	position, ok := s.recent[cursor]
	if ok {
		delete(s.recent, cursor)
		s.recentBytes -= len(position.from)
		return position, true
	}
	position, ok = s.older[cursor]
	delete(s.older, cursor)
	return position, ok
}

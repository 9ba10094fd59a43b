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
type cursorTable struct {
	mu            sync.Mutex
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
	if t.recent == nil || len(t.recent) >= cursorGenerationEntries || t.recentBytes >= cursorGenerationBytes {
		t.older, t.recent, t.recentBytes = t.recent, map[uint64]scanPosition{}, 0
	}
	t.recent[cursor] = scanPosition{scope, string(from)}
	t.recentBytes += len(from)
	return cursor
}

// load returns where to go on, which for a cursor of another scan is the start.
func (t *cursorTable) load(scope, cursor uint64) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	position, ok := t.recent[cursor]
	if !ok {
		position = t.older[cursor]
	}
	if position.scope != scope {
		return nil
	}
	return []byte(position.from)
}

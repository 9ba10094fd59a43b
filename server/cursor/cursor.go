// Package cursor numbers the places from which scans go on.
package cursor

import (
	"bytes"
	"math/bits"
	"math/rand/v2"
	"sync"
)

const (
	// cursorBits is what JavaScript and Lua hold exactly.
	cursorBits = 53
	// A scan that has doubled its COUNT MaxDoublings times ends with that call.
	MaxDoublings = 30
	// scanStateBytes is what an entry of the table takes besides its place.
	scanStateBytes = 128
)

// State is what lasts from one call of a scan to the next.
type State struct {
	scope       uint64 // A hash of what is being scanned.
	From        []byte // The place to go on from, or nil for the start. It is never changed.
	Doublings   int    // Of COUNT.
	Looked      int    // At how many names, since the last doubling.
	LargestSize int
}

// Table gives the states of scans the numbers that clients expect.
//
// A cursor may be used again, and on any connection. One that the table does not
// know, as after a restart, starts over: elements then repeat, which SCAN allows,
// but none is missed. Its doublings must outlast that, so a cursor begins with a
// one bit for each, and then a zero. Its other bits are random.
//
// Most cursors are never needed again: those that have been used, and those of first
// pages. They are kept apart, so that they do not push out those of scans under way.
type Table struct {
	mu                     sync.Mutex
	first, underWay, spent cursorSet
	generationBytes        int
	lastFirst              uint64 // Scans whose first pages end alike share a cursor.
}

// cursorSet holds two generations, and forgets the older when the recent one is full.
type cursorSet struct {
	recent, older map[uint64]State
	recentBytes   int
}

func newCursor(doublings int) uint64 {
	ones := uint64(1)<<cursorBits - 1<<(cursorBits-doublings)
	return ones + 1 + rand.N(uint64(1)<<(cursorBits-doublings-1)-1)
}

// doublingsOf gives 0 for a number that is no cursor of cairn's, such as one of Redis's.
func doublingsOf(cursor uint64) int {
	if ones := bits.LeadingZeros64(^(cursor << (64 - cursorBits))); cursor < 1<<cursorBits && ones < MaxDoublings {
		return ones
	}
	return 0
}

// Save returns the cursor that follows a scan's first page, or a later one.
func (t *Table) Save(state State, firstPage bool, maxMemory int64) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last, ok := t.first.recent[t.lastFirst]; firstPage && ok && last.equals(state) {
		return t.lastFirst
	}
	cursor, set := newCursor(state.Doublings), &t.underWay
	if firstPage {
		set, t.lastFirst = &t.first, cursor
	}
	t.generationBytes = int(min(max(maxMemory/256, 256<<10), 4<<20))
	set.add(cursor, state, t.generationBytes)
	return cursor
}

func (s State) equals(other State) bool {
	return s.scope == other.scope && bytes.Equal(s.From, other.From) && s.Doublings == other.Doublings && s.Looked == other.Looked && s.LargestSize == other.LargestSize
}

// Load returns where to go on, which for 0 and for a cursor of another scan is the start.
func (t *Table) Load(scope, cursor uint64) State {
	if cursor == 0 {
		return State{scope: scope}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, states := range []map[uint64]State{t.first.recent, t.first.older} { // These stay, for the others who share them.
		if state, ok := states[cursor]; ok && state.scope == scope {
			return state
		}
	}
	for _, set := range []*cursorSet{&t.underWay, &t.spent} {
		if state, ok := set.take(scope, cursor); ok {
			t.spent.add(cursor, state, t.generationBytes)
			return state
		}
	}
	return State{scope: scope, Doublings: doublingsOf(cursor) + 1}
}

func (s *cursorSet) add(cursor uint64, state State, generationBytes int) {
	if s.recentBytes >= generationBytes {
		clear(s.older)
		s.older, s.recent, s.recentBytes = s.recent, s.older, 0
	}
	if s.recent == nil {
		s.recent = map[uint64]State{}
	}
	s.recent[cursor] = state
	s.recentBytes += scanStateBytes + len(state.From)
}

func (s *cursorSet) take(scope, cursor uint64) (State, bool) {
	if state, ok := s.recent[cursor]; ok && state.scope == scope {
		delete(s.recent, cursor)
		s.recentBytes -= scanStateBytes + len(state.From)
		return state, true
	}
	if state, ok := s.older[cursor]; ok && state.scope == scope {
		delete(s.older, cursor)
		return state, true
	}
	return State{}, false
}

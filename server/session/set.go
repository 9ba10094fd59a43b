package session

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"cairn/server/lifetime"
)

// ShutdownGrace is how long a client has to take its last replies.
const ShutdownGrace = 2 * time.Second

// Set is the connected clients. The zero value is ready for use.
type Set struct {
	mu          sync.Mutex
	byID        map[int64]*Session
	lastID      int64
	interrupted bool
}

// Filter chooses clients.
type Filter func(*Session) bool

// Add gives the client its id, unless there are limit clients already.
func (set *Set) Add(s *Session, limit int) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	if len(set.byID) >= limit {
		return false
	}
	if set.byID == nil {
		set.byID = map[int64]*Session{}
	}
	set.lastID++
	s.ID, set.byID[set.lastID] = set.lastID, s
	if set.interrupted {
		s.Conn.Interrupt(ShutdownGrace)
	}
	return true
}

// Remove may be called twice for a client.
func (set *Set) Remove(s *Session) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.byID, s.ID)
}

// Count is how many clients there are.
func (set *Set) Count() int {
	set.mu.Lock()
	defer set.mu.Unlock()
	return len(set.byID)
}

// Find returns nil for a client that is not connected.
func (set *Set) Find(id int64) *Session {
	set.mu.Lock()
	defer set.mu.Unlock()
	return set.byID[id]
}

// All returns the clients that pass every filter, oldest first.
func (set *Set) All(filters ...Filter) []*Session {
	set.mu.Lock()
	sessions := slices.Collect(maps.Values(set.byID))
	set.mu.Unlock()
	slices.SortFunc(sessions, func(a, b *Session) int { return cmp.Compare(a.ID, b.ID) })
	return slices.DeleteFunc(sessions, func(s *Session) bool {
		return slices.ContainsFunc(filters, func(passes Filter) bool { return !passes(s) })
	})
}

// InterruptAll ends every connection, also those that arrive later.
func (set *Set) InterruptAll() {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.interrupted = true
	for _, s := range set.byID {
		s.Conn.Interrupt(ShutdownGrace)
	}
}

// AwaitEach waits until done is true of each client, but not for one that is stuck.
func AwaitEach(life *lifetime.Lifetime, sessions []*Session, done Filter) {
	const patience = 2 * time.Second
	deadline := life.Uptime() + patience
	for _, s := range sessions {
		for !done(s) && life.Uptime() < deadline && life.Stopping.Err() == nil {
			time.Sleep(200 * time.Microsecond)
		}
	}
}

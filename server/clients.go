package server

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// shutdownGrace is how long a client has to take its last replies.
const shutdownGrace = 2 * time.Second

// clientSet is the connected clients.
type clientSet struct {
	mu          sync.Mutex
	byID        map[int64]*client
	lastID      int64
	interrupted bool
}

// add gives the client its id, unless there are limit clients already.
func (set *clientSet) add(c *client, limit int) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	if len(set.byID) >= limit {
		return false
	}
	if set.byID == nil {
		set.byID = map[int64]*client{}
	}
	set.lastID++
	c.id, set.byID[set.lastID] = set.lastID, c
	if set.interrupted {
		c.interrupt(shutdownGrace)
	}
	return true
}

func (set *clientSet) remove(c *client) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.byID, c.id)
}

func (set *clientSet) count() int {
	set.mu.Lock()
	defer set.mu.Unlock()
	return len(set.byID)
}

// all returns the clients, oldest first.
func (set *clientSet) all() []*client {
	set.mu.Lock()
	clients := slices.Collect(maps.Values(set.byID))
	set.mu.Unlock()
	slices.SortFunc(clients, func(a, b *client) int { return cmp.Compare(a.id, b.id) })
	return clients
}

// interruptAll ends every connection, also those that arrive later.
func (set *clientSet) interruptAll() {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.interrupted = true
	for _, c := range set.byID {
		c.interrupt(shutdownGrace)
	}
}

func (s *Server) closeIdleClients() {
	timeout := s.config.Load().Timeout
	if timeout == 0 || s.operations.pause.mode.Load() == pausedAll {
		return
	}
	for _, c := range s.clients.all() {
		if c.idle() > timeout && c.waiter.Load() == nil && !c.isSubscriber() && !c.isReplica() && !c.operations.monitoring.Load() && !c.lastPublished().paused {
			c.interrupt(0)
		}
	}
}

// find returns nil for a client that is not connected.
func (set *clientSet) find(id int64) *client {
	set.mu.Lock()
	defer set.mu.Unlock()
	return set.byID[id]
}

func (s *Server) blockedClients() int64 {
	return s.waiters.count.Load() + s.operations.pause.heldClients()
}

type clientFilter func(*client) bool

// matching returns the clients that pass every filter, oldest first.
func (set *clientSet) matching(filters ...clientFilter) []*client {
	return slices.DeleteFunc(set.all(), func(c *client) bool {
		return slices.ContainsFunc(filters, func(passes clientFilter) bool { return !passes(c) })
	})
}

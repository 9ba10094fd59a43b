// Package pause holds clients' commands back, for CLIENT PAUSE and during a failover.
package pause

import (
	"sync"
	"sync/atomic"
	"time"

	"cairn/server/lifetime"
	"cairn/server/session"
	"cairn/storage"
)

// Mode is what a pause holds back. Each includes the one before.
type Mode int32

const (
	Nothing Mode = iota
	Writes
	Everything
)

// Gate is a server's pause.
type Gate struct {
	// SweeperOff stops the sweeper of expired keys, as a pause does. DEBUG sets it.
	SweeperOff atomic.Bool

	store    *storage.Store
	sessions *session.Set
	life     *lifetime.Lifetime
	mode     atomic.Int32
	sweeping sync.Mutex

	mu    sync.Mutex
	until time.Time
	timer *time.Timer
	held  map[*session.Session]bool
	// failovers hold writes back too, whatever CLIENT UNPAUSE says.
	failovers int
}

// New returns a gate that holds nothing back.
func New(store *storage.Store, sessions *session.Set, life *lifetime.Lifetime) *Gate {
	return &Gate{store: store, sessions: sessions, life: life, held: map[*session.Session]bool{}}
}

// Mode is what is held back now.
func (g *Gate) Mode() Mode { return Mode(g.mode.Load()) }

func (g *Gate) stops(mayWrite bool) bool {
	mode := g.Mode()
	return mode == Everything || mode == Writes && mayWrite
}

// Hold reports whether a client's command must wait. If so, its connection is woken when the pause ends.
func (g *Gate) Hold(s *session.Session, mayWrite bool) bool {
	if !g.stops(mayWrite) {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.stops(mayWrite) {
		return false
	}
	g.held[s] = true
	return true
}

// IsHolding reports whether the pause for which a client waits is still on.
func (g *Gate) IsHolding(s *session.Session) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.held[s]
}

// Forget is for a client that leaves while it is held.
func (g *Gate) Forget(s *session.Session) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.held, s)
}

// Held counts the clients that wait.
func (g *Gate) Held() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return int64(len(g.held))
}

// Begin never shortens or weakens a pause that is on.
func (g *Gate) Begin(mode Mode, duration time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.mode.Store(int32(max(mode, g.Mode())))
	g.store.KeepExpired(true)
	until := time.Now().Add(duration)
	if until.Before(g.until) {
		return
	}
	if g.timer != nil {
		g.timer.Stop()
	}
	g.until, g.timer = until, time.AfterFunc(duration, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.until.Equal(until) {
			g.end()
		}
	})
}

// End is CLIENT UNPAUSE.
func (g *Gate) End() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.end()
}

// end needs g.mu.
func (g *Gate) end() {
	if g.timer != nil {
		g.timer.Stop()
	}
	g.until, g.timer = time.Time{}, nil
	g.store.KeepExpired(false)
	g.mode.Store(int32(min(g.failovers, int(Writes))))
	for s := range g.held {
		s.Conn.Wake()
	}
	clear(g.held)
}

// HoldWrites is the pause of a failover. It lasts until resume is called, once.
func (g *Gate) HoldWrites() (resume func()) {
	count := func(change int) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.failovers += change
		if g.timer == nil {
			g.end()
		}
	}
	count(1)
	return func() { count(-1) }
}

// AwaitQuiet returns when what was admitted before a pause has run, or else, after a while, with false.
func (g *Gate) AwaitQuiet() (quiet bool) {
	sessions, batches := g.sessions.All(), map[*session.Session]int64{}
	for _, s := range sessions {
		batches[s] = s.Published().Batches
	}
	session.AwaitEach(g.life, sessions, func(s *session.Session) bool {
		if !s.Conn.Working() || s.Published().Batches > batches[s]+1 {
			delete(batches, s)
		}
		_, busy := batches[s]
		return !busy
	})
	g.sweeping.Lock()
	defer g.sweeping.Unlock()
	return len(batches) == 0
}

// AwaitLastWrite is AwaitQuiet without a limit. A client that stays busy may only be waiting
// to send its replies, so it is not the client that is waited for but its transaction.
func (g *Gate) AwaitLastWrite() {
	if g.AwaitQuiet() {
		return
	}
	tx := g.store.NewTx()
	_ = tx.Run(storage.Read, 0, nil, func() error { // A store that refuses this refuses writes too.
		tx.LockStore()
		return nil
	})
}

// Sweep runs one round of the sweeper, unless clients are paused.
func (g *Gate) Sweep(round func()) {
	g.sweeping.Lock()
	defer g.sweeping.Unlock()
	if g.Mode() == Nothing && !g.SweeperOff.Load() {
		round()
	}
}

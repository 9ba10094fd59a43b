package server

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cairn/storage"
)

// What a pause holds back. Each includes the one before.
const (
	pausedNothing int32 = iota
	pausedWrites
	pausedAll
)

// errPostponed ends a client's batch. The command is dispatched again after the pause.
var errPostponed = errors.New("clients are paused")

// pause is the state of CLIENT PAUSE.
type pause struct {
	mode       atomic.Int32
	sweeping   sync.Mutex
	sweeperOff atomic.Bool // By DEBUG.

	mu    sync.Mutex
	until time.Time
	timer *time.Timer
	held  map[*client]bool
	// failovers hold writes back too, whatever CLIENT UNPAUSE says.
	failovers int
}

// postponedCommand is a command that waits for the end of a pause.
type postponedCommand struct{ args [][]byte }

// admitWhilePaused holds a command back while clients are paused.
func (c *call) admitWhilePaused(command *command, args [][]byte) error {
	mode := c.server.operations.pause.mode.Load()
	if mode == pausedNothing || mode == pausedWrites && !c.mightWrite(command, args) {
		return nil
	}
	c.client.operations.postponed = &postponedCommand{cloneArgs(args)}
	return errPostponed
}

func (c *call) mightWrite(command *command, args [][]byte) bool {
	if command.name == "exec" {
		t := &c.client.transaction
		return slices.ContainsFunc(t.queued, func(q queuedCommand) bool { return c.mightWrite(q.command, t.args[q.from:q.to]) })
	}
	if flags, found := c.server.scriptFlags(command, args); found {
		return !flags.NoWrites()
	}
	return command.flags&write != 0 || command.mayWrite
}

// pauseClients never shortens or weakens a pause that is on.
func (s *Server) pauseClients(mode int32, duration time.Duration) {
	p := &s.operations.pause
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mode.Store(max(mode, p.mode.Load()))
	s.store.KeepExpired(true)
	until := time.Now().Add(duration)
	if until.Before(p.until) {
		return
	}
	if p.timer != nil {
		p.timer.Stop()
	}
	p.until, p.timer = until, time.AfterFunc(duration, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.until.Equal(until) {
			s.endPause()
		}
	})
}

// endPause needs the pause's lock.
func (s *Server) endPause() {
	p := &s.operations.pause
	if p.timer != nil {
		p.timer.Stop()
	}
	p.until, p.timer = time.Time{}, nil
	s.store.KeepExpired(false)
	p.mode.Store(int32(min(p.failovers, int(pausedWrites))))
	for c := range p.held {
		_ = c.conn.SetReadDeadline(time.Now()) // Wakes sitOutPause. It fails only if that has ended.
	}
	p.held = nil
}

// countFailover begins or ends the pause of a failover.
func (s *Server) countFailover(change int) {
	p := &s.operations.pause
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failovers += change; p.timer == nil {
		s.endPause()
	}
}

// awaitQuiet returns when what was admitted before a pause has run, or else, after a while, with false.
func (s *Server) awaitQuiet() (quiet bool) {
	clients, batches := s.clients.all(), map[*client]int64{}
	for _, c := range clients {
		batches[c] = c.lastPublished().batches
	}
	s.waitForClients(clients, func(c *client) bool {
		if c.idleSince.Load() != working || c.lastPublished().batches > batches[c]+1 {
			delete(batches, c)
		}
		_, busy := batches[c]
		return !busy
	})
	s.operations.pause.sweeping.Lock()
	defer s.operations.pause.sweeping.Unlock()
	return len(batches) == 0
}

// awaitLastWrite is awaitQuiet without a limit. A client that stays busy may only be waiting
// to send its replies, so it is not the client that is waited for but its transaction.
func (s *Server) awaitLastWrite() {
	if s.awaitQuiet() {
		return
	}
	tx := s.store.NewTx()
	_ = tx.Run(storage.Read, 0, nil, func() error { // A store that refuses this refuses writes too.
		tx.LockStore()
		return nil
	})
}

// sitOutPause returns when the pause or the connection has ended.
func (c *client) sitOutPause() {
	p := &c.server.operations.pause
	p.mu.Lock()
	waiting := p.mode.Load() != pausedNothing
	if waiting {
		if p.held == nil {
			p.held = map[*client]bool{}
		}
		p.held[c] = true
	}
	p.mu.Unlock()
	if waiting {
		c.receiveUntilWoken()
	}
	p.mu.Lock()
	delete(p.held, c)
	p.mu.Unlock()
	c.closing = c.closing || !c.setReadDeadline(time.Time{})
}

func (p *pause) heldClients() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return int64(len(p.held))
}

// superviseSweep runs one round of the sweeper, unless clients are paused.
func (s *Server) superviseSweep(sweep func()) {
	p := &s.operations.pause
	p.sweeping.Lock()
	defer p.sweeping.Unlock()
	if p.mode.Load() == pausedNothing && !p.sweeperOff.Load() {
		start := s.uptime()
		sweep()
		s.noteLatency("expire-cycle", s.uptime()-start)
	}
}

package server

import (
	"crypto/rand"
	"encoding/hex"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// maxErrorCodes bounds the error statistics, since scripts can invent codes.
const maxErrorCodes = 128

// stats is the counters of INFO.
type stats struct {
	runID string // Tells a monitor that the server has restarted.

	connections, rejectedConnections, oversizedRequests atomic.Int64
	bytesIn, bytesOut                                   atomic.Int64
	expiredFields                                       atomic.Int64
	keyspaceHits, keyspaceMisses, expiredKeys           atomic.Int64
	commands                                            []commandStats // By command.index.

	errorsMu     sync.Mutex
	errors       int64
	errorsByCode map[string]int64
}

type commandStats struct{ calls, nanoseconds, rejected, failed atomic.Int64 }

func newStats() stats {
	var id [20]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return stats{runID: hex.EncodeToString(id[:]), commands: make([]commandStats, len(allCommands)), errorsByCode: map[string]int64{}}
}

func (s *stats) totalCalls() (total int64) {
	for i := range s.commands {
		total += s.commands[i].calls.Load()
	}
	return total
}

func (s *stats) errorCounts() (total int64, byCode map[string]int64) {
	s.errorsMu.Lock()
	defer s.errorsMu.Unlock()
	return s.errors, maps.Clone(s.errorsByCode)
}

func (s *stats) countError(code string) {
	s.errorsMu.Lock()
	defer s.errorsMu.Unlock()
	s.errors++
	if _, known := s.errorsByCode[code]; known || len(s.errorsByCode) < maxErrorCodes {
		s.errorsByCode[code]++
	}
}

// tally counts a run of calls of one command, so that a pipeline touches the
// shared counters once.
type tally struct {
	command *command
	calls   int64
	elapsed time.Duration
}

// count notes a command that has run. Its time is that since the one before.
func (c *call) count(command *command, err error) {
	if command != c.tally.command {
		c.settleTally()
	}
	now := c.server.uptime()
	c.tally, c.clock = tally{command, c.tally.calls + 1, c.tally.elapsed + now - c.clock}, now
	if err != nil {
		c.server.stats.commands[command.index].failed.Add(1)
	}
}

func (c *call) settleTally() {
	if c.tally.command == nil {
		return
	}
	stats := &c.server.stats
	counters := &stats.commands[c.tally.command.index]
	counters.calls.Add(c.tally.calls)
	counters.nanoseconds.Add(int64(c.tally.elapsed))
	c.tally = tally{}
	if hits, misses := c.tx.TakeLookups(); hits+misses > 0 {
		stats.keyspaceHits.Add(hits)
		stats.keyspaceMisses.Add(misses)
	}
}

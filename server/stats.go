package server

import (
	"crypto/rand"
	"encoding/hex"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"cairn/conf"
	"cairn/storage"
	"cairn/types"
)

// maxErrorCodes bounds the error statistics, since scripts can invent codes.
const maxErrorCodes = 128

// stats is the counters of INFO.
type stats struct {
	runID string // Tells a monitor that the server has restarted.

	connections, rejectedConnections, oversizedRequests atomic.Int64
	bytesIn, bytesOut                                   atomic.Int64
	changes, expiredFields                              atomic.Int64
	keyspaceHits, keyspaceMisses, expiredKeys           atomic.Int64
	commands                                            []commandStats // By command.index.

	expiry expirySurveys

	errorsMu     sync.Mutex
	errors       int64
	errorsByCode map[string]int64
}

type commandStats struct {
	calls, nanoseconds, rejected, failed atomic.Int64
	durations                            histogram
}

func (c *commandStats) isUsed() bool { return c.calls.Load()+c.rejected.Load()+c.failed.Load() > 0 }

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

func (s *stats) countCommit(commit storage.Commit) {
	changes := len(commit.Rebound)
	for _, event := range commit.Events {
		switch {
		case event.Name == "expired":
			s.expiredKeys.Add(1)
		case event.Expired > 0:
			s.expiredFields.Add(int64(event.Expired))
		case event.Name != "new" && event.Name != types.StreamVisit:
			changes++
		}
	}
	s.changes.Add(int64(changes))
}

// resetStats is CONFIG RESETSTAT.
func (s *Server) resetStats() {
	stats := &s.stats
	zero(&stats.connections, &stats.rejectedConnections, &stats.oversizedRequests, &stats.bytesIn, &stats.bytesOut,
		&stats.expiredFields, &stats.expiredKeys, &stats.keyspaceHits, &stats.keyspaceMisses, &s.messaging.slowReaders, &s.eviction.evicted)
	for i := range stats.commands {
		if c := &stats.commands[i]; c.isUsed() {
			zero(&c.calls, &c.nanoseconds, &c.rejected, &c.failed)
			for bucket := range c.durations {
				zero(&c.durations[bucket])
			}
		}
	}
	s.operations.slowLog.resetTotals()
	s.access.denials.ResetCounts()
	s.scripting.cache.ResetEvictions()
	s.replication.node.ResetCounts()
	stats.errorsMu.Lock()
	defer stats.errorsMu.Unlock()
	stats.errors = 0
	clear(stats.errorsByCode)
}

func zero(counters ...*atomic.Int64) {
	for _, counter := range counters {
		counter.Store(0)
	}
}

// commandRun is a command that has run. Its time is that since the one before.
type commandRun struct {
	command *command
	elapsed time.Duration
	failed  bool
}

// tally counts a run of calls of one command, so that a pipeline touches the
// shared counters once.
type tally struct {
	command      *command
	calls, quick int64 // Quick ones belong in the histogram's first bucket.
	elapsed      time.Duration
}

func (c *call) count(run commandRun, config *conf.Config) {
	if run.command != c.tally.command {
		c.settleTally()
		c.tally.command = run.command
	}
	c.tally.calls++
	c.tally.elapsed += run.elapsed
	c.client.operations.commands++
	switch {
	case !config.LatencyTracking:
	case run.elapsed < quickest:
		c.tally.quick++
	default:
		c.server.stats.commands[run.command.index].durations[bucketOf(run.elapsed)].Add(1)
	}
	if run.failed {
		c.server.stats.commands[run.command.index].failed.Add(1)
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
	if c.tally.quick > 0 {
		counters.durations[0].Add(c.tally.quick)
	}
	c.tally = tally{}
	if hits, misses := c.tx.TakeLookups(); hits+misses > 0 {
		stats.keyspaceHits.Add(hits)
		stats.keyspaceMisses.Add(misses)
	}
}

// Package stats counts and times what a server does: the counters of INFO, the slow log and the latency monitor.
package stats

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cairn/conf"
	"cairn/server/command"
	"cairn/storage"
	"cairn/types/event"
	"cairn/types/kinds"
)

// maxErrorCodes bounds the error statistics, since scripts can invent codes.
const maxErrorCodes = 128

// Stats is a server's counters.
type Stats struct {
	Connections, OversizedRequests, EvictedClients atomic.Int64
	ExpiredKeys, ExpiredFields                     atomic.Int64
	KeyspaceHits, KeyspaceMisses                   atomic.Int64
	// SweptKeys and SweptFields are those of the expired ones that no command met.
	SweptKeys, SweptFields atomic.Int64
	// Changes counts writes, for the setting save. It is never reset.
	Changes atomic.Int64

	SlowLog SlowLog
	Latency LatencyMonitor

	commands []Command // By Spec.Index.

	errorsMu     sync.Mutex
	errors       int64
	errorsByCode map[string]int64
}

// Command is the counters of one command.
type Command struct {
	Calls, Nanoseconds, Rejected, Failed atomic.Int64
	Durations                            Histogram
}

// IsUsed reports whether the command has been sent at all.
func (c *Command) IsUsed() bool { return c.Calls.Load()+c.Rejected.Load()+c.Failed.Load() > 0 }

// New returns counters for the rows of table.
func New(table *command.Table) *Stats {
	return &Stats{commands: make([]Command, len(table.All())), errorsByCode: map[string]int64{}}
}

// Of returns a command's counters.
func (s *Stats) Of(spec *command.Spec) *Command { return &s.commands[spec.Index] }

// TotalCalls counts the commands that have run.
func (s *Stats) TotalCalls() (total int64) {
	for i := range s.commands {
		total += s.commands[i].Calls.Load()
	}
	return total
}

// Errors counts the error replies, in all and by their first word.
func (s *Stats) Errors() (total int64, byCode map[string]int64) {
	s.errorsMu.Lock()
	defer s.errorsMu.Unlock()
	return s.errors, maps.Clone(s.errorsByCode)
}

// CountError takes the text of an error reply.
func (s *Stats) CountError(text string) {
	code, _, _ := strings.Cut(text, " ")
	s.errorsMu.Lock()
	defer s.errorsMu.Unlock()
	s.errors++
	if _, known := s.errorsByCode[code]; known || len(s.errorsByCode) < maxErrorCodes {
		s.errorsByCode[code]++
	}
}

// CountCommit follows every transaction that wrote.
func (s *Stats) CountCommit(commit storage.Commit) {
	var keys, fields int64
	changes := len(commit.Rebound)
	for _, e := range commit.Events {
		switch kind := kinds.OfEvent(e); {
		case kind.Is(event.KeyExpiry):
			keys++
		case e.Expired > 0:
			fields += int64(e.Expired)
		case !kind.Is(event.Uncounted):
			changes++
		}
	}
	s.Changes.Add(int64(changes))
	if keys+fields == 0 {
		return
	}
	if commit.Swept {
		s.SweptKeys.Add(keys)
		s.SweptFields.Add(fields)
	}
	s.ExpiredKeys.Add(keys)
	s.ExpiredFields.Add(fields)
}

// Reset is for CONFIG RESETSTAT.
func (s *Stats) Reset() {
	zero(&s.Connections, &s.OversizedRequests, &s.EvictedClients, &s.KeyspaceHits, &s.KeyspaceMisses)
	zero(&s.ExpiredKeys, &s.ExpiredFields, &s.SweptKeys, &s.SweptFields)
	for i := range s.commands {
		if c := &s.commands[i]; c.IsUsed() {
			zero(&c.Calls, &c.Nanoseconds, &c.Rejected, &c.Failed)
			for bucket := range c.Durations {
				zero(&c.Durations[bucket])
			}
		}
	}
	s.SlowLog.resetTotals()
	s.errorsMu.Lock()
	defer s.errorsMu.Unlock()
	s.errors = 0
	clear(s.errorsByCode)
}

func zero(counters ...*atomic.Int64) {
	for _, counter := range counters {
		counter.Store(0)
	}
}

// Run is a command that has run.
type Run struct {
	Spec    *command.Spec
	Elapsed time.Duration
	Failed  bool
}

// Tally counts the runs of a few commands, so that a pipeline touches their shared counters once.
type Tally struct {
	commands [8]commandTally
	used     int
}

type commandTally struct {
	spec         *command.Spec
	calls, quick int64 // Quick ones belong in the histogram's first bucket.
	elapsed      time.Duration
}

// Count adds a run to a tally. Others see it after Settle.
func (s *Stats) Count(tally *Tally, run Run, config *conf.Config) {
	t := s.placeIn(tally, run.Spec)
	t.calls++
	t.elapsed += run.Elapsed
	switch {
	case !config.LatencyTracking:
	case run.Elapsed < quickest:
		t.quick++
	default:
		s.Of(run.Spec).Durations[bucketOf(run.Elapsed)].Add(1)
	}
	if run.Failed {
		s.Of(run.Spec).Failed.Add(1)
	}
}

// placeIn returns a command's part of a tally. It settles one that has no room.
func (s *Stats) placeIn(t *Tally, spec *command.Spec) *commandTally {
	for i := range t.used {
		if t.commands[i].spec == spec {
			return &t.commands[i]
		}
	}
	if t.used == len(t.commands) {
		s.Settle(t)
	}
	t.commands[t.used] = commandTally{spec: spec}
	t.used++
	return &t.commands[t.used-1]
}

// Settle moves what a tally holds to the shared counters.
func (s *Stats) Settle(tally *Tally) {
	for _, t := range tally.commands[:tally.used] {
		counters := s.Of(t.spec)
		counters.Calls.Add(t.calls)
		counters.Nanoseconds.Add(int64(t.elapsed))
		if t.quick > 0 {
			counters.Durations[0].Add(t.quick)
		}
	}
	tally.used = 0
}

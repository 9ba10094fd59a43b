package server

import (
	"fmt"
	"sync"
	"time"

	"cairn/conf"
)

type slowLog struct {
	mu      sync.Mutex
	entries []slowEntry // Oldest first.
	bytes   int64
	nextID  int64
	totals  map[*command]slowTotals
}

type slowEntry struct {
	commandRun
	id, unixTime, bytes int64
	args                []string
	address, clientName string
}

// slowTotals outlive the entries, until CONFIG RESETSTAT.
type slowTotals struct {
	count        int64
	sum, longest time.Duration
}

func (t slowTotals) plus(other slowTotals) slowTotals {
	return slowTotals{t.count + other.count, t.sum + other.sum, max(t.longest, other.longest)}
}

// isSlow reports whether the slow log or the latency monitor wants to hear of a duration.
func isSlow(config *conf.Config, elapsed time.Duration) bool {
	return entersSlowLog(config, elapsed) || entersLatencyMonitor(config, elapsed)
}

func entersSlowLog(config *conf.Config, elapsed time.Duration) bool {
	return uint64(elapsed/time.Microsecond) >= uint64(config.SlowLogMicroseconds) // -1 is the highest.
}

func (c *call) noteSlow(run commandRun, args [][]byte) {
	if run.command.flags&fast != 0 {
		c.server.noteLatency("fast-command", run.elapsed)
	} else {
		c.server.noteLatency("command", run.elapsed)
	}
	config := c.server.config.Load()
	if run.command.flags&skipSlowlog != 0 || !entersSlowLog(config, run.elapsed) {
		return
	}
	const entryBytes, argBytes = 160, 16
	entry := slowEntry{commandRun: run, unixTime: time.Now().Unix(), bytes: entryBytes, clientName: c.client.name}
	entry.address, _ = c.client.addresses()
	entry.args = abridge(run.command, args, config)
	for _, arg := range entry.args {
		entry.bytes += argBytes + int64(len(arg))
	}
	if c.within == topLevel {
		c.server.logSlow(entry)
	} else {
		c.steps.slow = append(c.steps.slow, entry)
	}
}

func abridge(command *command, args [][]byte, config *conf.Config) []string {
	kept := make([]string, min(len(args), config.SlowLogArgs))
	for i := range kept {
		arg := command.shownArg(args, i)
		if i == len(kept)-1 && len(kept) < len(args) {
			kept[i] = fmt.Sprintf("... (%d more arguments)", len(args)-i)
		} else if more := int64(len(arg)) - config.SlowLogArgBytes; more > 0 {
			kept[i] = fmt.Sprintf("%s... (%d more bytes)", arg[:config.SlowLogArgBytes], more)
		} else {
			kept[i] = string(arg)
		}
	}
	return kept
}

// logSlow keeps the log within slowlog-max-len, and within a share of maxmemory.
func (s *Server) logSlow(entry slowEntry) {
	l, config := &s.operations.slowLog, s.config.Load()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.totals == nil {
		l.totals = map[*command]slowTotals{}
	}
	l.totals[entry.command] = l.totals[entry.command].plus(slowTotals{1, entry.elapsed, entry.elapsed})
	entry.id = l.nextID
	l.entries, l.bytes, l.nextID = append(l.entries, entry), l.bytes+entry.bytes, l.nextID+1
	for int64(len(l.entries)) > config.SlowLogEntries || l.bytes > config.MaxMemory/32 {
		l.bytes -= l.entries[0].bytes
		l.entries[0], l.entries = slowEntry{}, l.entries[1:]
	}
}

// totalsOf is for one command, or with nil for all.
func (l *slowLog) totalsOf(command *command) (sum slowTotals) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if command != nil {
		return l.totals[command]
	}
	for _, totals := range l.totals {
		sum = sum.plus(totals)
	}
	return sum
}

func (l *slowLog) resetTotals() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals = nil
}

package stats

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"cairn/conf"
	"cairn/server/command"
)

// SlowLog holds the commands that reached slowlog-log-slower-than.
type SlowLog struct {
	mu      sync.Mutex
	entries []SlowEntry // Oldest first.
	bytes   int64
	nextID  int64
	totals  map[*command.Spec]SlowTotals
}

// SlowEntry is one of them.
type SlowEntry struct {
	Run
	ID, UnixTime        int64
	Args                []string
	Address, ClientName string
}

// SlowTotals outlive the entries, until CONFIG RESETSTAT.
type SlowTotals struct {
	Count        int64
	Sum, Longest time.Duration
}

func (t SlowTotals) plus(other SlowTotals) SlowTotals {
	return SlowTotals{t.Count + other.Count, t.Sum + other.Sum, max(t.Longest, other.Longest)}
}

// IsSlow reports whether the slow log or the latency monitor wants to hear of a duration.
func IsSlow(config *conf.Config, elapsed time.Duration) bool {
	return entersSlowLog(config, elapsed) || entersLatencyMonitor(config, elapsed)
}

func entersSlowLog(config *conf.Config, elapsed time.Duration) bool {
	return uint64(elapsed/time.Microsecond) >= uint64(config.SlowLogMicroseconds) // -1 is the highest.
}

// NewSlowEntry describes a run, without its client. It reports false if the run does not belong in the log.
func NewSlowEntry(run Run, args [][]byte, config *conf.Config) (SlowEntry, bool) {
	if run.Spec.Has(command.SkipSlowlog) || !entersSlowLog(config, run.Elapsed) {
		return SlowEntry{}, false
	}
	kept := make([]string, min(len(args), config.SlowLogArgs))
	for i := range kept {
		arg := run.Spec.ShownArg(args, i)
		if i == len(kept)-1 && len(kept) < len(args) {
			kept[i] = fmt.Sprintf("... (%d more arguments)", len(args)-i)
		} else if more := int64(len(arg)) - config.SlowLogArgBytes; more > 0 {
			kept[i] = fmt.Sprintf("%s... (%d more bytes)", arg[:config.SlowLogArgBytes], more)
		} else {
			kept[i] = string(arg)
		}
	}
	return SlowEntry{Run: run, UnixTime: time.Now().Unix(), Args: kept}, true
}

func (e *SlowEntry) bytes() int64 {
	const entryBytes, argBytes = 160, 16
	bytes := entryBytes
	for _, arg := range e.Args {
		bytes += argBytes + len(arg)
	}
	return int64(bytes)
}

// Add keeps the log within slowlog-max-len, and within a share of maxmemory.
func (l *SlowLog) Add(entry SlowEntry, config *conf.Config) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.totals == nil {
		l.totals = map[*command.Spec]SlowTotals{}
	}
	l.totals[entry.Spec] = l.totals[entry.Spec].plus(SlowTotals{1, entry.Elapsed, entry.Elapsed})
	entry.ID = l.nextID
	l.entries, l.bytes, l.nextID = append(l.entries, entry), l.bytes+entry.bytes(), l.nextID+1
	for int64(len(l.entries)) > config.SlowLogEntries || l.bytes > config.MaxMemory/32 {
		l.bytes -= l.entries[0].bytes()
		l.entries[0], l.entries = SlowEntry{}, l.entries[1:]
	}
}

// Newest returns up to count entries, or with -1 all, the newest first.
func (l *SlowLog) Newest(count int64) []SlowEntry {
	l.mu.Lock()
	defer l.mu.Unlock()
	newest := l.entries
	if count >= 0 && count < int64(len(newest)) {
		newest = newest[len(newest)-int(count):]
	}
	newest = slices.Clone(newest)
	slices.Reverse(newest)
	return newest
}

// Len counts the entries.
func (l *SlowLog) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries)
}

// Clear drops the entries, and keeps the totals.
func (l *SlowLog) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries, l.bytes = nil, 0
}

// TotalsOf is for one command, or with nil for all.
func (l *SlowLog) TotalsOf(spec *command.Spec) (sum SlowTotals) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if spec != nil {
		return l.totals[spec]
	}
	for _, totals := range l.totals {
		sum = sum.plus(totals)
	}
	return sum
}

func (l *SlowLog) resetTotals() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals = nil
}

package acl

import (
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// A denial joins an equal one among the newest mergeDepth entries, if that is recent.
	mergeDepth  = 10
	mergeWindow = time.Minute
	// maxLoggedBytes of a name are kept, since a client chooses its length.
	maxLoggedBytes = 4 << 10
)

// Denial is something that a client was not allowed to do.
type Denial struct {
	Reason   Reason
	Context  string // "toplevel", "multi" or "lua".
	Object   string // The command, key or channel.
	Username string
}

// Entry is a run of equal denials.
type Entry struct {
	Denial
	ID, Count        int64
	ClientInfo       string // Of the latest.
	Created, Updated time.Time
}

// Log is the latest denials, and the count of all. Any goroutine may use it.
type Log struct {
	mu      sync.Mutex
	entries []Entry // The newest is last.
	nextID  int64
	counts  [Reasons]int64
}

func abridge(text string) string { return strings.Clone(text[:min(len(text), maxLoggedBytes)]) }

// Add records a denial, and keeps at most limit entries.
func (l *Log) Add(d Denial, clientInfo string, now time.Time, limit int64) {
	d.Object, d.Username = abridge(d.Object), abridge(d.Username)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts[d.Reason]++; limit == 0 {
		l.entries = nil
		return
	}
	entry, merged := l.takeEqual(d, now)
	if !merged {
		entry = Entry{Denial: d, ID: l.nextID, Created: now}
		l.nextID++
		l.entries = l.entries[max(0, int64(len(l.entries))+1-limit):]
	}
	entry.Count, entry.ClientInfo, entry.Updated = entry.Count+1, abridge(clientInfo), now
	l.entries = append(l.entries, entry)
}

func (l *Log) takeEqual(d Denial, now time.Time) (Entry, bool) {
	for i := len(l.entries) - 1; i >= max(0, len(l.entries)-mergeDepth); i-- {
		if entry := l.entries[i]; entry.Denial == d && now.Sub(entry.Updated) <= mergeWindow {
			l.entries = slices.Delete(l.entries, i, i+1)
			return entry, true
		}
	}
	return Entry{}, false
}

// Latest returns up to count entries, the newest first.
func (l *Log) Latest(count int64) []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	length := int64(len(l.entries))
	entries := slices.Clone(l.entries[length-min(max(count, 0), length):])
	slices.Reverse(entries)
	return entries
}

// Clear drops the entries, and leaves the counts.
func (l *Log) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}

// Counts returns the number of denials for each reason.
func (l *Log) Counts() [Reasons]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts
}

// ResetCounts leaves the entries.
func (l *Log) ResetCounts() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.counts[:])
}

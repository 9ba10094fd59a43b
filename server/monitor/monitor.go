// Package monitor describes each command to the clients that have sent MONITOR.
package monitor

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cairn/codec"
	"cairn/server/command"
	"cairn/server/session"
	"cairn/storage"
)

// maxHeldBytes bounds the lines that one EXEC or script holds in memory.
const maxHeldBytes = 8 << 20

// Set is the monitors. The zero value is ready for use.
type Set struct {
	count    atomic.Int32
	mu       sync.Mutex // Held while feeding, so that all see one order.
	sessions []*session.Session
}

// Any reports whether there is a monitor.
func (set *Set) Any() bool { return set.count.Load() > 0 }

// Add reports false for a client that is a monitor already.
func (set *Set) Add(s *session.Session) bool {
	if s.Monitoring.Swap(true) {
		return false
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	set.sessions = append(set.sessions, s)
	set.count.Add(1)
	return true
}

// Remove passes over a client that is no monitor.
func (set *Set) Remove(s *session.Session) {
	if !s.Monitoring.Swap(false) {
		return
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	set.sessions = slices.DeleteFunc(set.sessions, func(other *session.Session) bool { return other == s })
	set.count.Add(-1)
}

// Lines is what one request gives the monitors.
type Lines struct {
	text         []byte
	scriptStart  int // Where the lines of the running script begin.
	omitted      int
	microseconds int64
}

// Any reports whether there are lines to feed.
func (l *Lines) Any() bool { return len(l.text) > 0 }

// Add describes a command that a client has run. The line of a script goes before those of its commands.
func (l *Lines) Add(s *session.Session, spec *command.Spec, args [][]byte, within command.Enclosure) {
	switch {
	case spec.Has(command.Admin):
	case within != command.TopLevel && len(l.text) > maxHeldBytes:
		l.omitted++
	default:
		line := l.begin(s, within)
		for i := range args {
			line = codec.AppendRepr(append(line, ' '), spec.ShownArg(args, i))
		}
		at := len(l.text)
		if spec.Has(command.SkipMonitor) && within != command.WithinScript {
			at = l.scriptStart
		}
		l.text = slices.Insert(l.text, at, append(line, "\r\n"...)...)
	}
	if within != command.WithinScript {
		l.scriptStart = len(l.text)
	}
}

// begin gives all lines of a request one time, so that times never run backwards.
func (l *Lines) begin(s *session.Session, within command.Enclosure) []byte {
	if len(l.text) == 0 {
		l.microseconds = time.Now().UnixMicro()
	}
	source, _ := s.Conn.Addresses()
	if within == command.WithinScript {
		source = "lua"
	} else if path := s.Conn.UnixPath(); path != "" {
		source = "unix:" + codec.OneLine(path)
	}
	return fmt.Appendf(nil, "+%d.%06d [%d %s]", l.microseconds/1e6, l.microseconds%1e6, s.DB, source)
}

// Feed passes on the lines of a client's request and empties them. They leave once the log is durable up to after.
func (set *Set) Feed(l *Lines, from *session.Session, after storage.Position) {
	if l.omitted > 0 {
		l.text = fmt.Appendf(append(l.text, l.begin(from, command.TopLevel)...), " \"... (%d more commands)\"\r\n", l.omitted)
	}
	if l.Any() {
		set.mu.Lock()
		for _, monitor := range set.sessions {
			monitor.Conn.Push(l.text, after)
		}
		set.mu.Unlock()
	}
	*l = Lines{}
}

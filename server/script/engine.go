// Package script runs Redis's Lua scripts and functions. It knows the redis
// library and how replies convert, and leaves commands to a Host.
//
// Each run borrows an interpreter, so runs go on in parallel. A Go panic in the
// Host passes through a run unchanged.
package script

import (
	"bytes"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cairn/conf"
	"cairn/server/reply"
	"cairn/types"
)

// Kind tells the scripts of EVAL from the functions of FCALL.
type Kind uint8

// The kinds.
const (
	KindScript Kind = iota
	KindFunction
	kindCount
)

var errBusy = [kindCount]types.Error{
	"BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.",
	"BUSY Redis is busy running a script. You can only call FUNCTION KILL or SHUTDOWN NOSAVE.",
}

const (
	errNotBusy  types.Error = "NOTBUSY No scripts in execution right now."
	errKilled   types.Error = "ERR Script killed by user with SCRIPT KILL..."
	errStopping types.Error = "ERR the script was stopped, since the server is shutting down"
	errMemory   types.Error = "OOM the script needs more than half of maxmemory, and was not applied"
)

const (
	maxIdleMachines = 32
	// minMemoryBytes may be used by a script under any budget.
	minMemoryBytes = 64 << 20
)

// Options is what an Engine needs of its server.
type Options struct {
	Config       func() *conf.Config
	Log          *slog.Logger
	Replies      *reply.Budget
	RedisVersion string
}

// Engine is a server's interpreters. It is safe for concurrent use. Options must be
// set before anything runs.
type Engine struct {
	Options Options

	busy [kindCount]atomic.Int32 // Runs that have passed the threshold.

	mu       sync.Mutex
	machines []*machine
	idle     [kindCount][]*machine
	closed   bool
}

// activity is what the engine knows of a machine's run. It needs Engine.mu.
type activity struct {
	running    bool
	name       string
	command    [][]byte
	started    time.Time // Later by as long as it has waited for memory.
	waitsSince time.Time // Zero unless it does so now.
	threshold  time.Duration
	busy       bool
	stopped    error // Why the run was told to end.
}

// run lends body a machine. The name is for whoever asks what is running.
func (e *Engine) run(kind Kind, name string, r *Request, body func(*machine) error) (err error) {
	m := e.acquire(kind, name, r)
	defer func() {
		cause := recover()
		stopped := e.release(m)
		switch cause := cause.(type) {
		case nil:
		case *Abort:
			err = cause
		default:
			panic(cause)
		}
		if stopped != nil {
			err = &Abort{stopped}
		}
	}()
	return body(m)
}

func (e *Engine) acquire(kind Kind, name string, r *Request) *machine {
	config, now := e.Options.Config(), time.Now()
	threshold := time.Duration(min(config.BusyReplyMillis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
	memoryBytes := max(minMemoryBytes, config.MaxMemory/2)

	e.mu.Lock()
	m := e.takeIdle(kind, r.Host, memoryBytes)
	if m == nil {
		e.mu.Unlock()
		m = newMachine(e, kind, memoryBytes)
		e.mu.Lock()
		e.machines = append(e.machines, m)
	}
	m.activity = activity{running: true, name: name, command: r.Command, started: now, threshold: threshold}
	if e.closed {
		e.stop(m, errStopping)
	}
	m.lastHost = r.Host
	m.setAlarm()
	e.mu.Unlock()
	return m
}

// setAlarm has the alarm go off no later than when the run is overdue. One that is set early
// enough is left alone, so that quick runs do not touch the timer. It needs Engine.mu.
func (m *machine) setAlarm() {
	if due := m.started.Add(m.threshold); m.threshold > 0 && (m.alarmDue.IsZero() || due.Before(m.alarmDue)) {
		m.alarmDue = due
		m.alarm.Reset(time.Until(due))
	}
}

// takeIdle returns the machine that was used last, or nil. A script prefers the one that its
// host used, whose memory is likely in this core's cache. A function does not, so that calls
// which follow each other find the same variables in their library.
func (e *Engine) takeIdle(kind Kind, host Host, memoryBytes int64) *machine {
	for idle := e.idle[kind]; len(idle) > 0; idle = e.idle[kind] {
		at := slices.IndexFunc(idle, func(m *machine) bool { return m.lastHost == host })
		if at < 0 || kind == KindFunction {
			at = len(idle) - 1
		}
		m := idle[at]
		e.idle[kind] = slices.Delete(idle, at, at+1)
		if m.memoryBytes == memoryBytes {
			return m
		}
		e.discard(m)
	}
	return nil
}

func (e *Engine) discard(m *machine) {
	m.alarm.Stop()
	e.machines = slices.DeleteFunc(e.machines, func(other *machine) bool { return other == m })
}

func (e *Engine) release(m *machine) (stopped error) {
	m.reset()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.clearBusy(m)
	if stopped, m.activity = m.stopped, (activity{}); stopped != nil {
		m.vm.ClearCancel()
	}
	if len(e.idle[m.kind]) < maxIdleMachines && !m.overgrown {
		e.idle[m.kind] = append(e.idle[m.kind], m)
	} else {
		e.discard(m)
	}
	return stopped
}

// noteOverdue is a machine's alarm. It may go off after the run that set it.
func (e *Engine) noteOverdue(m *machine) {
	e.mu.Lock()
	defer e.mu.Unlock()
	m.alarmDue = time.Time{}
	switch {
	case m.threshold <= 0 || m.busy || m.stopped != nil || !m.waitsSince.IsZero():
	case time.Since(m.started) < m.threshold:
		m.setAlarm()
	default:
		m.busy = true
		e.busy[m.kind].Add(1)
		e.Options.Log.Warn("a script has passed busy-reply-threshold, and can be killed", "script", m.name)
	}
}

// noteWait stops a run's clock while it waits its turn, so that a queue of quick scripts does not make the server busy.
func (e *Engine) noteWait(m *machine, waits bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if waits {
		m.waitsSince = time.Now()
		return
	}
	m.started, m.waitsSince = m.started.Add(time.Since(m.waitsSince)), time.Time{}
	m.setAlarm()
}

func (e *Engine) clearBusy(m *machine) {
	if m.busy {
		m.busy = false
		e.busy[m.kind].Add(-1)
	}
}

func (e *Engine) stop(m *machine, reason error) {
	e.clearBusy(m)
	m.stopped = reason
	m.vm.Cancel()
}

// Busy returns the error for other commands while a run has passed the threshold, or nil.
func (e *Engine) Busy() error {
	if err := e.BusyWith(KindScript); err != nil {
		return err
	}
	return e.BusyWith(KindFunction)
}

// BusyWith is Busy for one kind.
func (e *Engine) BusyWith(kind Kind) error {
	if e.busy[kind].Load() > 0 {
		return errBusy[kind]
	}
	return nil
}

// Kill ends the runs of a kind that have passed the threshold. As in Redis, it
// first waits for those in progress to get there or to finish, so that it never
// hits a healthy one.
func (e *Engine) Kill(kind Kind) error {
	for asked := time.Now(); ; time.Sleep(time.Millisecond) {
		if settled, err := e.tryKill(kind, asked); settled {
			return err
		}
	}
}

func (e *Engine) tryKill(kind Kind, asked time.Time) (settled bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var killed, pending bool
	for _, m := range e.machines {
		if m.busy && m.kind == kind {
			e.stop(m, errKilled)
			killed = true
		}
		pending = pending || m.running && m.stopped == nil && !m.started.After(asked)
	}
	if killed {
		return true, nil
	}
	if err := e.Busy(); err != nil {
		return true, err
	}
	return !pending, errNotBusy
}

// Close ends every run, and all later ones.
func (e *Engine) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	for _, m := range e.machines {
		m.alarm.Stop()
		if m.running {
			e.stop(m, errStopping)
		}
	}
}

// Running describes a function that is being called.
type Running struct {
	Name    string
	Command [][]byte
	Elapsed time.Duration
}

// LongestCall returns the function that has been running longest, or nil.
func (e *Engine) LongestCall() *Running {
	e.mu.Lock()
	defer e.mu.Unlock()
	var oldest *machine
	for _, m := range e.machines {
		if m.kind == KindFunction && m.command != nil && (oldest == nil || m.started.Before(oldest.started)) {
			oldest = m
		}
	}
	if oldest == nil {
		return nil
	}
	running := &Running{Name: oldest.name, Elapsed: time.Since(oldest.started)}
	for _, arg := range oldest.command {
		running.Command = append(running.Command, bytes.Clone(arg))
	}
	return running
}

package script

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"cairn/server/reply"
	luavm "cairn/server/script/lua"
	"cairn/server/script/lualib"
	"cairn/types"
)

// Host runs a script's commands. Its values must be comparable.
type Host interface {
	// Call runs a command, and writes its reply or its error to out. An error that it
	// returns aborts the script.
	Call(args [][]byte, out *reply.Writer, readOnly bool) error
	// Permits reports whether the script's user may run a command.
	Permits(args [][]byte) (bool, error)
	// NeedMemory says how many bytes the script holds. It waits until there is room for them.
	NeedMemory(bytes int)
	// OnWait has notify called before and after each wait for memory, also within Call. It may be nil.
	OnWait(notify func(waits bool))
}

// Request is one EVAL or FCALL.
type Request struct {
	Host       Host
	Command    [][]byte // All of the client's arguments.
	Keys, Args [][]byte
	ReadOnly   bool // Whether the command is an _RO form.
	Out        *reply.Writer
	// Verbatim runs a script as Redis up to 6 did when it logged the script itself.
	Verbatim bool
}

// Failure is an error that a script raised or returned. What it wrote before stands.
type Failure struct {
	Reply types.Error
	// Relayed says that the error is a command's, which the Host has seen already.
	Relayed bool
}

func (f *Failure) Error() string { return string(f.Reply) }
func (f *Failure) Unwrap() error { return f.Reply }

// Abort ends a script at a point that it did not choose, past every pcall. Its
// whole transaction must be dropped.
type Abort struct{ Cause error }

func (a *Abort) Error() string { return a.Cause.Error() }
func (a *Abort) Unwrap() error { return a.Cause }

func errorf(format string, args ...any) error { return types.Error(fmt.Sprintf(format, args...)) }

// machine is an interpreter with Redis's libraries.
type machine struct {
	engine      *Engine
	kind        Kind
	memoryBytes int64
	vm          *luavm.State
	libraries   *lualib.Libraries
	alarm       *time.Timer
	onWait      func(waits bool)
	overgrown   bool // A run has met the memory limit, perhaps for what a library keeps in its variables.
	activity

	// These need Engine.mu.
	alarmDue time.Time // Zero unless the alarm is set.
	lastHost Host

	host     Host
	readOnly bool
	verbatim bool
	replies  *reply.Writer // Takes each command's reply, in the protocol that the script chose.
	args     [][]byte      // Of the command being called.
	argText  []byte

	keys, argv lua.LTable // The globals of a script. They are refilled, which is cheaper than setting globals.
	functions  machineFunctions
}

func newMachine(e *Engine, kind Kind, memoryBytes int64) *machine {
	m := &machine{engine: e, kind: kind, memoryBytes: memoryBytes, replies: reply.NewWriter(e.Options.Replies)}
	m.vm = luavm.New(luavm.Options{MemoryLimit: memoryBytes, NeedMemory: m.needMemory})
	m.libraries = lualib.Open(m.vm)
	m.alarm = time.AfterFunc(math.MaxInt64, func() { e.noteOverdue(m) })
	m.onWait = func(waits bool) { e.noteWait(m, waits) }
	m.openRedis()
	if kind == KindScript {
		m.vm.SetGlobal("KEYS", m.setList(&m.keys, nil))
		m.vm.SetGlobal("ARGV", m.setList(&m.argv, nil))
	}
	return m
}

// needMemory has no one to tell while a library loads.
func (m *machine) needMemory(bytes int) {
	if m.host != nil {
		m.host.NeedMemory(bytes)
	}
}

const keptArgs, keptArgBytes = 256, 64 << 10

// reset leaves nothing of a run for the next to find.
func (m *machine) reset() {
	if cap(m.args) > keptArgs || cap(m.argText) > keptArgBytes {
		m.args, m.argText = nil, nil
	}
	if m.host != nil {
		m.host.OnWait(nil)
	}
	m.host, m.replies.RESP3 = nil, false
	m.vm.Allow(0)
	m.replies.Reset()
	m.libraries.Reset()
	if m.kind == KindScript {
		m.setList(&m.keys, nil)
		m.setList(&m.argv, nil)
	}
}

// Eval runs a script, and writes its reply unless it returns an error.
func (e *Engine) Eval(s *Script, r *Request) error {
	if err := s.Flags.admit(r); err != nil {
		return err
	}
	return e.run(KindScript, s.SHA, r, func(m *machine) error {
		m.setList(&m.keys, r.Keys)
		m.setList(&m.argv, r.Args)
		return m.answer(r, s.SHA, s.Flags, m.vm.Load(s.chunk))
	})
}

// answer calls a script's function, and turns the outcome into a reply.
func (m *machine) answer(r *Request, name string, flags Flags, fn *lua.LFunction, args ...lua.LValue) error {
	m.host, m.readOnly, m.verbatim = r.Host, r.ReadOnly || flags.NoWrites(), r.Verbatim
	m.vm.RepeatsRandom = r.Verbatim
	m.host.OnWait(m.onWait)
	m.vm.Allow(listBytes(r.Keys) + listBytes(r.Args))
	result, raised := m.call(fn, args...)
	if raised != nil {
		failure := failureOf(raised.Value)
		if raised.Source != "" {
			failure.Reply += types.Error(fmt.Sprintf(" script: %s, on %s:%d.", name, raised.Source, raised.Line))
		}
		return failure
	}
	if table, ok := result.(*lua.LTable); ok && isError(table) {
		return returnedFailure(table)
	}
	w := resultWriter{machine: m, out: r.Out, end: r.Out.Mark() + maxReplyBytes}
	w.write(result, 0)
	return nil
}

// call returns a function's result, or the error that it raised.
func (m *machine) call(fn *lua.LFunction, args ...lua.LValue) (lua.LValue, *luavm.Error) {
	result, err := m.vm.Call(fn, args...)
	if err == nil {
		return result, nil
	}
	if raised, ok := errors.AsType[*luavm.Error](err); ok {
		return nil, raised
	}
	if errors.Is(err, luavm.ErrMemory) {
		err, m.overgrown = errMemory, true
	}
	panic(&Abort{err})
}

// listBytes is about what setList takes.
func listBytes(items [][]byte) (size int) {
	const itemBytes = 32
	for _, item := range items {
		size += len(item) + itemBytes
	}
	return size
}

// setList makes list a table of only these strings, which share one allocation.
func (m *machine) setList(list *lua.LTable, items [][]byte) *lua.LTable {
	var size int
	for _, item := range items {
		size += len(item)
	}
	var all strings.Builder
	all.Grow(size)
	*list = *m.vm.NewTable(len(items), 0)
	for i, item := range items {
		from := all.Len()
		all.Write(item)
		list.RawSetInt(i+1, lua.LString(all.String()[from:]))
	}
	return list
}

// record makes a table with one field.
func (m *machine) record(name string, value lua.LValue) *lua.LTable {
	table := m.vm.NewTable(0, 1)
	table.RawSetString(name, value)
	return table
}

package luavm

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"runtime"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Options configures a State.
type Options struct {
	// MemoryLimit is about how many bytes one call may hold. Zero means 1 GiB.
	MemoryLimit int64
	// NeedMemory, if set, is told from time to time how many bytes the call holds, or
	// is about to. It may wait, or panic.
	NeedMemory func(bytes int)
}

// State runs one call at a time, and can be reused whatever that call did. Only
// Cancel may be used from another goroutine.
type State struct {
	// RepeatsRandom has each call begin as after math.randomseed(0).
	RepeatsRandom bool

	root    *lua.LState   // Owns the globals, and runs nothing.
	threads []*lua.LState // Idle threads, by the depth of protected calls.
	active  []*lua.LState // Those of the protected calls in progress.
	depth   int           // Protected calls and resumed coroutines in progress.
	entry   *lua.LFunction
	results []lua.LValue
	watch   watchdog

	globals    *lua.LTable // What the read-only _G shows.
	views      map[*lua.LTable]view
	refuse     *lua.LFunction // The __newindex of every read-only table.
	random     rand48
	coroutines coroutines
}

// New returns a State with the standard libraries.
func New(options Options) *State {
	s := &State{
		root:    lua.NewState(lua.Options{SkipOpenLibs: true, CallStackSize: 1, RegistrySize: initialRegisters}),
		threads: make([]*lua.LState, maxNesting),
		views:   map[*lua.LTable]view{},
	}
	s.root.G.MainThread = s.root
	s.watch = watchdog{state: s, meter: meter{limit: int(cmp.Or(options.MemoryLimit, defaultMemoryLimit)), need: options.NeedMemory}}
	s.entry = s.root.NewFunction(enter)
	s.openGlobals()
	s.openLibraries()
	return s
}

func stateOf(L *lua.LState) *State { return L.Context().(*watchdog).state }

// Function makes a host function.
func (s *State) Function(fn lua.LGFunction) *lua.LFunction { return s.root.NewFunction(fn) }

// Load makes a function of a chunk, which may be kept and called many times.
func (s *State) Load(chunk *Chunk) *lua.LFunction { return s.root.NewFunctionFromProto(chunk.proto) }

// NewTable returns an empty table with room for so many items and fields.
func (s *State) NewTable(items, fields int) *lua.LTable { return s.root.CreateTable(items, fields) }

// Call calls a function and returns its first result, or LNil. The error is
// ErrCancelled, ErrMemory or an *Error. A Go panic in a host function passes
// through unchanged, and leaves the State usable.
func (s *State) Call(fn lua.LValue, args ...lua.LValue) (result lua.LValue, err error) {
	s.watch.start()
	s.random = rand48(rand.Uint64()) // No script's seed outlives it.
	if s.RepeatsRandom {
		s.random.seed(0)
	}
	defer func() {
		s.coroutines.closeAll()
		clear(s.results)
		switch thrown := recover().(type) {
		case nil:
		case abort:
			result, err = lua.LNil, thrown.reason
		default:
			panic(thrown)
		}
	}()
	results, failure := s.protect(fn, args)
	if failure != nil {
		return lua.LNil, failure
	}
	if len(results) == 0 {
		return lua.LNil, nil
	}
	return results[0], nil
}

// Protect is pcall for a host function. The results are valid until more Lua runs.
func Protect(L *lua.LState, fn lua.LValue, args ...lua.LValue) ([]lua.LValue, *Error) {
	return stateOf(L).protect(fn, args)
}

// protect calls fn on a thread of its own, because an error in gopher-lua closes
// every upvalue of its thread, even those of functions that go on running.
func (s *State) protect(fn lua.LValue, args []lua.LValue) ([]lua.LValue, *Error) {
	if s.depth >= maxNesting {
		return nil, &Error{Value: lua.LString(nestingMessage)}
	}
	thread := s.threads[s.depth]
	if thread == nil {
		thread = s.newThread(framesAt(s.depth))
	}
	s.threads[s.depth], s.active = nil, append(s.active, thread)
	s.depth++
	defer func() {
		s.depth--
		if s.active = s.active[:len(s.active)-1]; s.depth < keptThreads && cap(registers(thread)) <= keptRegisters {
			s.threads[s.depth] = thread
		}
	}()
	return s.runOn(thread, fn, args)
}

func (s *State) newThread(frames int) *lua.LState {
	s.root.Options = lua.Options{
		CallStackSize:       frames,
		MinimizeStackMemory: true,
		RegistrySize:        initialRegisters,
		RegistryGrowStep:    frames / 4,
		RegistryMaxSize:     spareRegisters + frames*registersPerFrame,
	}
	thread, _ := s.root.NewThread()
	thread.SetContext(&s.watch)
	return thread
}

// runOn calls fn on an idle thread, and leaves it idle.
func (s *State) runOn(thread *lua.LState, fn lua.LValue, args []lua.LValue) ([]lua.LValue, *Error) {
	if len(args) > maxValues {
		return nil, &Error{Value: lua.LString("stack overflow")}
	}
	thread.Push(s.entry)
	thread.Push(fn)
	for _, arg := range args {
		thread.Push(arg)
	}
	if err := thread.PCall(len(args)+1, lua.MultRet, nil); err != nil {
		return nil, unwrap(err)
	}
	clear(s.results)
	s.results = appendArguments(s.results[:0], thread, 1)
	thread.SetTop(0)
	return s.results, nil
}

// foreignPanic carries a Go panic through PCall, which would make a string of it.
type foreignPanic struct {
	error
	value any
}

// carry unwinds as an error does, which closes the thread's upvalues.
func carry(L *lua.LState, thrown any) {
	L.Panic = func(*lua.LState) { throw(foreignPanic{value: thrown}) }
	RaiseValue(L, lua.LNil)
}

// throw unwinds to PCall. An error that has a trace is spared the making of one.
func throw(cause error) {
	panic(&lua.ApiError{Object: lua.LNil, StackTrace: "-", Cause: cause})
}

// unwrap returns the Lua error that PCall caught, or resumes a foreign panic.
func unwrap(err error) *Error {
	var caught *lua.ApiError
	errors.As(err, &caught)
	var failure *Error
	if errors.As(caught.Cause, &failure) {
		return failure
	}
	var foreign foreignPanic
	if errors.As(caught.Cause, &foreign) {
		panic(foreign.value)
	}
	return &Error{Value: caught.Object}
}

// enter is the bottom frame of every thread. It calls its first argument.
func enter(L *lua.LState) int {
	L.Panic = onError
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case *lua.ApiError:
			panic(thrown)
		case runtime.Error:
			if panickedInMachine() {
				RaiseValue(L, lua.LString("internal error in the Lua machine: "+thrown.Error()))
			}
			carry(L, thrown)
		default:
			if thrown == "lua callstack overflow" {
				RaiseValue(L, lua.LString(nearestLua(L).prefix()+"stack overflow"))
			}
			carry(L, thrown)
		}
	}()
	checkCallable(L, L.Get(1))
	L.Call(L.GetTop()-1, lua.MultRet)
	return L.GetTop()
}

// panickedInMachine reports, within a deferred function, whether the panic began
// in gopher-lua. Such a fault fails the script rather than the process.
func panickedInMachine() bool {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return strings.HasPrefix(frame.Function, "github.com/yuin/gopher-lua.")
		}
	}
}

package luavm

import (
	"context"
	"iter"

	lua "github.com/yuin/gopher-lua"
)

const (
	coroutineFrames = 1000
	maxCoroutines   = 10000 // Begun and not finished.
)

// coroutine runs on a goroutine of its own, because gopher-lua's coroutines turn
// Go's panics into strings, and lose values that pass through tail calls.
type coroutine struct {
	handle *lua.LState // What scripts hold. It never runs.
	thread *lua.LState
	body   *lua.LFunction
	status string

	passed  []lua.LValue // The values on their way in or out.
	failure *Error
	next    func() (struct{}, bool)
	stop    func()
	yield   func(struct{}) bool
}

// coroutineKey finds the coroutine in the context of its handle.
type coroutineKey struct{}

type coroutines struct {
	running *coroutine
	begun   map[*coroutine]struct{}
}

// closing is the panic that unwinds a suspended coroutine for good.
type closing struct{}

// closeAll ends the goroutines of the coroutines that a call left suspended.
func (c *coroutines) closeAll() {
	if len(c.begun) == 0 {
		return
	}
	for co := range c.begun {
		co.stop()
	}
}

func (s *State) openCoroutine() {
	s.coroutines.begun = map[*coroutine]struct{}{}
	s.AddLibrary("coroutine", map[string]lua.LGFunction{
		"create":  func(L *lua.LState) int { return Return(L, newCoroutine(L).handle) },
		"status":  func(L *lua.LState) int { return Return(L, lua.LString(checkCoroutine(L).status)) },
		"resume":  s.coroutineResume,
		"running": s.coroutineRunning,
		"wrap":    s.coroutineWrap,
		"yield":   s.coroutineYield,
	})
}

func newCoroutine(L *lua.LState) *coroutine {
	body, ok := L.Get(1).(*lua.LFunction)
	if !ok || body.IsG {
		ArgError(L, 1, "Lua function expected")
	}
	co := &coroutine{handle: &lua.LState{}, body: body, status: "suspended"}
	co.handle.SetContext(context.WithValue(context.Background(), coroutineKey{}, co))
	return co
}

func checkCoroutine(L *lua.LState) *coroutine {
	handle, ok := L.Get(1).(*lua.LState)
	if !ok {
		ArgError(L, 1, "coroutine expected")
	}
	return coroutineOf(handle)
}

func coroutineOf(handle *lua.LState) *coroutine {
	return handle.Context().Value(coroutineKey{}).(*coroutine)
}

func (s *State) begin(co *coroutine) {
	s.watch.credit -= coroutineBytes
	co.thread = s.newThread(coroutineFrames)
	s.coroutines.begun[co] = struct{}{}
	co.next, co.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			co.status, co.thread = "dead", nil
			delete(s.coroutines.begun, co)
			if thrown := recover(); thrown != nil && thrown != (closing{}) {
				panic(thrown)
			}
		}()
		co.yield = yield
		co.passed, co.failure = s.runOn(co.thread, co.body, co.passed)
	})
}

// resume runs a coroutine until it yields or ends.
func (s *State) resume(co *coroutine, args []lua.LValue) ([]lua.LValue, *Error) {
	switch {
	case co.status != "suspended":
		return nil, &Error{Value: lua.LString("cannot resume " + co.status + " coroutine")}
	case s.depth >= maxNesting:
		return nil, &Error{Value: lua.LString(nestingMessage)}
	case co.thread == nil && len(s.coroutines.begun) >= maxCoroutines:
		return nil, &Error{Value: lua.LString("too many unfinished coroutines")}
	case co.thread == nil:
		s.begin(co)
	}
	outer := s.coroutines.running
	if outer != nil {
		outer.status = "normal"
	}
	s.depth++
	defer func() {
		s.depth--
		if s.coroutines.running = outer; outer != nil {
			outer.status = "running"
		}
	}()
	s.coroutines.running, co.status, co.passed = co, "running", args
	co.next()
	return co.passed, co.failure
}

func (s *State) coroutineResume(L *lua.LState) int {
	results, failure := s.resume(checkCoroutine(L), appendArguments(nil, L, 2))
	return returnOutcome(L, results, failure)
}

func (s *State) coroutineWrap(L *lua.LState) int {
	co := newCoroutine(L)
	return Return(L, s.root.NewClosure(func(L *lua.LState) int {
		results, failure := s.resume(co, appendArguments(nil, L, 1))
		if failure != nil {
			if text, ok := ToString(failure.Value); ok {
				Raise(L, "%s", text)
			}
			RaiseValue(L, failure.Value)
		}
		return Return(L, results...)
	}, co.handle)) // A census finds the coroutine there.
}

func (s *State) coroutineYield(L *lua.LState) int {
	co := s.coroutines.running
	if co == nil || co.thread != L {
		RaiseValue(L, lua.LString("attempt to yield across metamethod/C-call boundary"))
		return 0
	}
	co.status, co.passed = "suspended", appendArguments(nil, L, 1)
	if !co.yield(struct{}{}) {
		panic(closing{})
	}
	return Return(L, co.passed...)
}

func (s *State) coroutineRunning(L *lua.LState) int {
	if co := s.coroutines.running; co != nil {
		return Return(L, co.handle)
	}
	return Return(L, lua.LNil)
}

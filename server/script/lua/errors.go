package luavm

import (
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Error is an error that a script raised and did not catch.
type Error struct {
	Value  lua.LValue
	Source string // The name given to Compile, such as "@user_script"; "" if no Lua was running.
	Line   int
}

func (e *Error) Error() string {
	if text, ok := ToString(e.Value); ok {
		return text
	}
	return e.Value.String()
}

// Raise is luaL_error: it raises a message that begins with the caller's position.
func Raise(L *lua.LState, format string, args ...any) {
	RaiseValue(L, lua.LString(caller(L).prefix()+fmt.Sprintf(format, args...)))
}

// RaiseValue is lua_error: it raises a value as it is.
func RaiseValue(L *lua.LState, value lua.LValue) { L.Error(value, 0) }

// onError runs where an error is raised, with the error on top of the stack.
func onError(L *lua.LState) {
	failure := &Error{Value: L.Get(-1)}
	at := nearestLua(L)
	if at.origin != nil {
		failure.Source, failure.Line = at.source, at.line
	}
	if text, ok := failure.Value.(lua.LString); ok {
		machinePrefix := "[G]: "
		if at.origin != nil {
			machinePrefix = machineChunkName + ":" + strconv.Itoa(at.number) + ": "
		}
		if message, ok := strings.CutPrefix(string(text), machinePrefix); ok {
			// The machine's own errors have a position only if Lua was running.
			running, _ := placeAt(L, 0)
			if reworded := reword(L, running, message); reworded != "" {
				at, message = running, reworded
			}
			failure.Value = lua.LString(at.prefix() + message)
		}
	}
	throw(failure)
}

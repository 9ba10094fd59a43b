package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	luavm "cairn/server/script/lua"
	"cairn/types"
)

// Within Lua, an error reply is a table with these fields.
const (
	errorField   = "err"
	relayedField = "ignore_error_stats_update"
)

// errorTable takes an error's text. Its first word is the code, unless it is the only one.
func (m *machine) errorTable(text string) *lua.LTable {
	code, message, found := strings.Cut(beforeZero(text), " ")
	if !found {
		code, message = "ERR", code
	}
	return m.record(errorField, lua.LString(code+" "+strings.Trim(message, "\r\n")))
}

// raise ends a function of the redis library with an error.
func (m *machine) raise(L *lua.LState, text string) { luavm.RaiseValue(L, m.errorTable(text)) }

func isError(table *lua.LTable) bool { return table.RawGetString(errorField).Type() == lua.LTString }

// failureOf words a value that a script raised.
func failureOf(value lua.LValue) *Failure {
	table, isTable := value.(*lua.LTable)
	if !isTable {
		text, ok := luavm.ToString(value)
		if !ok {
			text = value.String()
		}
		return &Failure{Reply: types.Error("ERR " + beforeZero(text))}
	}
	text, ok := luavm.ToString(table.RawGetString(errorField))
	if !ok {
		text = "ERR unknown error"
	}
	return &Failure{types.Error(beforeZero(text)), table.RawGetString(relayedField) == lua.LTrue}
}

// returnedFailure words an error table that a script returned.
func returnedFailure(table *lua.LTable) *Failure {
	failure := failureOf(table)
	failure.Reply = types.Error(strings.TrimRight(string(failure.Reply), "\r\n"))
	return failure
}

// beforeZero cuts a text where Redis, which holds it as a C string, does.
func beforeZero(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return text
}

// protectedCall is Redis's pcall, which hands out an error reply as its text.
func protectedCall(L *lua.LState) int {
	var room [8]lua.LValue
	fn, args := L.Get(1), room[:0]
	if L.GetTop() == 0 {
		fn = lua.LTrue
	}
	for n := 2; n <= L.GetTop(); n++ {
		args = append(args, L.Get(n))
	}
	results, raised := luavm.Protect(L, fn, args...)
	if raised == nil {
		return luavm.Return(L, lua.LTrue) + luavm.Return(L, results...)
	}
	if table, ok := raised.Value.(*lua.LTable); ok {
		if text := table.RawGetString(errorField); lua.LVCanConvToString(text) {
			return luavm.Return(L, lua.LFalse, text)
		}
	}
	return luavm.Return(L, lua.LFalse, raised.Value)
}

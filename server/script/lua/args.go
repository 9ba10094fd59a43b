package luavm

import (
	"cmp"
	"math"

	lua "github.com/yuin/gopher-lua"
)

// ArgError is luaL_argerror: "bad argument #n to 'f' (message)".
func ArgError(L *lua.LState, n int, message string) {
	callee := caller(L).operand(0)
	if callee.kind == "method" {
		if n--; n == 0 {
			Raise(L, "calling '%s' on bad self (%s)", callee.name, message)
		}
	}
	Raise(L, "bad argument #%d to '%s' (%s)", n, cmp.Or(callee.name, "?"), message)
}

// TypeError is luaL_typerror: an ArgError with "T expected, got U".
func TypeError(L *lua.LState, n int, expected string) {
	got := "no value"
	if n <= L.GetTop() {
		got = L.Get(n).Type().String()
	}
	ArgError(L, n, expected+" expected, got "+got)
}

// CheckAny returns an argument that has to be there, even if nil.
func CheckAny(L *lua.LState, n int) lua.LValue {
	if n > L.GetTop() {
		ArgError(L, n, "value expected")
	}
	return L.Get(n)
}

// CheckString returns an argument that is a string or a number.
func CheckString(L *lua.LState, n int) string {
	text, ok := ToString(L.Get(n))
	if !ok {
		TypeError(L, n, "string")
	}
	return text
}

// CheckNumber returns an argument that is a number, or a string that holds one.
func CheckNumber(L *lua.LState, n int) float64 {
	number, ok := ToNumber(L.Get(n))
	if !ok {
		TypeError(L, n, "number")
	}
	return number
}

// CheckInteger is luaL_checkinteger: CheckNumber without the fraction.
func CheckInteger(L *lua.LState, n int) int { return int(Truncate(CheckNumber(L, n))) }

// CheckInt is luaL_checkint: CheckInteger wrapped to 32 bits.
func CheckInt(L *lua.LState, n int) int { return int(int32(CheckInteger(L, n))) }

// CheckTable returns an argument that is a table, for reading: see Contents.
func CheckTable(L *lua.LState, n int) *lua.LTable { return Contents(L, checkTable(L, n)) }

func checkTable(L *lua.LState, n int) *lua.LTable {
	table, ok := L.Get(n).(*lua.LTable)
	if !ok {
		TypeError(L, n, "table")
	}
	return table
}

// CheckFunction returns an argument that is a function.
func CheckFunction(L *lua.LState, n int) *lua.LFunction {
	fn, ok := L.Get(n).(*lua.LFunction)
	if !ok {
		TypeError(L, n, "function")
	}
	return fn
}

// Opt returns fallback if an argument is nil or absent, and otherwise checks it,
// as in Opt(L, 2, CheckInt, 1).
func Opt[T any](L *lua.LState, n int, check func(*lua.LState, int) T, fallback T) T {
	if L.Get(n) == lua.LNil {
		return fallback
	}
	return check(L, n)
}

// CheckStack is luaL_checkstack: it raises an error unless extra more values may be pushed.
func CheckStack(L *lua.LState, extra int, message string) {
	if extra > maxValues-L.GetTop() {
		Raise(L, "stack overflow (%s)", message)
	}
}

// Return pushes a host function's results and returns their number.
func Return(L *lua.LState, values ...lua.LValue) int {
	for _, value := range values {
		L.Push(value)
	}
	return len(values)
}

// Truncate converts as C does on x86-64, where what does not fit becomes the least integer.
func Truncate(number float64) int64 {
	if number >= -(1<<63) && number < 1<<63 {
		return int64(number)
	}
	return math.MinInt64
}

// appendArguments appends the stack's values from position first.
func appendArguments(values []lua.LValue, L *lua.LState, first int) []lua.LValue {
	for n, top := first, L.GetTop(); n <= top; n++ {
		values = append(values, L.Get(n))
	}
	return values
}

package luavm

import (
	"math"
	"strconv"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"
)

var processStart = time.Now()

func (s *State) openLibraries() {
	s.setFunctions(s.globals, map[string]lua.LGFunction{
		"assert": baseAssert, "error": baseError, "pcall": basePcall, "xpcall": baseXpcall,
		"getmetatable": baseGetMetatable, "setmetatable": baseSetMetatable,
		"rawequal": baseRawEqual, "rawget": baseRawGet, "rawset": baseRawSet,
		"next": baseNext, "select": baseSelect, "unpack": baseUnpack, "load": baseLoad, "loadstring": baseLoadString,
		"tonumber": baseToNumber, "tostring": baseToString, "type": baseType,
		"collectgarbage": baseCollectGarbage,
		"gcinfo":         func(L *lua.LState) int { return Return(L, lua.LNumber(liveHeap.Load()>>10)) },
		"pairs":          iterateWith(s.Function(baseNext), lua.LNil),
		"ipairs":         iterateWith(s.Function(nextItem), lua.LNumber(0)),
	})
	s.SetGlobal("_VERSION", lua.LString(lua.LuaVersion))
	s.AddLibrary("os", map[string]lua.LGFunction{
		"clock": func(L *lua.LState) int { return Return(L, lua.LNumber(time.Since(processStart).Seconds())) },
	})
	s.openCoroutine()
	s.openMath()
	s.openString()
	s.openTable()
}

func baseAssert(L *lua.LState) int {
	if lua.LVIsFalse(CheckAny(L, 1)) {
		Raise(L, "%s", beforeNUL(Opt(L, 2, CheckString, "assertion failed!")))
	}
	return L.GetTop()
}

func baseError(L *lua.LState) int {
	value, level := L.Get(1), Opt(L, 2, CheckInt, 1)
	if text, ok := ToString(value); ok && level > 0 {
		at, _ := placeAt(L, level)
		value = lua.LString(at.prefix() + text)
	}
	RaiseValue(L, value)
	return 0
}

func basePcall(L *lua.LState) int {
	var buffer [8]lua.LValue
	if L.GetTop() == 0 {
		L.Push(lua.LTrue) // Redis's pcall then calls the value that it meant to return.
	}
	results, failure := Protect(L, L.Get(1), appendArguments(buffer[:0], L, 2)...)
	// In Redis, pcall turns an error reply's table into its text. To any other
	// table it adds the field that it looked at.
	if failure != nil && failure.Value.Type() == lua.LTTable {
		message := L.GetField(failure.Value, "err")
		if !lua.LVCanConvToString(message) {
			return Return(L, lua.LFalse, failure.Value, message)
		}
		failure.Value = message
	}
	return returnOutcome(L, results, failure)
}

func returnOutcome(L *lua.LState, results []lua.LValue, failure *Error) int {
	if failure != nil {
		return Return(L, lua.LFalse, failure.Value)
	}
	return Return(L, lua.LTrue) + Return(L, results...)
}

func baseXpcall(L *lua.LState) int {
	handler := CheckAny(L, 2)
	results, failure := Protect(L, L.Get(1))
	if failure == nil {
		return returnOutcome(L, results, nil)
	}
	// An error in the handler goes to the handler.
	for tries := 0; tries < maxNesting && handler.Type() == lua.LTFunction; tries++ {
		if results, failure = Protect(L, handler, failure.Value); failure == nil {
			return Return(L, lua.LFalse, append(results, lua.LNil)[0])
		}
	}
	return Return(L, lua.LFalse, lua.LString("error in error handling"))
}

// metafield returns a field of a value's metatable, or LNil.
func metafield(L *lua.LState, value lua.LValue, name string) lua.LValue {
	if metatable, ok := Metatable(L, value).(*lua.LTable); ok {
		return metatable.RawGetString(name)
	}
	return lua.LNil
}

func checkCallable(L *lua.LState, fn lua.LValue) {
	if fn.Type() != lua.LTFunction && metafield(L, fn, "__call").Type() != lua.LTFunction {
		RaiseValue(L, lua.LString(variable{}.typeError("call", fn.Type().String())))
	}
}

// callForValue calls a function and returns its first result.
func callForValue(L *lua.LState, fn lua.LValue, args ...lua.LValue) lua.LValue {
	checkCallable(L, fn)
	L.Push(fn)
	L.Call(Return(L, args...), 1)
	result := L.Get(-1)
	L.Pop(1)
	return result
}

// checkWritable returns an argument that is a table which scripts may change.
func checkWritable(L *lua.LState, n int) *lua.LTable {
	table := checkTable(L, n)
	if _, readOnly := viewOf(L, table); readOnly {
		RaiseValue(L, lua.LString(readOnlyMessage))
	}
	return table
}

func baseGetMetatable(L *lua.LState) int {
	value := CheckAny(L, 1)
	if mask := metafield(L, value, "__metatable"); mask != lua.LNil {
		return Return(L, mask)
	}
	return Return(L, Metatable(L, value))
}

func baseSetMetatable(L *lua.LState) int {
	table, metatable := checkTable(L, 1), L.Get(2)
	if L.GetTop() < 2 || metatable != lua.LNil && metatable.Type() != lua.LTTable {
		ArgError(L, 2, "nil or table expected")
	}
	if metafield(L, table, "__metatable") != lua.LNil {
		Raise(L, "cannot change a protected metatable")
	}
	checkWritable(L, 1).Metatable = metatable
	return Return(L, table)
}

func baseRawEqual(L *lua.LState) int { return Return(L, lua.LBool(CheckAny(L, 1) == CheckAny(L, 2))) }

func baseRawGet(L *lua.LState) int { return Return(L, CheckTable(L, 1).RawGet(CheckAny(L, 2))) }

func baseRawSet(L *lua.LState) int {
	table, key, value := checkTable(L, 1), CheckAny(L, 2), CheckAny(L, 3)
	L.RawSet(checkWritable(L, 1), key, value)
	return Return(L, table)
}

func iterateWith(step *lua.LFunction, start lua.LValue) lua.LGFunction {
	return func(L *lua.LState) int { return Return(L, step, checkTable(L, 1), start) }
}

func baseNext(L *lua.LState) int {
	key, value := Next(CheckTable(L, 1), L.Get(2))
	if key == lua.LNil {
		return Return(L, key)
	}
	return Return(L, key, value)
}

func nextItem(L *lua.LState) int {
	index := CheckInt(L, 2) + 1
	value := Item(CheckTable(L, 1), index)
	if value == lua.LNil {
		return 0
	}
	return Return(L, lua.LNumber(index), value)
}

func baseSelect(L *lua.LState) int {
	top := L.GetTop()
	if text, ok := L.Get(1).(lua.LString); ok && strings.HasPrefix(string(text), "#") {
		return Return(L, lua.LNumber(top-1))
	}
	index := min(CheckInt(L, 1), top)
	if index < 0 {
		index += top
	}
	if index < 1 {
		ArgError(L, 1, "index out of range")
	}
	return top - index
}

func baseUnpack(L *lua.LState) int {
	table := CheckTable(L, 1)
	first, last := Opt(L, 2, CheckInt, 1), Opt(L, 3, CheckInt, Length(table))
	count := max(last-first+1, 0)
	if count > maxValues-L.GetTop() {
		Raise(L, "too many results to unpack")
	}
	for i := range count {
		L.Push(Item(table, first+i))
	}
	return count
}

func baseLoadString(L *lua.LState) int {
	source := CheckString(L, 1)
	return returnLoaded(L, source, Opt(L, 2, CheckString, source))
}

func baseLoad(L *lua.LState) int {
	name, reader := Opt(L, 2, CheckString, "=(load)"), CheckFunction(L, 1)
	var source text
	for {
		results, failure := Protect(L, reader)
		if failure != nil {
			return Return(L, lua.LNil, failure.Value)
		}
		if len(results) == 0 || results[0] == lua.LNil || results[0] == lua.LString("") {
			return returnLoaded(L, source.String(), name)
		}
		piece, ok := ToString(results[0])
		if !ok {
			return Return(L, lua.LNil, lua.LString(caller(L).prefix()+"reader function must return a string"))
		}
		Poll(L)
		source.add(L, piece)
	}
}

func returnLoaded(L *lua.LState, source, name string) int {
	new(Tally).Add(L, len(source))
	chunk, err := Compile(source, name)
	if err != nil {
		return Return(L, lua.LNil, lua.LString(err.Error()))
	}
	return Return(L, stateOf(L).Load(chunk))
}

func baseToNumber(L *lua.LState) int {
	base := Opt(L, 2, CheckInt, 10)
	if base == 10 {
		if number, ok := ToNumber(CheckAny(L, 1)); ok {
			return Return(L, lua.LNumber(number))
		}
		return Return(L, lua.LNil)
	}
	digits, negative := cutSign(strings.Trim(beforeNUL(CheckString(L, 1)), whitespace))
	if base < 2 || base > 36 {
		ArgError(L, 2, "base out of range")
	}
	if base == 16 && hasHexPrefix(digits) {
		digits = digits[2:]
	}
	// As with strtoul, too much is the greatest value, and a minus sign wraps around.
	number, err := strconv.ParseUint(digits, base, 64)
	if err != nil && number != math.MaxUint64 {
		return Return(L, lua.LNil)
	}
	if negative && err == nil {
		number = -number
	}
	return Return(L, lua.LNumber(number))
}

func baseToString(L *lua.LState) int {
	value := CheckAny(L, 1)
	if text, ok := ToString(value); ok {
		return Return(L, lua.LString(text))
	}
	if method := metafield(L, value, "__tostring"); method != lua.LNil {
		return Return(L, callForValue(L, method, value))
	}
	return Return(L, lua.LString(value.String()))
}

var typeNames = func() (names [lua.LTChannel]lua.LValue) {
	for kind := range names {
		names[kind] = lua.LString(lua.LValueType(kind).String())
	}
	return names
}()

func baseType(L *lua.LState) int { return Return(L, typeNames[CheckAny(L, 1).Type()]) }

// baseCollectGarbage gives Lua's answers, but a script cannot steer Go's collector.
func baseCollectGarbage(L *lua.LState) int {
	switch option := Opt(L, 1, CheckString, "collect"); option {
	case "count":
		return Return(L, lua.LNumber(liveHeap.Load())/1024)
	case "step":
		return Return(L, lua.LTrue)
	case "setpause", "setstepmul":
		return Return(L, lua.LNumber(200))
	case "collect", "stop", "restart":
	default:
		ArgError(L, 1, "invalid option '"+option+"'")
	}
	return Return(L, lua.LNumber(0))
}

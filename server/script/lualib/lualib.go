// Package lualib is the libraries that Redis adds to Lua: bit, cjson, cmsgpack and struct.
package lualib

import (
	"iter"

	lua "github.com/yuin/gopher-lua"

	luavm "cairn/server/script/lua"
)

// maxDepth bounds nesting whatever a script configures, since it takes Go's stack.
const maxDepth = 4000

// Libraries is the state of the libraries in one interpreter.
type Libraries struct{ json *jsonModule }

// Open adds the libraries to an interpreter's globals.
func Open(vm *luavm.State) *Libraries {
	vm.AddLibrary("bit", bitFunctions)
	vm.AddLibrary("struct", structFunctions)
	openMessagePack(vm)
	return &Libraries{json: openJSON(vm)}
}

// Reset undoes the settings that a script changed.
func (l *Libraries) Reset() { l.json.jsonSettings = defaultJSONSettings }

// fields yields a table's keys and values, in the order of pairs.
func fields(table *lua.LTable) iter.Seq2[lua.LValue, lua.LValue] {
	return func(yield func(key, value lua.LValue) bool) {
		key, value := luavm.Next(table, lua.LNil)
		for key != lua.LNil && yield(key, value) {
			key, value = luavm.Next(table, key)
		}
	}
}

// listShape returns how many keys a table has, and the highest, if all are positive integers.
func listShape(table *lua.LTable) (count, highest int, isList bool) {
	for key := range fields(table) {
		number, ok := key.(lua.LNumber)
		index := int(luavm.Truncate(float64(number)))
		if !ok || index < 1 || lua.LNumber(index) != number {
			return 0, 0, false
		}
		count, highest = count+1, max(highest, index)
	}
	return count, highest, true
}

// What a decoded value takes in a list and in a map, besides its text.
const itemBytes, fieldBytes = 32, 128

// checkProgress lets a kill or a limit end an encoder that has written size bytes.
func checkProgress(L *lua.LState, tally *luavm.Tally, size int) {
	luavm.Poll(L)
	tally.Grow(L, size)
}

func checkArg(L *lua.LState, ok bool, n int, problem string) {
	if !ok {
		luavm.ArgError(L, n, problem)
	}
}

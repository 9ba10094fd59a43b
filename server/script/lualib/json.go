package lualib

import (
	"fmt"
	"maps"
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	luavm "cairn/server/script/lua"
)

// The values of a switch. Only encodeInvalid can be asNull.
const (
	off = iota
	on
	asNull
)

var switchNames = []string{"off", "on", "null"}

// arrayMark, in a table's metatable, has it encoded as an array even when empty.
const arrayMark = "__is_cjson_array"

type jsonSettings struct {
	sparseConvert, sparseRatio, sparseSafe int
	encodeDepth, decodeDepth               int
	encodeInvalid, decodeInvalid           int // Whether inf, nan and the like are numbers.
	precision, keepBuffer, markArrays      int
}

var defaultJSONSettings = jsonSettings{
	sparseRatio: 2, sparseSafe: 10, encodeDepth: 1000, decodeDepth: 1000, decodeInvalid: on, precision: 14, keepBuffer: on,
}

// jsonModule is cjson, or a result of cjson.new.
type jsonModule struct {
	jsonSettings
	vm             *luavm.State
	null           *lua.LUserData
	arrayMetatable *lua.LTable
}

func openJSON(vm *luavm.State) *jsonModule {
	mark := vm.NewTable(0, 1)
	mark.RawSetString(arrayMark, lua.LTrue)
	j := &jsonModule{defaultJSONSettings, vm, newNull(vm), vm.ReadOnly(mark)}
	j.fill(vm.AddLibrary("cjson", nil))
	return j
}

// newNull makes cjson.null, which in Redis is a C null pointer and prints as one.
func newNull(vm *luavm.State) *lua.LUserData {
	metatable := vm.NewTable(0, 2)
	metatable.RawSetString("__tostring", vm.Function(func(L *lua.LState) int { return luavm.Return(L, lua.LString("userdata: (nil)")) }))
	metatable.RawSetString("__metatable", lua.LFalse)
	return &lua.LUserData{Metatable: metatable}
}

func (j *jsonModule) fill(library *lua.LTable) *lua.LTable {
	functions := map[string]lua.LGFunction{
		"encode": j.encode, "decode": j.decode,
		"new": func(L *lua.LState) int {
			other := &jsonModule{defaultJSONSettings, j.vm, j.null, j.arrayMetatable}
			return luavm.Return(L, other.fill(L.NewTable()))
		},
		"encode_sparse_array": configure(
			switchOption(&j.sparseConvert, on), integerOption(&j.sparseRatio, 0, math.MaxInt32), integerOption(&j.sparseSafe, 0, math.MaxInt32)),
		"encode_max_depth":           configure(integerOption(&j.encodeDepth, 1, math.MaxInt32)),
		"decode_max_depth":           configure(integerOption(&j.decodeDepth, 1, math.MaxInt32)),
		"encode_number_precision":    configure(integerOption(&j.precision, 1, defaultJSONSettings.precision)),
		"encode_keep_buffer":         configure(switchOption(&j.keepBuffer, on)),
		"encode_invalid_numbers":     configure(switchOption(&j.encodeInvalid, asNull)),
		"decode_invalid_numbers":     configure(switchOption(&j.decodeInvalid, on)),
		"decode_array_with_array_mt": configure(switchOption(&j.markArrays, on)),
	}
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		library.RawSetString(name, j.vm.Function(functions[name]))
	}
	library.RawSetString("null", j.null)
	library.RawSetString("_NAME", lua.LString("cjson"))
	library.RawSetString("_VERSION", lua.LString("2.1.0"))
	return library
}

// option takes a setting from argument n, unless that is nil, and returns its value.
type option func(L *lua.LState, n int) lua.LValue

func configure(options ...option) lua.LGFunction {
	return func(L *lua.LState) int {
		checkArg(L, L.GetTop() <= len(options), len(options)+1, "found too many arguments")
		L.SetTop(len(options))
		for i, option := range options {
			L.Push(option(L, i+1))
		}
		return len(options)
	}
}

func integerOption(setting *int, low, high int) option {
	return func(L *lua.LState, n int) lua.LValue {
		value := luavm.Opt(L, n, luavm.CheckInt, *setting)
		if value < low || value > high {
			luavm.ArgError(L, 1, fmt.Sprintf("expected integer between %d and %d", low, high))
		}
		*setting = value
		return lua.LNumber(value)
	}
}

func switchOption(setting *int, last int) option {
	return func(L *lua.LState, n int) lua.LValue {
		switch L.Get(n) {
		case lua.LNil:
		case lua.LFalse:
			*setting = off
		case lua.LTrue:
			*setting = on
		default:
			name := luavm.CheckString(L, n)
			value := slices.Index(switchNames[:last+1], name)
			checkArg(L, value >= 0, n, "invalid option '"+name+"'")
			*setting = value
		}
		if *setting == asNull {
			return lua.LString(switchNames[asNull])
		}
		return lua.LBool(*setting == on)
	}
}

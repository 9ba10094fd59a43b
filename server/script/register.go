package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	luavm "cairn/server/script/lua"
)

// newLoadGlobals makes all that a library's code can reach while it loads.
func (m *machine) newLoadGlobals() *lua.LTable {
	redis := m.record("register_function", m.vm.Function(m.registerFunction))
	redis.RawSetString("log", m.vm.Function(m.log))
	m.addConstants(redis)
	redis.Metatable = m.record("__index", m.vm.Function(func(L *lua.LState) int {
		luavm.Raise(L, "Script attempted to access nonexistent global variable '%s'", luavm.CheckString(L, 2))
		return 0
	}))
	return m.record("redis", m.vm.ReadOnly(redis))
}

func (m *machine) registerFunction(L *lua.LState) int {
	own := &m.functions
	r := registration{Function: &Function{library: own.loading}}
	switch {
	case own.loading == nil:
		m.raise(L, "ERR redis.register_function can only be called on FUNCTION LOAD command")
	case L.GetTop() == 1:
		m.readNamedArgs(L, &r)
	case L.GetTop() == 2:
		r.Name = m.textArg(L, L.Get(1), "first argument to redis.register_function must be a string")
		r.callback = m.functionArg(L, L.Get(2), "second argument to redis.register_function must be a function")
	default:
		m.raise(L, "ERR wrong number of arguments to redis.register_function")
	}
	if !validName(r.Name) {
		m.raise(L, string(errBadName))
	}
	if _, taken := own.registered[r.Name]; taken {
		m.raise(L, "ERR Function already exists in the library")
	}
	own.registered[r.Name] = r
	return 0
}

func (m *machine) readNamedArgs(L *lua.LState, r *registration) {
	args, ok := L.Get(1).(*lua.LTable)
	if !ok {
		m.raise(L, "ERR calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).")
	}
	var named bool
	for key, value := luavm.Next(args, lua.LNil); key != lua.LNil; key, value = luavm.Next(args, key) {
		switch strings.ToLower(m.textArg(L, key, "named argument key given to redis.register_function is not a string")) {
		case "function_name":
			r.Name, named = m.textArg(L, value, "function_name argument given to redis.register_function must be a string"), true
		case "description":
			r.Description = new(m.textArg(L, value, "description argument given to redis.register_function must be a string"))
		case "callback":
			r.callback = m.functionArg(L, value, "callback argument given to redis.register_function must be a function")
		case "flags":
			r.Flags = m.flagsArg(L, value)
		default:
			m.raise(L, "ERR unknown argument given to redis.register_function")
		}
	}
	if !named {
		m.raise(L, "ERR redis.register_function must get a function name argument")
	}
	if r.callback == nil {
		m.raise(L, "ERR redis.register_function must get a callback argument")
	}
}

func (m *machine) textArg(L *lua.LState, value lua.LValue, problem string) string {
	text, ok := luavm.ToString(value)
	if !ok {
		m.raise(L, "ERR "+problem)
	}
	return text
}

func (m *machine) functionArg(L *lua.LState, value lua.LValue, problem string) *lua.LFunction {
	fn, ok := value.(*lua.LFunction)
	if !ok {
		m.raise(L, "ERR "+problem)
	}
	return fn
}

func (m *machine) flagsArg(L *lua.LState, value lua.LValue) (flags Flags) {
	names, ok := value.(*lua.LTable)
	if !ok {
		m.raise(L, "ERR flags argument to redis.register_function must be a table representing function flags")
	}
	for i := 1; names.RawGetInt(i) != lua.LNil; i++ {
		name, _ := luavm.ToString(names.RawGetInt(i))
		flag := flagNamed(strings.ToLower(name))
		if flag == 0 {
			m.raise(L, "ERR unknown flag given")
		}
		flags |= flag
	}
	return flags
}

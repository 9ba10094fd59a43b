package luavm

import (
	"maps"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

const readOnlyMessage = "Attempt to modify a readonly table"

// view is what a read-only table shows. The table itself stays empty, so that
// every store reaches its __newindex.
type view struct {
	contents  *lua.LTable
	metatable lua.LValue // As scripts see it.
}

// ReadOnly returns a table through which scripts can read contents but not change
// it. The host still can. Tables within it need a ReadOnly of their own. The
// result lives as long as the State.
func (s *State) ReadOnly(contents *lua.LTable) *lua.LTable {
	table := s.NewTable(0, 0)
	s.show(table, view{contents, lua.LNil})
	return table
}

func (s *State) show(table *lua.LTable, shown view) {
	guard := s.NewTable(0, 2)
	guard.RawSetString("__index", shown.contents)
	guard.RawSetString("__newindex", s.refuse)
	table.Metatable = guard
	s.views[table] = shown
}

// AddLibrary sets a global to a read-only table of functions. It returns the
// contents, to which the host may add constants.
func (s *State) AddLibrary(name string, functions map[string]lua.LGFunction) *lua.LTable {
	library := s.NewTable(0, len(functions))
	s.setFunctions(library, functions)
	s.SetGlobal(name, s.ReadOnly(library))
	return library
}

// setFunctions adds in the order of names, so that pairs is the same in every State.
func (s *State) setFunctions(table *lua.LTable, functions map[string]lua.LGFunction) {
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		table.RawSetString(name, s.Function(functions[name]))
	}
}

// SetGlobal sets a global, or with LNil removes it.
func (s *State) SetGlobal(name string, value lua.LValue) { s.globals.RawSetString(name, value) }

// Global returns a global, or LNil.
func (s *State) Global(name string) lua.LValue { return s.globals.RawGetString(name) }

// SwapGlobals makes the fields of a table the only globals, also for functions that
// already exist. It returns the former globals, to be swapped back.
func (s *State) SwapGlobals(globals *lua.LTable) *lua.LTable {
	former := s.globals
	s.globals, globals.Metatable = globals, former.Metatable
	s.show(s.root.Env, view{globals, s.views[s.root.Env].metatable})
	return former
}

func (s *State) openGlobals() {
	s.refuse = s.Function(func(L *lua.LState) int {
		Raise(L, readOnlyMessage)
		return 0
	})
	strict := s.NewTable(0, 1)
	strict.RawSetString("__index", s.Function(func(L *lua.LState) int {
		name, ok := ToString(L.Get(2))
		if !ok {
			Raise(L, "Second argument to luaProtectedTableError must be a string or number")
		}
		Raise(L, "Script attempted to access nonexistent global variable '%s'", beforeNUL(name))
		return 0
	}))
	s.globals = s.NewTable(0, 64)
	s.globals.Metatable = strict
	s.show(s.root.Env, view{s.globals, s.ReadOnly(strict)})
	s.SetGlobal("_G", s.root.Env)
}

func viewOf(L *lua.LState, table *lua.LTable) (view, bool) {
	if table.Metatable == lua.LNil {
		return view{}, false
	}
	shown, ok := stateOf(L).views[table]
	return shown, ok
}

// Contents returns the table in which raw reads find a table's fields: itself,
// unless it is read-only. The result must not be handed to a script.
func Contents(L *lua.LState, table *lua.LTable) *lua.LTable {
	if shown, ok := viewOf(L, table); ok {
		return shown.contents
	}
	return table
}

// Metatable returns a value's metatable as scripts know it, or LNil. It ignores __metatable.
func Metatable(L *lua.LState, value lua.LValue) lua.LValue {
	switch value := value.(type) {
	case *lua.LTable:
		if shown, ok := viewOf(L, value); ok {
			return shown.metatable
		}
		return value.Metatable
	case *lua.LUserData:
		return value.Metatable
	}
	return L.GetMetatable(value)
}

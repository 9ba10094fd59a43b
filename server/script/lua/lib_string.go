package luavm

import lua "github.com/yuin/gopher-lua"

func (s *State) openString() { s.openStock("string") }
func (s *State) openTable()  { s.openStock("table") }

func (s *State) openStock(name string) {
	library := lua.NewState().GetGlobal(name).(*lua.LTable)
	s.SetGlobal(name, s.ReadOnly(library))
	if name == "string" {
		library.RawSetString("__metatable", lua.LFalse)
		s.root.SetMetatable(lua.LString(""), library)
	}
}

package luavm

import lua "github.com/yuin/gopher-lua"

// Next is lua_next: the field after key, or LNil at the end. Unlike
// LTable.ForEach, it visits fields in the same order each time.
func Next(table *lua.LTable, key lua.LValue) (nextKey, value lua.LValue) {
	// LTable.Next skips a field if the array has shrunk to end before key.
	if index, ok := key.(lua.LNumber); ok && index >= 1 && index < lua.LNumber(lua.MaxArrayIndex) &&
		index == lua.LNumber(int(index)) && table.RawGetInt(int(index)) == lua.LNil {
		if last := table.Len(); last == 0 {
			key = lua.LNil
		} else {
			key = min(index, lua.LNumber(last))
		}
	}
	return table.Next(key)
}

// Item is a raw table[index]. LTable.RawGetInt looks only in the array part.
func Item(table *lua.LTable, index int) lua.LValue {
	if index > 0 && index < lua.MaxArrayIndex {
		return table.RawGetInt(index)
	}
	return table.RawGetH(lua.LNumber(index))
}

// Length is #table. LTable.Len is the greatest index in the array part, which
// for gopher-lua holds all small indexes, however far apart, and no large ones.
func Length(table *lua.LTable) int {
	const short = 8 // As a list of arguments is, which may have holes.
	last := table.Len()
	// Len walks back over trailing nils. Dropping one keeps t[#t] = nil from being quadratic.
	table.Remove(last + 1)
	switch {
	case last == lua.MaxArrayIndex-1:
		return border(table, last)
	case last > short && Item(table, last-1) == lua.LNil && Item(table, last/2) == lua.LNil:
		return border(table, 0) // Lua would have such an index in the hash part.
	}
	return last
}

// border finds an index that has an item and no successor, from one that is zero or has an item.
func border(table *lua.LTable, present int) int {
	absent := present + 1
	for absent < 1<<53 && Item(table, absent) != lua.LNil {
		present, absent = absent, absent*2
	}
	for absent-present > 1 {
		if middle := (present + absent) / 2; Item(table, middle) == lua.LNil {
			absent = middle
		} else {
			present = middle
		}
	}
	return present
}

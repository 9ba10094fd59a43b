package luavm

import lua "github.com/yuin/gopher-lua"

func (s *State) openTable() {
	s.AddLibrary("table", map[string]lua.LGFunction{
		"concat": tableConcat, "insert": tableInsert, "remove": tableRemove, "sort": tableSort,
		"foreach": tableForEach, "foreachi": tableForEachItem, "maxn": tableMaxN,
		"getn": func(L *lua.LState) int { return Return(L, lua.LNumber(Length(CheckTable(L, 1)))) },
		"setn": func(L *lua.LState) int {
			checkTable(L, 1)
			Raise(L, "'setn' is obsolete")
			return 0
		},
	})
}

func tableConcat(L *lua.LState) int {
	separator, table := Opt(L, 2, CheckString, ""), CheckTable(L, 1)
	first, last := Opt(L, 3, CheckInt, 1), Opt(L, 4, CheckInt, Length(table))
	var result text
	for i := first; i <= last; i++ {
		if value := Item(table, i); !result.addValue(L, value) {
			Raise(L, "invalid value (%s) at index %d in table for 'concat'", value.Type(), i)
		}
		if i < last {
			result.add(L, separator)
		}
	}
	return Return(L, result.value())
}

func tableInsert(L *lua.LState) int {
	end := Length(CheckTable(L, 1)) + 1
	position := end
	switch L.GetTop() {
	case 2:
	case 3:
		position = CheckInt(L, 2)
	default:
		Raise(L, "wrong number of arguments to 'insert'")
	}
	table := checkWritable(L, 1)
	for i := end; i > position; i-- {
		Poll(L)
		table.RawSetInt(i, Item(table, i-1))
	}
	table.RawSetInt(position, L.Get(-1))
	return 0
}

func tableRemove(L *lua.LState) int {
	table := CheckTable(L, 1)
	length := Length(table)
	position := Opt(L, 2, CheckInt, length)
	if position < 1 || position > length {
		return 0
	}
	if checkWritable(L, 1); length == table.Len() {
		return Return(L, table.Remove(position))
	}
	removed := Item(table, position)
	for i := position; i < length; i++ {
		Poll(L)
		table.RawSetInt(i, Item(table, i+1))
	}
	table.RawSetInt(length, lua.LNil)
	return Return(L, removed)
}

func tableMaxN(L *lua.LState) int {
	var greatest lua.LNumber
	CheckTable(L, 1).ForEach(func(key, _ lua.LValue) {
		if number, ok := key.(lua.LNumber); ok {
			greatest = max(greatest, number)
		}
	})
	return Return(L, greatest)
}

func tableForEach(L *lua.LState) int {
	table, visit := CheckTable(L, 1), CheckFunction(L, 2)
	for key, value := Next(table, lua.LNil); key != lua.LNil; key, value = Next(table, key) {
		if result := callForValue(L, visit, key, value); result != lua.LNil {
			return Return(L, result)
		}
	}
	return 0
}

func tableForEachItem(L *lua.LState) int {
	table, visit := CheckTable(L, 1), CheckFunction(L, 2)
	for i := range Length(table) {
		if result := callForValue(L, visit, lua.LNumber(i+1), Item(table, i+1)); result != lua.LNil {
			return Return(L, result)
		}
	}
	return 0
}

func tableSort(L *lua.LState) int {
	length, order := Length(CheckTable(L, 1)), Opt(L, 2, CheckFunction, nil)
	if length > 1 {
		sorter{L, checkWritable(L, 1), order}.sort(1, length)
	}
	return 0
}

// sorter is a quicksort that picks Lua's pivots, so that equal items end in Lua's order.
type sorter struct {
	L     *lua.LState
	table *lua.LTable
	order *lua.LFunction
}

func (s sorter) at(i int) lua.LValue { return Item(s.table, i) }

func (s sorter) less(a, b lua.LValue) bool {
	Poll(s.L)
	if s.order == nil {
		return s.L.LessThan(a, b)
	}
	return lua.LVAsBool(callForValue(s.L, s.order, a, b))
}

func (s sorter) swap(i, j int) {
	a, b := s.at(i), s.at(j)
	s.table.RawSetInt(i, b)
	s.table.RawSetInt(j, a)
}

// arrange orders two items, and reports whether they had to move.
func (s sorter) arrange(i, j int) bool {
	reversed := s.less(s.at(j), s.at(i))
	if reversed {
		s.swap(i, j)
	}
	return reversed
}

func (s sorter) sort(low, high int) {
	for low < high {
		if s.arrange(low, high); high-low == 1 {
			return
		}
		middle := (low + high) / 2
		if !s.arrange(low, middle) {
			s.arrange(middle, high)
		}
		if high-low == 2 {
			return
		}
		// Recursing into the smaller part bounds the depth.
		if split := s.partition(low, middle, high); split-low < high-split {
			s.sort(low, split-1)
			low = split + 1
		} else {
			s.sort(split+1, high)
			high = split - 1
		}
	}
}

// partition moves the middle item to its final place, which it returns.
func (s sorter) partition(low, middle, high int) int {
	pivot := s.at(middle)
	s.swap(middle, high-1)
	for i, j := low, high-1; ; s.swap(i, j) {
		for i++; s.less(s.at(i), pivot); i++ {
			s.require(i <= high)
		}
		for j--; s.less(pivot, s.at(j)); j-- {
			s.require(j >= low)
		}
		if j < i {
			s.swap(high-1, i)
			return i
		}
	}
}

func (s sorter) require(inRange bool) {
	if !inRange {
		Raise(s.L, "invalid order function for sorting")
	}
}

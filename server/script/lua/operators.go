package luavm

import (
	"math"

	lua "github.com/yuin/gopher-lua"
)

const arithmeticVerb = "perform arithmetic on"

type arithmetic struct {
	event string
	apply func(x, y float64) float64
}

var arithmetics = map[string]arithmetic{
	"+": {"__add", func(x, y float64) float64 { return x + y }},
	"-": {"__sub", func(x, y float64) float64 { return x - y }},
	"*": {"__mul", func(x, y float64) float64 { return x * y }},
	"/": {"__div", func(x, y float64) float64 { return x / y }},
	// The conversion rounds the product, where Go could fuse it with the subtraction.
	"%": {"__mod", func(x, y float64) float64 { return x - float64(math.Floor(x/y)*y) }},
	"^": {"__pow", power},
}

// operatorFunction returns what compiled code calls in place of an instruction.
func operatorFunction(operator string) lua.LGFunction {
	switch operator {
	case "..":
		return concatenate
	case "#":
		return lengthOf
	case "for":
		return coerceBound
	case "{}":
		return appendItems
	}
	return arithmetics[operator].call
}

// call applies the operator to any two values.
func (a arithmetic) call(L *lua.LState) int {
	x, leftOK := ToNumber(L.Get(1))
	y, rightOK := ToNumber(L.Get(2))
	if leftOK && rightOK {
		return Return(L, lua.LNumber(a.apply(x, y)))
	}
	culprit := 1
	if leftOK {
		culprit = 2
	}
	return Return(L, callMetamethod(L, a.event, arithmeticVerb, 1, culprit))
}

// callMetamethod applies an event to the arguments left and left+1, or else blames one of them.
func callMetamethod(L *lua.LState, event, verb string, left, culprit int) lua.LValue {
	method := metafield(L, L.Get(left), event)
	if method == lua.LNil {
		method = metafield(L, L.Get(left+1), event)
	}
	if method == lua.LNil {
		blame(L, verb, culprit)
	}
	return callForValue(L, method, L.Get(left), L.Get(left+1))
}

func blame(L *lua.LState, verb string, n int) {
	Raise(L, "%s", caller(L).operand(n-1).typeError(verb, L.Get(n).Type().String()))
}

func negateString(L *lua.LState) int {
	number, ok := ToNumber(L.Get(1))
	if !ok {
		blame(L, arithmeticVerb, 1)
	}
	return Return(L, lua.LNumber(-number))
}

// lengthOf is #, for which Lua 5.1 asks no table's metatable.
func lengthOf(L *lua.LState) int {
	switch value := L.Get(1).(type) {
	case lua.LString:
		return Return(L, lua.LNumber(len(value)))
	case *lua.LTable:
		return Return(L, lua.LNumber(Length(Contents(L, value))))
	}
	method := metafield(L, L.Get(1), "__len")
	if method == lua.LNil {
		blame(L, "get length of", 1)
	}
	return Return(L, callForValue(L, method, L.Get(1)))
}

// concatenate joins its arguments from the right.
func concatenate(L *lua.LState) int {
	for top := L.GetTop(); top > 1; top = L.GetTop() {
		first := top + 1
		for first > 1 && lua.LVCanConvToString(L.Get(first-1)) {
			first--
		}
		if first < top {
			L.Replace(first, join(L, first, top))
			L.SetTop(first)
			continue
		}
		culprit := top - 1
		if lua.LVCanConvToString(L.Get(culprit)) {
			culprit = top
		}
		L.Replace(top-1, callMetamethod(L, "__concat", "concatenate", top-1, culprit))
		L.Pop(1)
	}
	return 1
}

// join concatenates a range of arguments that are strings and numbers.
func join(L *lua.LState, first, last int) lua.LValue {
	const numberSize = 21
	size := 0
	for n := first; n <= last; n++ {
		if piece, ok := L.Get(n).(lua.LString); ok {
			size += len(piece)
		} else {
			size += numberSize
		}
	}
	var result text
	result.tally.Grow(L, size)
	result.Grow(size)
	for n := first; n <= last; n++ {
		result.addValue(L, L.Get(n))
	}
	return result.value()
}

// coerceBound makes a number of a for loop's bound. The loop rejects what is left.
func coerceBound(L *lua.LState) int {
	if bound, ok := L.Get(1).(lua.LString); ok {
		if number, ok := ParseNumber(string(bound)); ok {
			return Return(L, lua.LNumber(number))
		}
	}
	return 1
}

// appendItems takes a table, how many items it has, and the rest of them.
func appendItems(L *lua.LState) int {
	table, count := checkTable(L, 1), CheckInt(L, 2)
	for n := 3; n <= L.GetTop(); n++ {
		table.RawSetInt(count+n-2, L.Get(n))
	}
	return Return(L, table)
}

package luavm

import (
	"strconv"

	lua "github.com/yuin/gopher-lua"
)

// variable is where an operand came from, for messages. It is zero if from nowhere.
type variable struct{ kind, name string }

// site is an operation in the source.
//
// The machine tells only the line of the instruction that it runs. So what it is
// given for lines are numbers of sites, counted from firstSite.
type site struct {
	line     int
	operands []variable
	register int // Of the first operand, where gopher-lua's message omits its type.
}

const firstSite = 1 << 30

// origin is what a chunk knows of its source. It is the last constant of each
// of its functions.
type origin struct {
	source string // The chunk's name as given.
	short  string // The name in messages.
	sites  []site
}

// place is what one frame of the call stack is doing. It is zero for a host function.
type place struct {
	*origin
	site
	number int // What the machine takes for the line.
}

// placeAt describes a frame. Level 0 is the running function.
func placeAt(L *lua.LState, level int) (at place, exists bool) {
	frame, exists := L.GetStack(level)
	if !exists {
		return at, false
	}
	fn, _ := L.GetInfo("fl", frame, lua.LNil)
	proto := fn.(*lua.LFunction).Proto
	if proto == nil {
		return at, true
	}
	at.origin = proto.Constants[len(proto.Constants)-1].(*lua.LUserData).Value.(*origin)
	at.number, at.line = frame.CurrentLine, frame.CurrentLine
	if at.number >= firstSite {
		at.site = at.sites[at.number-firstSite]
	}
	return at, true
}

// caller is the place that called the running host function.
func caller(L *lua.LState) place {
	at, _ := placeAt(L, 1)
	return at
}

// nearestLua is the innermost frame that is not a host function's.
func nearestLua(L *lua.LState) place {
	for level := 0; ; level++ {
		if at, exists := placeAt(L, level); !exists || at.origin != nil {
			return at
		}
	}
}

// prefix is what a message raised here begins with.
func (p place) prefix() string {
	if p.origin == nil {
		return ""
	}
	return p.short + ":" + strconv.Itoa(p.line) + ": "
}

func (s site) operand(i int) variable {
	if i < len(s.operands) {
		return s.operands[i]
	}
	return variable{}
}

// typeError words an operation on a value of the wrong type.
func (v variable) typeError(operation, typeName string) string {
	if v.kind == "" {
		return "attempt to " + operation + " a " + typeName + " value"
	}
	return "attempt to " + operation + " " + v.kind + " '" + v.name + "' (a " + typeName + " value)"
}

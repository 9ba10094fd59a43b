package luavm

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func (s *State) openString() {
	library := s.AddLibrary("string", map[string]lua.LGFunction{
		"byte": stringByte, "char": stringChar, "format": stringFormat, "rep": stringRep, "sub": stringSub,
		"find": stringFind, "match": stringMatch, "gmatch": stringGmatch, "gsub": stringGsub,
		"len":     func(L *lua.LState) int { return Return(L, lua.LNumber(len(CheckString(L, 1)))) },
		"lower":   transform(swapCase(isUpper)),
		"upper":   transform(swapCase(isLower)),
		"reverse": transform(slices.Reverse[[]byte]),
		"dump": func(L *lua.LState) int {
			CheckFunction(L, 1)
			Raise(L, "unable to dump given function")
			return 0
		},
	})
	library.RawSetString("gfind", library.RawGetString("gmatch"))

	// Scripts see a metatable without the methods that give strings Lua's arithmetic.
	shown, hidden := s.NewTable(0, 1), s.NewTable(0, 9)
	shown.RawSetString("__index", s.Global("string"))
	hidden.RawSetString("__metatable", s.ReadOnly(shown))
	hidden.RawSetString("__index", library)
	hidden.RawSetString("__unm", s.Function(negateString))
	for _, operator := range arithmetics {
		hidden.RawSetString(operator.event, s.Function(operator.call))
	}
	s.root.SetMetatable(lua.LString(""), hidden)
}

func transform(change func([]byte)) lua.LGFunction {
	return func(L *lua.LState) int {
		subject := CheckString(L, 1)
		allocateString(L, len(subject))
		bytes := []byte(subject)
		change(bytes)
		return Return(L, lua.LString(bytes))
	}
}

func swapCase(applies func(byte) bool) func([]byte) {
	return func(bytes []byte) {
		for i, c := range bytes {
			if applies(c) {
				bytes[i] ^= 0x20
			}
		}
	}
}

// fromStart makes a position that counts from the end count from the start.
func fromStart(position int, subject string) int {
	if position < 0 {
		return max(position+len(subject)+1, 0)
	}
	return position
}

// between is subject from one position to another, inclusive.
func between(subject string, first, last int) string {
	first, last = max(fromStart(first, subject), 1), min(fromStart(last, subject), len(subject))
	if first > last {
		return ""
	}
	return subject[first-1 : last]
}

// Substring makes a value of part of subject, without keeping a far longer string alive.
func Substring(L *lua.LState, subject, part string) lua.LString {
	if len(subject) > 1024 && len(part) < len(subject)/2 {
		allocateString(L, len(part))
		part = strings.Clone(part)
	}
	return lua.LString(part)
}

func stringSub(L *lua.LState) int {
	subject := CheckString(L, 1)
	return Return(L, Substring(L, subject, between(subject, CheckInteger(L, 2), Opt(L, 3, CheckInteger, -1))))
}

func stringByte(L *lua.LState) int {
	subject, first := CheckString(L, 1), Opt(L, 2, CheckInteger, 1)
	part := between(subject, first, Opt(L, 3, CheckInteger, first))
	CheckStack(L, len(part), "string slice too long")
	for i := range len(part) {
		L.Push(lua.LNumber(part[i]))
	}
	return len(part)
}

func stringChar(L *lua.LState) int {
	bytes := make([]byte, L.GetTop())
	for i := range bytes {
		code := CheckInt(L, i+1)
		if code < 0 || code > 255 {
			ArgError(L, i+1, "invalid value")
		}
		bytes[i] = byte(code)
	}
	return Return(L, lua.LString(bytes))
}

func stringRep(L *lua.LState) int {
	piece, count := CheckString(L, 1), max(CheckInt(L, 2), 0)
	allocateString(L, len(piece)*count)
	return Return(L, lua.LString(strings.Repeat(piece, count)))
}

func stringFind(L *lua.LState) int {
	m, start := newMatcher(L), searchStart(L)
	if lua.LVAsBool(L.Get(4)) || !strings.ContainsAny(m.pattern, "^$*+?.([%-") {
		needle := CheckString(L, 2)
		if i := strings.Index(m.subject[start:], needle); i >= 0 {
			return Return(L, lua.LNumber(start+i+1), lua.LNumber(start+i+len(needle)))
		}
	} else if m.search(start, m.cutAnchor()) {
		return Return(L, lua.LNumber(m.start+1), lua.LNumber(m.end)) + m.pushCaptures(0)
	}
	return Return(L, lua.LNil)
}

func searchStart(L *lua.LState) int {
	subject := CheckString(L, 1)
	return min(max(fromStart(Opt(L, 3, CheckInteger, 1), subject)-1, 0), len(subject))
}

func stringMatch(L *lua.LState) int {
	if m := newMatcher(L); m.search(searchStart(L), m.cutAnchor()) {
		return m.pushCaptures(1)
	}
	return Return(L, lua.LNil)
}

func stringGmatch(L *lua.LState) int {
	m, position := newMatcher(L), 0
	return Return(L, L.NewClosure(func(L *lua.LState) int {
		if m.L = L; !m.search(position, false) {
			return 0
		}
		position = max(m.end, m.start+1)
		return m.pushCaptures(1)
	}, L.Get(1))) // A census finds the subject there.
}

func stringGsub(L *lua.LState) int {
	m := newMatcher(L)
	limit, replacement := Opt(L, 4, CheckInt, len(m.subject)+1), L.Get(3)
	if template, ok := ToString(replacement); ok {
		replacement = lua.LString(template)
	} else if kind := replacement.Type(); kind != lua.LTFunction && kind != lua.LTTable {
		ArgError(L, 3, "string/function/table expected")
	}
	anchored := m.cutAnchor()
	if anchored {
		limit = min(limit, 1)
	}
	var result text
	count, copied := 0, 0
	for position := 0; count < limit && m.search(position, anchored); count++ {
		result.add(L, m.subject[copied:m.start])
		m.replace(&result, replacement)
		copied, position = m.end, max(m.end, m.start+1)
	}
	result.add(L, m.subject[copied:])
	return Return(L, result.value(), lua.LNumber(count))
}

// replace adds what gsub puts in place of the match.
func (m *matcher) replace(result *text, replacement lua.LValue) {
	L := m.L
	if template, ok := replacement.(lua.LString); ok {
		m.expand(result, string(template))
		return
	}
	if value := m.lookUp(replacement, &result.tally); lua.LVIsFalse(value) {
		result.add(L, m.subject[m.start:m.end])
	} else if !result.addValue(L, value) {
		Raise(L, "invalid replacement value (a %s)", value.Type())
	}
}

// lookUp asks a table or a function what to put in place of the match.
func (m *matcher) lookUp(replacement lua.LValue, result *Tally) (value lua.LValue) {
	L := m.L
	defer result.hold(L)()
	switch replacement := replacement.(type) {
	case *lua.LTable:
		value = L.GetTable(replacement, m.capture(0))
	default:
		L.Push(replacement)
		L.Call(m.pushCaptures(1), 1)
		value = L.Get(-1)
		L.Pop(1)
	}
	return value
}

func (m *matcher) expand(result *text, template string) {
	for {
		literal, rest, found := strings.Cut(template, "%")
		result.add(m.L, literal)
		switch {
		case !found:
			return
		case rest == "":
			result.add(m.L, "\x00") // Lua takes the terminator for the escaped byte.
			return
		case rest[0] == '0':
			result.add(m.L, m.subject[m.start:m.end])
		case isDigit(rest[0]):
			result.addValue(m.L, m.capture(int(rest[0]-'1')))
		default:
			result.add(m.L, rest[:1])
		}
		template = rest[1:]
	}
}

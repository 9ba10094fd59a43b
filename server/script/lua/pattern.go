package luavm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxCaptures     = 32
	maxPatternDepth = 10000 // Of choices that may have to be taken back.

	// The ends of captures that are not stretches of the subject.
	unfinished   = -1
	positionOnly = -2
)

// matcher matches a Lua pattern by backtracking.
type matcher struct {
	L                *lua.LState
	subject, pattern string
	start, end       int // Of the match.
	depth            int
	count            int
	captures         [maxCaptures]struct{ start, end int }
}

// newMatcher takes the subject and the pattern from the first two arguments.
func newMatcher(L *lua.LState) matcher {
	return matcher{L: L, subject: CheckString(L, 1), pattern: beforeNUL(CheckString(L, 2))}
}

func (m *matcher) cutAnchor() (anchored bool) {
	m.pattern, anchored = strings.CutPrefix(m.pattern, "^")
	return anchored
}

// search finds the first match that begins at or, unless anchored, after a position.
func (m *matcher) search(position int, anchored bool) bool {
	for m.start = position; m.start <= len(m.subject); m.start++ {
		m.count, m.depth = 0, 0
		if found := m.try(m.start, m.pattern); found || anchored {
			return found
		}
	}
	return false
}

// try reports whether the rest of the pattern matches at a position, and if so sets end.
func (m *matcher) try(at int, pattern string) bool {
	Poll(m.L)
	if m.depth++; m.depth > maxPatternDepth {
		Raise(m.L, "pattern too complex")
	}
	found := m.match(at, pattern)
	m.depth--
	return found
}

func (m *matcher) match(at int, pattern string) bool {
	for pattern != "" {
		var ok bool
		switch {
		case strings.HasPrefix(pattern, "()"):
			return m.open(at, positionOnly, pattern[2:])
		case pattern[0] == '(':
			return m.open(at, unfinished, pattern[1:])
		case pattern[0] == ')':
			return m.close(at, pattern[1:])
		case pattern == "$":
			pattern, ok = "", at == len(m.subject)
		case strings.HasPrefix(pattern, "%b"):
			at, ok = m.balanced(at, pattern[2:])
			pattern = pattern[4:]
		case strings.HasPrefix(pattern, "%f"):
			pattern, ok = m.frontier(at, pattern[2:])
		case len(pattern) > 1 && pattern[0] == '%' && isDigit(pattern[1]):
			at, ok = m.backReference(at, int(pattern[1])-'1')
			pattern = pattern[2:]
		default:
			class, rest := m.cutClass(pattern)
			if rest != "" && strings.IndexByte("?*+-", rest[0]) >= 0 {
				return m.repeat(at, class, rest[0], rest[1:])
			}
			at, pattern, ok = at+1, rest, m.has(at, class)
		}
		if !ok {
			return false
		}
	}
	m.end = at
	return true
}

func (m *matcher) repeat(at int, class string, quantifier byte, rest string) bool {
	switch quantifier {
	case '?':
		return m.has(at, class) && m.try(at+1, rest) || m.try(at, rest)
	case '-':
		for ; !m.try(at, rest); at++ {
			if !m.has(at, class) {
				return false
			}
		}
		return true
	}
	end := at
	for m.has(end, class) {
		end++
	}
	if quantifier == '+' {
		at++
	}
	for ; end >= at; end-- {
		if m.try(end, rest) {
			return true
		}
	}
	return false
}

func (m *matcher) open(at, end int, rest string) bool {
	if m.count == maxCaptures {
		Raise(m.L, "too many captures")
	}
	m.captures[m.count].start, m.captures[m.count].end = at, end
	m.count++
	if m.try(at, rest) {
		return true
	}
	m.count--
	return false
}

func (m *matcher) close(at int, rest string) bool {
	i := m.count - 1
	for i >= 0 && m.captures[i].end != unfinished {
		i--
	}
	if i < 0 {
		Raise(m.L, "invalid pattern capture")
	}
	m.captures[i].end = at
	if m.try(at, rest) {
		return true
	}
	m.captures[i].end = unfinished
	return false
}

func (m *matcher) balanced(at int, pair string) (end int, ok bool) {
	if len(pair) < 2 {
		Raise(m.L, "unbalanced pattern")
	}
	if at == len(m.subject) || m.subject[at] != pair[0] {
		return 0, false
	}
	for depth, i := 1, at+1; i < len(m.subject); i++ {
		switch m.subject[i] {
		case pair[1]:
			if depth--; depth == 0 {
				return i + 1, true
			}
		case pair[0]:
			depth++
		}
	}
	return 0, false
}

func (m *matcher) frontier(at int, pattern string) (rest string, ok bool) {
	if !strings.HasPrefix(pattern, "[") {
		Raise(m.L, "missing '[' after '%%f' in pattern")
	}
	set, rest := m.cutClass(pattern)
	var before, after byte
	if at > 0 {
		before = m.subject[at-1]
	}
	if at < len(m.subject) {
		after = m.subject[at]
	}
	return rest, !inSet(before, set) && inSet(after, set)
}

func (m *matcher) backReference(at, i int) (end int, ok bool) {
	if i < 0 || i >= m.count || m.captures[i].end == unfinished {
		Raise(m.L, "invalid capture index")
	}
	if m.captures[i].end == positionOnly {
		return 0, false
	}
	captured := m.subject[m.captures[i].start:m.captures[i].end]
	return at + len(captured), strings.HasPrefix(m.subject[at:], captured)
}

// cutClass splits off what matches one byte: a byte, an escape or a set.
func (m *matcher) cutClass(pattern string) (class, rest string) {
	end := 1
	switch pattern[0] {
	case '%':
		if end++; end > len(pattern) {
			Raise(m.L, "malformed pattern (ends with '%%')")
		}
	case '[':
		if strings.HasPrefix(pattern, "[^") {
			end++
		}
		for first := end; end >= len(pattern) || end == first || pattern[end] != ']'; end++ {
			if end >= len(pattern) {
				Raise(m.L, "malformed pattern (missing ']')")
			}
			if pattern[end] == '%' {
				end++
			}
		}
		end++
	}
	return pattern[:end], pattern[end:]
}

// has reports whether the subject has a byte of a class at a position.
func (m *matcher) has(at int, class string) bool {
	if at >= len(m.subject) {
		return false
	}
	switch c := m.subject[at]; class[0] {
	case '.':
		return true
	case '%':
		return inClass(c, class[1])
	case '[':
		return inSet(c, class)
	default:
		return c == class[0]
	}
}

func inSet(c byte, set string) bool {
	members, negated := strings.CutPrefix(set[1:], "^")
	for len(members) > 1 { // The last is the closing bracket.
		length, found := 1, members[0] == c
		if members[0] == '%' {
			length, found = 2, inClass(c, members[1])
		} else if len(members) > 3 && members[1] == '-' {
			length, found = 3, members[0] <= c && c <= members[2]
		}
		if found {
			return !negated
		}
		members = members[length:]
	}
	return negated
}

func inClass(c, class byte) bool {
	var found bool
	switch class | 0x20 {
	case 'a':
		found = isLetter(c)
	case 'c':
		found = isControl(c)
	case 'd':
		found = isDigit(c)
	case 'l':
		found = isLower(c)
	case 'p':
		found = ' ' < c && c < 0x7f && !isLetter(c) && !isDigit(c)
	case 's':
		found = isSpace(c)
	case 'u':
		found = isUpper(c)
	case 'w':
		found = isLetter(c) || isDigit(c)
	case 'x':
		found = isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f'
	case 'z':
		found = c == 0
	default:
		return c == class
	}
	return found == isLower(class)
}

// capture returns a capture's value. Without any, the first is the whole match.
func (m *matcher) capture(i int) lua.LValue {
	if i >= m.count {
		if i > 0 {
			Raise(m.L, "invalid capture index")
		}
		return Substring(m.L, m.subject, m.subject[m.start:m.end])
	}
	switch m.captures[i].end {
	case unfinished:
		Raise(m.L, "unfinished capture")
	case positionOnly:
		return lua.LNumber(m.captures[i].start + 1)
	}
	return Substring(m.L, m.subject, m.subject[m.captures[i].start:m.captures[i].end])
}

func (m *matcher) pushCaptures(atLeast int) int {
	count := max(m.count, atLeast)
	for i := range count {
		m.L.Push(m.capture(i))
	}
	return count
}

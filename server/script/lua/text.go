package luavm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// text builds a string of at most MaxStringSize.
type text struct {
	strings.Builder
	tally Tally
}

func (t *text) add(L *lua.LState, piece string) {
	t.tally.Grow(L, t.Len()+len(piece))
	t.WriteString(piece)
}

// addValue adds a string or a number, and reports whether the value was one.
func (t *text) addValue(L *lua.LState, value lua.LValue) bool {
	switch value := value.(type) {
	case lua.LString:
		t.add(L, string(value))
	case lua.LNumber:
		var buffer [32]byte
		t.add(L, string(AppendNumber(buffer[:0], float64(value))))
	default:
		return false
	}
	return true
}

func (t *text) value() lua.LValue { return lua.LString(t.String()) }

// The classes of bytes in C's locale.

func isDigit(c byte) bool   { return '0' <= c && c <= '9' }
func isLower(c byte) bool   { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool   { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool  { return isLower(c | 0x20) }
func isSpace(c byte) bool   { return c == ' ' || '\t' <= c && c <= '\r' }
func isControl(c byte) bool { return c < ' ' || c == 0x7f }

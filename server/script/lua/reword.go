package luavm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// fixedWords maps gopher-lua's messages that name no value to C Lua's.
var fixedWords = map[string]string{
	"for statement init must be a number":  "'for' initial value must be a number",
	"for statement limit must be a number": "'for' limit must be a number",
	"for statement step must be a number":  "'for' step must be a number",
	"too many recursions in gettable":      "loop in gettable",
	"too many recursions in settable":      "loop in settable",
	"registry overflow":                    "stack overflow",
	"table index is nil":                   "table index is nil",
	"table index is NaN":                   "table index is NaN",
}

// registerVerbs maps gopher-lua's messages that leave out the value's type to what was attempted.
var registerVerbs = map[string]string{
	"attempt to call a non-function object": "call",
	"__unm undefined":                       arithmeticVerb,
}

// noteRegister remembers the operand of an instruction that has a message in registerVerbs.
func (s *site) noteRegister(instruction uint32) {
	switch int(instruction >> 26) {
	case lua.OP_CALL, lua.OP_TAILCALL, lua.OP_TFORLOOP:
		s.register = int(instruction >> 18 & 0xff)
	case lua.OP_UNM:
		s.register = int(instruction & 0x1ff)
	}
}

// reword puts a message of the machine in C Lua's words, or returns "" if it is not one.
// The place is that of the running function.
func reword(L *lua.LState, at place, message string) string {
	if words, ok := fixedWords[message]; ok {
		return words
	}
	if verb, ok := registerVerbs[message]; ok && at.origin != nil {
		frame, _ := L.GetStack(0)
		_, value := L.GetLocal(frame, at.register+1)
		return at.operand(0).typeError(verb, value.Type().String())
	}
	if rest, ok := strings.CutPrefix(message, "attempt to index a non-table object("); ok {
		typeName, _, _ := strings.Cut(rest, ")")
		return at.operand(max(len(at.operands)-1, 0)).typeError("index", typeName)
	}
	switch words := strings.Fields(message); {
	case len(words) == 8 && strings.HasPrefix(message, "cannot perform "): // add operation between X and Y
		if words[5] == "number" {
			return at.operand(1).typeError(arithmeticVerb, words[7])
		}
		return at.operand(0).typeError(arithmeticVerb, words[5])
	case len(words) == 6 && strings.HasPrefix(message, "attempt to compare "): // X with Y
		// Lua tells types apart by their third letter, so a string and a thread are alike.
		if len(words[3]) > 2 && len(words[5]) > 2 && words[3][2] == words[5][2] {
			return "attempt to compare two " + words[3] + " values"
		}
		return message
	}
	return ""
}

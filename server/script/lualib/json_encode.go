package lualib

import (
	"fmt"
	"math"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	luavm "cairn/server/script/lua"
)

// escapeLetters and escapedBytes pair the short escapes of JSON with what they stand for.
const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
)

// jsonEscapes is empty for a byte that stands for itself.
var jsonEscapes = func() (escapes [256]string) {
	for c := range ' ' {
		escapes[c] = fmt.Sprintf(`\u%04x`, c)
	}
	escapes[0x7f] = `\u007f`
	for i, c := range escapedBytes {
		escapes[c] = `\` + escapeLetters[i:i+1]
	}
	return escapes
}()

type jsonEncoder struct {
	*jsonModule
	L     *lua.LState
	out   []byte
	tally luavm.Tally
}

func (j *jsonModule) encode(L *lua.LState) int {
	checkArg(L, L.GetTop() == 1, 1, "expected 1 argument")
	e := jsonEncoder{jsonModule: j, L: L, out: make([]byte, 0, 128)}
	e.value(L.Get(1), 0)
	return luavm.Return(L, lua.LString(e.out))
}

func (e *jsonEncoder) refuse(value lua.LValue, reason string) {
	luavm.Raise(e.L, "Cannot serialise %s: %s", value.Type(), reason)
}

func (e *jsonEncoder) value(value lua.LValue, depth int) {
	checkProgress(e.L, &e.tally, len(e.out))
	switch value := value.(type) {
	case lua.LString:
		e.text(string(value))
	case lua.LNumber:
		e.number(float64(value))
	case lua.LBool:
		e.out = strconv.AppendBool(e.out, bool(value))
	case *lua.LTable:
		e.table(value, depth+1)
	default:
		if value != lua.LNil && value != e.null {
			e.refuse(value, "type not supported")
		}
		e.out = append(e.out, "null"...)
	}
}

func (e *jsonEncoder) text(text string) {
	e.out = append(e.out, '"')
	from := 0
	for i := range len(text) {
		if escape := jsonEscapes[text[i]]; escape != "" {
			e.out, from = append(append(e.out, text[from:i]...), escape...), i+1
			checkProgress(e.L, &e.tally, len(e.out))
		}
	}
	e.out = append(append(e.out, text[from:]...), '"')
}

func (e *jsonEncoder) number(number float64) {
	switch finite := !math.IsInf(number, 0) && !math.IsNaN(number); {
	case finite && e.precision != defaultJSONSettings.precision:
		e.out = strconv.AppendFloat(e.out, number, 'g', e.precision, 64)
	case !finite && e.encodeInvalid == off:
		e.refuse(lua.LNumber(number), "must not be NaN or Inf")
	case !finite && e.encodeInvalid == asNull:
		e.out = append(e.out, "null"...)
	case math.IsNaN(number):
		e.out = append(e.out, "nan"...)
	default:
		e.out = luavm.AppendNumber(e.out, number)
	}
}

func (e *jsonEncoder) table(table *lua.LTable, depth int) {
	if depth > min(e.encodeDepth, maxDepth) {
		luavm.Raise(e.L, "Cannot serialise, excessive nesting (%d)", depth)
	}
	contents := luavm.Contents(e.L, table)
	if metatable, ok := table.Metatable.(*lua.LTable); ok && lua.LVAsBool(luavm.Contents(e.L, metatable).RawGetString(arrayMark)) {
		e.array(contents, borderOf(contents), depth)
		return
	}
	count, highest, isList := listShape(contents)
	sparse := e.sparseRatio > 0 && highest > count*e.sparseRatio && highest > e.sparseSafe
	if sparse && e.sparseConvert == off {
		e.refuse(table, "excessively sparse array")
	}
	if isList && count > 0 && !sparse {
		e.array(contents, highest, depth)
	} else {
		e.object(contents, depth)
	}
}

// borderOf counts the items before the first nil.
func borderOf(table *lua.LTable) (n int) {
	for table.RawGet(lua.LNumber(n+1)) != lua.LNil {
		n++
	}
	return n
}

func (e *jsonEncoder) array(table *lua.LTable, length, depth int) {
	e.out = append(e.out, '[')
	for i := range length {
		if i > 0 {
			e.out = append(e.out, ',')
		}
		e.value(table.RawGet(lua.LNumber(i+1)), depth)
	}
	e.out = append(e.out, ']')
}

func (e *jsonEncoder) object(table *lua.LTable, depth int) {
	e.out = append(e.out, '{')
	start := len(e.out)
	for key, value := range fields(table) {
		if len(e.out) > start {
			e.out = append(e.out, ',')
		}
		switch key := key.(type) {
		case lua.LString:
			e.text(string(key))
		case lua.LNumber:
			e.out = append(e.out, '"')
			e.number(float64(key))
			e.out = append(e.out, '"')
		default:
			e.refuse(key, "table key must be a number or string")
		}
		e.out = append(e.out, ':')
		e.value(value, depth)
	}
	e.out = append(e.out, '}')
}

package luavm

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// directive is one conversion of C's printf.
type directive struct {
	flags     string
	width     int
	precision int // -1 if there is none.
	verb      byte
}

func stringFormat(L *lua.LState) int {
	format := CheckString(L, 1)
	var result text
	for n := 1; ; {
		literal, rest, found := strings.Cut(format, "%")
		result.add(L, literal)
		if !found {
			return Return(L, result.value())
		}
		if format, found = strings.CutPrefix(rest, "%"); found {
			result.add(L, "%")
			continue
		}
		if n++; n > L.GetTop() {
			ArgError(L, n, "no value")
		}
		var d directive
		d, format = cutDirective(L, format)
		d.convert(L, n, &result)
	}
}

func cutDirective(L *lua.LState, format string) (d directive, rest string) {
	rest = strings.TrimLeft(format, "-+ #0")
	d = directive{flags: format[:len(format)-len(rest)], precision: -1}
	if len(d.flags) > 5 {
		Raise(L, "invalid format (repeated flags)")
	}
	number := func() (value int) {
		for digits := 0; rest != "" && isDigit(rest[0]); digits++ {
			if digits == 2 {
				Raise(L, "invalid format (width or precision too long)")
			}
			value, rest = value*10+int(rest[0]-'0'), rest[1:]
		}
		return value
	}
	d.width = number()
	if after, ok := strings.CutPrefix(rest, "."); ok {
		rest = after
		d.precision = number()
	}
	if rest != "" {
		d.verb, rest = rest[0], rest[1:]
	}
	return d, rest
}

func (d directive) has(flag byte) bool { return strings.IndexByte(d.flags, flag) >= 0 }

// convert adds the nth argument.
func (d directive) convert(L *lua.LState, n int, result *text) {
	switch d.verb {
	case 'c':
		result.add(L, beforeNUL(d.pad("", string([]byte{byte(CheckInt(L, n))}), false)))
	case 'd', 'i':
		number := int64(CheckInteger(L, n))
		result.add(L, d.integer(d.sign(number < 0), strings.TrimPrefix(strconv.FormatInt(number, 10), "-")))
	case 'o', 'u', 'x', 'X':
		result.add(L, d.unsigned(CheckNumber(L, n)))
	case 'e', 'E', 'f', 'g', 'G':
		result.add(L, d.float(CheckNumber(L, n)))
	case 'q':
		addQuoted(L, result, CheckString(L, n))
	case 's':
		result.add(L, d.string(CheckString(L, n)))
	default:
		Raise(L, "invalid option '%%%s' to 'format'", beforeNUL(string([]byte{d.verb})))
	}
}

func (d directive) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case d.has('+'):
		return "+"
	case d.has(' '):
		return " "
	}
	return ""
}

func (d directive) pad(prefix, body string, zerosAllowed bool) string {
	switch missing := max(d.width-len(prefix)-len(body), 0); {
	case d.has('-'):
		return prefix + body + strings.Repeat(" ", missing)
	case d.has('0') && zerosAllowed:
		return prefix + strings.Repeat("0", missing) + body
	default:
		return strings.Repeat(" ", missing) + prefix + body
	}
}

func (d directive) integer(prefix, digits string) string {
	if d.precision == 0 && digits == "0" {
		digits = ""
	}
	digits = strings.Repeat("0", max(d.precision-len(digits), 0)) + digits
	if d.verb == 'o' && d.has('#') && !strings.HasPrefix(digits, "0") {
		digits = "0" + digits
	}
	return d.pad(prefix, digits, d.precision < 0)
}

func (d directive) unsigned(number float64) string {
	value := uint64(Truncate(number))
	if number >= 1<<63 {
		value = uint64(Truncate(number-(1<<63))) ^ 1<<63
	}
	switch d.verb {
	case 'o':
		return d.integer("", strconv.FormatUint(value, 8))
	case 'u':
		return d.integer("", strconv.FormatUint(value, 10))
	}
	prefix := ""
	if d.has('#') && value != 0 {
		prefix = "0x"
	}
	return d.inCase(d.integer(prefix, strconv.FormatUint(value, 16)))
}

func (d directive) inCase(converted string) string {
	if isUpper(d.verb) {
		return strings.ToUpper(converted)
	}
	return converted
}

func (d directive) float(number float64) string {
	sign := d.sign(math.Signbit(number))
	if name := nonFiniteName(number); name != "" {
		return d.inCase(d.pad(sign, name, false))
	}
	precision := d.precision
	if precision < 0 {
		precision = 6
	}
	if d.has('#') {
		return d.pad(sign, fmt.Sprintf("%#.*"+string(d.verb), precision, math.Abs(number)), true)
	}
	return d.pad(sign, strconv.FormatFloat(math.Abs(number), d.verb, precision, 64), true)
}

func (d directive) string(value string) string {
	if d.precision < 0 && len(value) >= 100 {
		return value // Only shorter ones go through printf, and end at a NUL.
	}
	if value = beforeNUL(value); d.precision >= 0 {
		value = value[:min(len(value), d.precision)]
	}
	return d.pad("", value, false)
}

var quoteEscapes = map[byte]string{'"': `\"`, '\\': `\\`, '\n': "\\\n", '\r': `\r`, 0: `\000`}

func addQuoted(L *lua.LState, result *text, value string) {
	result.add(L, `"`)
	for {
		i := strings.IndexAny(value, "\"\\\n\r\x00")
		if i < 0 {
			break
		}
		result.add(L, value[:i])
		result.add(L, quoteEscapes[value[i]])
		value = value[i+1:]
	}
	result.add(L, value)
	result.add(L, `"`)
}

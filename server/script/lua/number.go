package luavm

import (
	"errors"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const whitespace = " \t\n\v\f\r"

// cNaN is the NaN that invalid arithmetic gives on x86-64, which prints as -nan.
var cNaN = math.Copysign(math.NaN(), -1)

// AppendNumber appends a number as tostring writes it, which is C's %.14g.
func AppendNumber(dst []byte, number float64) []byte {
	if whole := int64(number); math.Abs(number) < 1e14 && float64(whole) == number && whole != 0 {
		return strconv.AppendInt(dst, whole, 10)
	}
	if name := nonFiniteName(number); name != "" {
		if math.Signbit(number) {
			dst = append(dst, '-')
		}
		return append(dst, name...)
	}
	return strconv.AppendFloat(dst, number, 'g', 14, 64)
}

func nonFiniteName(number float64) string {
	switch {
	case math.IsNaN(number):
		return "nan"
	case math.IsInf(number, 0):
		return "inf"
	}
	return ""
}

// FormatNumber is AppendNumber for a string.
func FormatNumber(number float64) string {
	var buffer [32]byte
	return string(AppendNumber(buffer[:0], number))
}

// ParseNumber reads a number as tonumber does, which is C's strtod between spaces.
func ParseNumber(text string) (float64, bool) {
	text = strings.Trim(beforeNUL(text), whitespace)
	digits, negative := cutSign(text)
	switch {
	case digits == "" || strings.Contains(digits, "_"):
		return 0, false
	case strings.EqualFold(digits, "nan"):
		if negative {
			return cNaN, true
		}
		return math.NaN(), true
	case hasHexPrefix(digits) && !strings.ContainsAny(digits, "pP"):
		text += "p0"
	}
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil || errors.Is(err, strconv.ErrRange)
}

func cutSign(text string) (rest string, negative bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func hasHexPrefix(text string) bool { return len(text) > 2 && text[0] == '0' && text[1]|0x20 == 'x' }

// beforeNUL is as much of a string as C's string functions see.
func beforeNUL(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return text
}

// ToString is lua_tostring: the text of a string or a number.
func ToString(value lua.LValue) (string, bool) {
	switch value := value.(type) {
	case lua.LString:
		return string(value), true
	case lua.LNumber:
		return FormatNumber(float64(value)), true
	}
	return "", false
}

// ToNumber is lua_tonumber: a number, or the one that a string holds.
func ToNumber(value lua.LValue) (float64, bool) {
	switch value := value.(type) {
	case lua.LNumber:
		return float64(value), true
	case lua.LString:
		return ParseNumber(string(value))
	}
	return 0, false
}

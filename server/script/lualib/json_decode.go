package lualib

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"

	luavm "cairn/server/script/lua"
)

// tokenKind is how an error message calls a token. For a malformed one it is the problem.
type tokenKind string

const (
	objectBegin  tokenKind = "T_OBJ_BEGIN"
	objectEnd    tokenKind = "T_OBJ_END"
	arrayBegin   tokenKind = "T_ARR_BEGIN"
	arrayEnd     tokenKind = "T_ARR_END"
	colon        tokenKind = "T_COLON"
	comma        tokenKind = "T_COMMA"
	endOfText    tokenKind = "T_END"
	stringToken  tokenKind = "T_STRING"
	numberToken  tokenKind = "T_NUMBER"
	booleanToken tokenKind = "T_BOOLEAN"
	nullToken    tokenKind = "T_NULL"
	badToken     tokenKind = "invalid token"
	badNumber    tokenKind = "invalid number"
)

var punctuation = [256]tokenKind{'{': objectBegin, '}': objectEnd, '[': arrayBegin, ']': arrayEnd, ':': colon, ',': comma}

type token struct {
	kind  tokenKind
	at    int
	value lua.LValue // Nil unless the token is a whole value.
}

type jsonDecoder struct {
	*jsonModule
	L     *lua.LState
	text  string
	at    int
	tally luavm.Tally
}

func (j *jsonModule) decode(L *lua.LState) int {
	checkArg(L, L.GetTop() == 1, 1, "expected 1 argument")
	text := luavm.CheckString(L, 1)
	if len(text) >= 2 && (text[0] == 0 || text[1] == 0) {
		luavm.Raise(L, "JSON parser does not support UTF-16 or UTF-32")
	}
	d := jsonDecoder{jsonModule: j, L: L}
	d.text, _, _ = strings.Cut(text, "\x00")
	value := d.value(d.next(), 0)
	d.expect(d.next(), endOfText, "the end")
	return luavm.Return(L, value)
}

func (d *jsonDecoder) expect(found token, kind tokenKind, wanted string) {
	if found.kind != kind {
		luavm.Raise(d.L, "Expected %s but found %s at character %d", wanted, found.kind, found.at+1)
	}
}

func (d *jsonDecoder) value(first token, depth int) lua.LValue {
	luavm.Poll(d.L)
	if first.value != nil {
		return first.value
	}
	if first.kind != arrayBegin {
		d.expect(first, objectBegin, "value")
	}
	if depth++; depth > min(d.decodeDepth, maxDepth) {
		luavm.Raise(d.L, "Found too many nested data structures (%d) at character %d", depth, d.at)
	}
	const expectedEntries = 4
	if first.kind == objectBegin {
		d.tally.AddTable(d.L, 0, 1)
		table := d.L.CreateTable(0, expectedEntries)
		d.entries(objectEnd, "comma or object end", func(key token) {
			d.expect(key, stringToken, "object key string")
			d.expect(d.next(), colon, "colon")
			d.tally.Add(d.L, fieldBytes)
			table.RawSet(key.value, d.value(d.next(), depth))
		})
		return table
	}
	d.tally.AddTable(d.L, expectedEntries, 0)
	table, count := d.L.CreateTable(expectedEntries, 0), 0
	if d.markArrays == on {
		table.Metatable = d.arrayMetatable
	}
	d.entries(arrayEnd, "comma or array end", func(item token) {
		count++
		d.tally.Add(d.L, itemBytes)
		table.RawSetInt(count, d.value(item, depth))
	})
	return table
}

// entries calls read with the first token of each entry, up to the closing one.
func (d *jsonDecoder) entries(closing tokenKind, wanted string, read func(first token)) {
	next := d.next()
	if next.kind == closing {
		return
	}
	for {
		read(next)
		if next = d.next(); next.kind == closing {
			return
		}
		d.expect(next, comma, wanted)
		next = d.next()
	}
}

func (d *jsonDecoder) next() token {
	for d.at < len(d.text) && (d.text[d.at] == ' ' || d.text[d.at] == '\t' || d.text[d.at] == '\n' || d.text[d.at] == '\r') {
		d.at++
	}
	switch rest := d.text[d.at:]; {
	case rest == "":
		return d.take(0, endOfText, nil)
	case punctuation[rest[0]] != "":
		return d.take(1, punctuation[rest[0]], nil)
	case rest[0] == '"':
		return d.quoted()
	case strings.HasPrefix(rest, "true"):
		return d.take(len("true"), booleanToken, lua.LTrue)
	case strings.HasPrefix(rest, "false"):
		return d.take(len("false"), booleanToken, lua.LFalse)
	case strings.HasPrefix(rest, "null"):
		return d.take(len("null"), nullToken, d.null)
	default:
		return d.number(rest)
	}
}

func (d *jsonDecoder) take(length int, kind tokenKind, value lua.LValue) token {
	d.at += length
	return token{kind, d.at - length, value}
}

var (
	// cNumber is what strtod reads.
	cNumber = regexp.MustCompile(`^(?i)[-+]?(0x([\da-f]+\.?[\da-f]*|\.[\da-f]+)(p[-+]?\d+)?|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan(\(\w*\))?)`)
	// laxNumber begins as no number of JSON does.
	laxNumber = regexp.MustCompile(`^(?i)(\+|-?(0[x\d]|inf|nan))`)
)

func (d *jsonDecoder) number(rest string) token {
	usual := rest[0] == '-' || rest[0]-'0' < 10
	if d.decodeInvalid == off && usual && laxNumber.MatchString(rest) {
		return d.take(0, badNumber, nil)
	}
	if !usual && (d.decodeInvalid == off || !laxNumber.MatchString(rest)) {
		return d.take(0, badToken, nil)
	}
	// Nearly every number is all of what comes before a delimiter.
	length := 0
	for length < len(rest) && rest[length] > ' ' && punctuation[rest[length]] == "" {
		length++
	}
	number, ok := luavm.ParseNumber(rest[:length])
	if !ok {
		length = len(cNumber.FindString(rest))
		if number, ok = luavm.ParseNumber(rest[:length]); !ok {
			return d.take(0, badNumber, nil)
		}
	}
	return d.take(length, numberToken, lua.LNumber(number))
}

func (d *jsonDecoder) quoted() token {
	start := d.at
	var unescaped []byte
	for d.at++; ; {
		length := strings.IndexAny(d.text[d.at:], `"\`)
		if length < 0 {
			return token{kind: "unexpected end of string", at: len(d.text)}
		}
		plain := d.text[d.at : d.at+length]
		if d.at += length; d.text[d.at] == '"' {
			if d.at++; unescaped != nil {
				d.tally.Add(d.L, len(unescaped)+len(plain))
				return token{stringToken, start, lua.LString(append(unescaped, plain...))}
			}
			return token{stringToken, start, luavm.Substring(d.L, d.text, plain)}
		}
		character, length, problem := readEscape(d.text[d.at:])
		if problem != "" {
			return token{kind: problem, at: d.at}
		}
		unescaped = utf8.AppendRune(append(unescaped, plain...), character)
		d.at += length
	}
}

const unicodeEscapeBytes = len(`\u0000`)

func readEscape(text string) (character rune, length int, problem tokenKind) {
	if !strings.HasPrefix(text, `\u`) {
		if len(text) > 1 {
			if i := strings.IndexByte(escapeLetters, text[1]); i >= 0 {
				return rune(escapedBytes[i]), 2, ""
			}
		}
		return 0, 0, "invalid escape code"
	}
	character, length = readCodeUnit(text), unicodeEscapeBytes
	if utf16.IsSurrogate(character) {
		if character, length = utf16.DecodeRune(character, readCodeUnit(text[length:])), 2*length; character == utf8.RuneError {
			character = -1
		}
	}
	if character < 0 {
		return 0, 0, "invalid unicode escape code"
	}
	return character, length, ""
}

// readCodeUnit returns -1 unless text begins with \u and four hex digits.
func readCodeUnit(text string) rune {
	if len(text) < unicodeEscapeBytes || !strings.HasPrefix(text, `\u`) {
		return -1
	}
	unit, err := strconv.ParseUint(text[2:unicodeEscapeBytes], 16, 16)
	if err != nil {
		return -1
	}
	return rune(unit)
}

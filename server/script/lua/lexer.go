package luavm

import (
	"fmt"
	"strconv"
	"strings"
)

// The kinds of token that are not their own text.
const (
	tokenName   = "<name>"
	tokenNumber = "<number>"
	tokenString = "<string>"
	tokenEnd    = "<eof>"
)

var keywords = map[string]bool{
	"and": true, "break": true, "do": true, "else": true, "elseif": true, "end": true, "false": true,
	"for": true, "function": true, "if": true, "in": true, "local": true, "nil": true, "not": true,
	"or": true, "repeat": true, "return": true, "then": true, "true": true, "until": true, "while": true,
}

type token struct {
	kind   string
	text   string // As messages quote it.
	value  string // Of a string.
	number float64
}

// syntaxError is the panic that ends parsing.
type syntaxError string

func (e syntaxError) Error() string { return string(e) }

type lexer struct {
	chunk    string // Its name in messages.
	rest     string
	line     int // Where the current token ends.
	lastLine int // Where the one before it ends.
	count    int // Of the tokens so far.
	token
}

func (l *lexer) fail(message string) {
	panic(syntaxError(fmt.Sprintf("%s:%d: %s", l.chunk, l.line, message)))
}

func (l *lexer) failNear(message, text string) { l.fail(message + " near '" + beforeNUL(text) + "'") }

// advance makes the next token current.
func (l *lexer) advance() {
	if l.count++; l.count > maxTokens {
		l.fail("chunk has too many tokens")
	}
	l.lastLine = l.line
	l.skipBlanks()
	switch c := l.peekByte(0); {
	case l.rest == "":
		l.token = token{kind: tokenEnd, text: tokenEnd}
	case isDigit(c) || c == '.' && isDigit(l.peekByte(1)):
		l.readNumber()
	case isWordByte(c):
		word := l.take(l.span(0, isWordByte))
		l.token = token{kind: tokenName, text: word}
		if keywords[word] {
			l.kind = word
		}
	case c == '"' || c == '\'':
		l.readString()
	case l.atLongBracket():
		l.readLong("string")
	case strings.HasPrefix(l.rest, "[="):
		l.failNear("invalid long string delimiter", l.rest[:l.bracketLevel()+1])
	default:
		l.readSymbol()
	}
}

// peekKind is the kind of the token after the current one.
func (l *lexer) peekKind() string {
	ahead := *l
	ahead.advance()
	return ahead.kind
}

func (l *lexer) peekByte(offset int) byte {
	if offset < len(l.rest) {
		return l.rest[offset]
	}
	return 0
}

// span is the offset of the first byte from start that does not belong.
func (l *lexer) span(start int, belongs func(byte) bool) int {
	for start < len(l.rest) && belongs(l.rest[start]) {
		start++
	}
	return start
}

func (l *lexer) take(n int) string {
	taken := l.rest[:n]
	l.rest = l.rest[n:]
	return taken
}

func isWordByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' }
func isNewline(c byte) bool  { return c == '\n' || c == '\r' }

// skipNewline skips one of \n, \r, \r\n and \n\r, if it is next.
func (l *lexer) skipNewline() bool {
	if !isNewline(l.peekByte(0)) {
		return false
	}
	if first := l.take(1)[0]; isNewline(l.peekByte(0)) && l.rest[0] != first {
		l.take(1)
	}
	l.line++
	return true
}

func (l *lexer) skipBlanks() {
	for {
		switch {
		case l.skipNewline():
		case isSpace(l.peekByte(0)):
			l.take(1)
		case strings.HasPrefix(l.rest, "--"):
			if l.take(2); l.atLongBracket() {
				l.readLong("comment")
			} else {
				l.take(l.span(0, func(c byte) bool { return !isNewline(c) }))
			}
		default:
			return
		}
	}
}

func (l *lexer) readSymbol() {
	length := 1
	for _, symbol := range [...]string{"...", "..", "==", "~=", "<=", ">="} {
		if strings.HasPrefix(l.rest, symbol) {
			length = len(symbol)
			break
		}
	}
	symbol := l.take(length)
	l.token = token{kind: symbol, text: symbol}
	if isControl(symbol[0]) {
		l.text = "char(" + strconv.Itoa(int(symbol[0])) + ")"
	}
}

func (l *lexer) readNumber() {
	end := l.span(0, func(c byte) bool { return isDigit(c) || c == '.' })
	if l.peekByte(end)|0x20 == 'e' {
		if end++; l.peekByte(end) == '+' || l.peekByte(end) == '-' {
			end++
		}
	}
	text := l.take(l.span(end, isWordByte))
	number, ok := ParseNumber(text)
	if !ok {
		l.failNear("malformed number", text)
	}
	l.token = token{kind: tokenNumber, text: text, number: number}
}

func (l *lexer) readString() {
	text := []byte(l.take(1))
	for {
		switch c := l.peekByte(0); {
		case l.rest == "":
			l.failNear("unfinished string", tokenEnd)
		case isNewline(c):
			l.failNear("unfinished string", string(text))
		case c == text[0]:
			l.setString(string(text)+l.take(1), 1)
			return
		case c == '\\':
			l.take(1)
			text = l.appendEscape(text)
		default:
			text = append(text, l.take(1)...)
		}
	}
}

func (l *lexer) setString(quoted string, quoteLength int) {
	l.token = token{kind: tokenString, text: quoted, value: quoted[quoteLength : len(quoted)-quoteLength]}
}

func (l *lexer) appendEscape(text []byte) []byte {
	if l.rest == "" {
		return text
	}
	if l.skipNewline() {
		return append(text, '\n')
	}
	if digits := min(l.span(0, isDigit), 3); digits > 0 {
		code, err := strconv.ParseUint(l.take(digits), 10, 8)
		if err != nil {
			l.failNear("escape sequence too large", string(text))
		}
		return append(text, byte(code))
	}
	c := l.take(1)[0]
	if i := strings.IndexByte("abfnrtv", c); i >= 0 {
		c = "\a\b\f\n\r\t\v"[i]
	}
	return append(text, c)
}

// bracketLevel counts the equals signs after the next byte.
func (l *lexer) bracketLevel() int { return l.span(1, func(c byte) bool { return c == '=' }) - 1 }

func (l *lexer) atLongBracket() bool {
	return l.peekByte(0) == '[' && l.peekByte(l.bracketLevel()+1) == '['
}

// readLong reads a string or comment between long brackets.
func (l *lexer) readLong(what string) {
	opening := l.take(l.bracketLevel() + 2)
	closing := strings.ReplaceAll(opening, "[", "]")
	text := []byte(opening)
	l.skipNewline()
	for !strings.HasPrefix(l.rest, closing) {
		switch {
		case l.rest == "":
			l.failNear("unfinished long "+what, tokenEnd)
		case l.skipNewline():
			text = append(text, '\n')
		default:
			text = append(text, l.take(1)...)
		}
	}
	l.setString(string(text)+l.take(len(closing)), len(closing))
}

package codec

import (
	"encoding/hex"
	"strings"
)

func isSpace(c byte) bool { return c == ' ' || c-'\t' < 5 }

// SplitArgs splits a line into words as Redis does for inline commands and
// configuration files. It reports false for a quote that is not closed, or is
// not followed by a space.
func SplitArgs(line []byte) (args [][]byte, ok bool) {
	for {
		for len(line) > 0 && isSpace(line[0]) {
			line = line[1:]
		}
		if len(line) == 0 {
			return args, true
		}
		word := []byte{}
		for len(line) > 0 && strings.IndexByte(" \n\r\t\"'", line[0]) < 0 {
			word, line = append(word, line[0]), line[1:]
		}
		if len(line) > 0 && (line[0] == '"' || line[0] == '\'') {
			if word, line, ok = appendQuoted(word, line); !ok {
				return nil, false
			}
		}
		args = append(args, word)
	}
}

// appendQuoted takes a line that begins with a quote.
func appendQuoted(word, line []byte) (longer, rest []byte, ok bool) {
	quote := line[0]
	for line = line[1:]; len(line) > 0; {
		c, size := line[0], 1
		switch {
		case c == quote:
			return word, line[1:], len(line) == 1 || isSpace(line[1])
		case c != '\\' || len(line) == 1:
		case quote == '"':
			c, size = unescape(line)
		case line[1] == '\'':
			c, size = '\'', 2
		}
		word, line = append(word, c), line[size:]
	}
	return nil, nil, false
}

func unescape(escape []byte) (c byte, size int) {
	var decoded [1]byte
	if len(escape) >= 4 && escape[1] == 'x' {
		if _, err := hex.Decode(decoded[:], escape[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if i := strings.IndexByte("nrtba", escape[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return escape[1], 2
}

package command

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"cairn/codec"
	"cairn/types"
)

// Is reports whether arg is word, which must be in upper case, in any case.
func Is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, c := range arg {
		if c-'a' < 26 {
			c -= 'a' - 'A'
		}
		if c != word[i] {
			return false
		}
	}
	return true
}

// ParseInt reads an integer as Redis does.
func ParseInt(arg []byte) (int64, error) { return ParseIntOr(arg, types.ErrNotInteger) }

// ParseIntOr is for commands with their own text for a bad number.
func ParseIntOr(arg []byte, invalid error) (int64, error) {
	n, ok := codec.ParseInt(arg)
	if !ok {
		return 0, invalid
	}
	return n, nil
}

// ParseIntBetween fails with invalid or, if that is nil, with Redis's general texts.
func ParseIntBetween(arg []byte, low, high int64, invalid error) (int64, error) {
	switch n, ok := codec.ParseInt(arg); {
	case ok && low <= n && n <= high:
		return n, nil
	case invalid != nil:
		return 0, invalid
	case ok:
		return 0, Errorf("ERR value is out of range, value must between %d and %d", low, high)
	}
	return 0, types.ErrNotInteger
}

// ParseFloat reads a double as Redis does.
func ParseFloat(arg []byte) (float64, error) {
	f, ok := codec.ParseFloat(arg)
	if !ok {
		return 0, types.ErrNotFloat
	}
	return f, nil
}

// ArgStrings copies arguments.
func ArgStrings(args [][]byte) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = string(arg)
	}
	return texts
}

// Mentions reports whether any argument is one of the words, which must be in upper case.
func Mentions(args [][]byte, words ...string) bool {
	return slices.ContainsFunc(args, func(arg []byte) bool {
		return slices.ContainsFunc(words, func(word string) bool { return Is(arg, word) })
	})
}

// ZeroAsUnlimited is for counts in which 0 asks for everything.
func ZeroAsUnlimited(n int64) int64 {
	if n == 0 {
		return math.MaxInt64
	}
	return n
}

// IsFlushMode reports whether the arguments after FLUSH are none, SYNC or ASYNC.
func IsFlushMode(args [][]byte) bool {
	return len(args) == 0 || len(args) == 1 && (Is(args[0], "SYNC") || Is(args[0], "ASYNC"))
}

// QuoteArg is an argument as Redis repeats it in an error: up to its first zero
// byte, and no longer than limit.
func QuoteArg(arg []byte, limit int) []byte {
	arg, _, _ = bytes.Cut(arg[:min(limit, len(arg))], []byte{0})
	return arg
}

// ParseUnsigned accepts what C's strtoull does, except a plain negative integer.
func ParseUnsigned(cursor []byte) (uint64, error) {
	cursor, _, _ = bytes.Cut(cursor, []byte{0})
	if n, ok := codec.ParseInt(cursor); ok && n < 0 {
		return 0, strconv.ErrRange
	}
	digits, negative := bytes.CutPrefix(bytes.TrimLeft(cursor, " \t\n\v\f\r"), []byte("-"))
	if !negative {
		digits = bytes.TrimPrefix(digits, []byte("+"))
	}
	number, err := strconv.ParseUint(string(digits), 10, 64)
	if negative {
		number = -number
	}
	return number, err
}

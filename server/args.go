package server

import (
	"slices"

	"cairn/codec"
	"cairn/types"
)

// is reports whether arg is word, which must be in upper case, in any case.
func is(arg []byte, word string) bool {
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

func parseInt(arg []byte) (int64, error) { return parseIntOr(arg, types.ErrNotInteger) }

// parseIntOr is for commands with their own text for a bad number.
func parseIntOr(arg []byte, invalid error) (int64, error) {
	n, ok := codec.ParseInt(arg)
	if !ok {
		return 0, invalid
	}
	return n, nil
}

// parseIntBetween fails with invalid or, if that is nil, with Redis's general texts.
func parseIntBetween(arg []byte, low, high int64, invalid error) (int64, error) {
	switch n, ok := codec.ParseInt(arg); {
	case ok && low <= n && n <= high:
		return n, nil
	case invalid != nil:
		return 0, invalid
	case ok:
		return 0, errorf("ERR value is out of range, value must between %d and %d", low, high)
	}
	return 0, types.ErrNotInteger
}

func parseFloat(arg []byte) (float64, error) {
	f, ok := codec.ParseFloat(arg)
	if !ok {
		return 0, types.ErrNotFloat
	}
	return f, nil
}

func argStrings(args [][]byte) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = string(arg)
	}
	return texts
}

func mentions(args [][]byte, words ...string) bool {
	return slices.ContainsFunc(args, func(arg []byte) bool {
		return slices.ContainsFunc(words, func(word string) bool { return is(arg, word) })
	})
}

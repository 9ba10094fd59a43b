package conf

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"cairn/codec"
)

// syntax reads and writes one kind of value. Its errors have Redis's texts.
type syntax[T any] struct {
	parse  func(string) (T, error)
	format func(T) string
	shape  shape
}

// shape is how a value is written in a file.
type shape uint8

const (
	oneWord   shape = iota
	verbatim        // One word, which a YAML or TOML number would alter: 0770 is 504 there.
	wordList        // Any number of words.
	additions       // Words that add to the value so far.
	// addedLines is a wordList whose lines add up within a file and its includes, or
	// among the flags. An empty one starts afresh.
	addedLines
)

const (
	maxInt  = math.MaxInt32
	maxLong = math.MaxInt64
	maxPort = math.MaxUint16
)

var text = syntax[string]{
	parse: func(s string) (string, error) { return s, nil }, format: func(s string) string { return s }, shape: verbatim,
}

// normalized is a syntax whose values stay text, in the form that CONFIG GET gives.
func normalized(shape shape, parse func(string) (string, error)) syntax[string] {
	return syntax[string]{parse: parse, format: text.format, shape: shape}
}

var yesNo = syntax[bool]{
	parse: func(s string) (bool, error) {
		if s = strings.ToLower(s); s != "yes" && s != "no" {
			return false, errors.New("argument must be 'yes' or 'no'")
		}
		return s == "yes", nil
	},
	format: func(b bool) string {
		if b {
			return "yes"
		}
		return "no"
	},
}

func oneOf(names ...string) syntax[string] {
	return normalized(oneWord, func(s string) (string, error) {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, s) })
		if i < 0 {
			return "", fmt.Errorf("argument(s) must be one of the following: %s", strings.Join(names, ", "))
		}
		return names[i], nil
	})
}

func formatInt(n int64) string { return strconv.FormatInt(n, 10) }

func errRange(low, high int64) error {
	return fmt.Errorf("argument must be between %d and %d inclusive", low, high)
}

func integer(low, high int64) syntax[int64] {
	return syntax[int64]{format: formatInt, parse: func(s string) (int64, error) {
		n, ok := codec.ParseInt([]byte(s))
		if !ok {
			return 0, errors.New("argument couldn't be parsed into an integer")
		}
		if n < low || n > high {
			return 0, errRange(low, high)
		}
		return n, nil
	}}
}

// scaled is an integer that is stored as a multiple of unit.
func scaled[T ~int | ~int64](form syntax[int64], unit T) syntax[T] {
	return syntax[T]{
		format: func(value T) string { return form.format(int64(value / unit)) },
		parse: func(s string) (T, error) {
			n, err := form.parse(s)
			return T(n) * unit, err
		},
	}
}

func count(low, high int64) syntax[int] { return scaled(integer(low, high), 1) }

var (
	seconds     = scaled(integer(0, maxInt), time.Second)
	port        = count(0, maxPort)
	natural     = integer(0, maxInt)
	longNatural = integer(0, maxLong)
	anySize     = size(0, maxLong)
)

var (
	sizeUnits  = map[string]int64{"": 1, "b": 1, "k": 1e3, "kb": 1 << 10, "m": 1e6, "mb": 1 << 20, "g": 1e9, "gb": 1 << 30}
	errNotSize = errors.New("argument must be a memory value")
)

// size is a number of bytes, with an optional unit.
func size(low, high int64) syntax[int64] {
	return syntax[int64]{format: formatInt, parse: func(s string) (int64, error) {
		suffix := strings.TrimLeft(s, "0123456789")
		unit, known := sizeUnits[strings.ToLower(suffix)]
		if !known {
			return 0, errNotSize
		}
		// Redis reads no digits as 0.
		n, err := strconv.ParseInt("0"+strings.TrimSuffix(s, suffix), 10, 64)
		if err != nil || n > high/unit || n*unit < low {
			return 0, errRange(low, high)
		}
		return n * unit, nil
	}}
}

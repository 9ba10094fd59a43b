package command

import (
	"fmt"

	"cairn/codec"
)

// KeySpec says where some of a command's keys stand and what it does to them.
// It follows Redis's key specifications.
type KeySpec struct {
	Flags KeyFlags
	// The search begins at index or, with a keyword, after the first such word from index on.
	Index   int
	Keyword string
	// If counted, the number of keys stands there, and the keys follow.
	// Otherwise the keys begin there. Last is relative to the first or, if
	// negative, to the end; and with a share, they take only 1/share of the rest.
	Counted           bool
	Last, Step, Share int
	// Find replaces all of the above, for syntax that they cannot express.
	Find func(args [][]byte) (first, last int)
	// ListedAs, if set, is what COMMAND shows in its place.
	ListedAs *KeySpec
	// Repeats is set if the keyword may come again, and name another key.
	Repeats bool
	// FlagsFor, if set, narrows Flags to what one call does. Flags then has KeyVariableFlags.
	FlagsFor func(args [][]byte) KeyFlags
}

// KeyFlags are Redis's words for what a command does to a key.
type KeyFlags uint16

// The flags are in the order in which COMMAND lists them.
const (
	KeyRO KeyFlags = 1 << iota
	KeyRW
	KeyOW
	KeyRM
	KeyAccess
	KeyUpdate
	KeyInsert
	KeyDelete
	KeyNotKey
	KeyIncomplete
	KeyVariableFlags
)

// FirstKey is for a command whose only key is its first argument.
func FirstKey(flags KeyFlags) []KeySpec { return []KeySpec{KeyAt(1, flags)} }

// VariableFirstKey is FirstKey for a command whose use of the key depends on its options. Widest covers them all.
func VariableFirstKey(widest KeyFlags, flagsFor func(args [][]byte) KeyFlags) []KeySpec {
	return []KeySpec{{Flags: widest | KeyVariableFlags, FlagsFor: flagsFor, Index: 1, Step: 1}}
}

// KeyAt is for one key at a fixed place.
func KeyAt(index int, flags KeyFlags) KeySpec { return KeySpec{Flags: flags, Index: index, Step: 1} }

// KeysFrom is for every step-th argument from index to the end.
func KeysFrom(index, step int, flags KeyFlags) KeySpec {
	return KeySpec{Flags: flags, Index: index, Last: -1, Step: step}
}

// KeysCountedAt is for keys that follow their number.
func KeysCountedAt(index int, flags KeyFlags) KeySpec {
	return KeySpec{Flags: flags, Index: index, Counted: true, Step: 1}
}

// locate returns the indexes of the first and last key; last is below first if
// there is none. It reports false if args do not fit the specification.
func (k *KeySpec) locate(args [][]byte) (first, last, step int, ok bool) {
	if k.Find != nil {
		first, last = k.Find(args)
		return first, last, 1, true
	}
	first = k.Index
	if k.Keyword != "" {
		for first < len(args) && !Is(args[first], k.Keyword) {
			first++
		}
		if first++; first >= len(args) {
			return 0, -1, 1, true
		}
	}
	switch {
	case first >= len(args):
		return 0, -1, 1, k.Last < 0 // Keys that run to the end may be none, as PFMERGE's sources.
	case k.Counted:
		count, valid := codec.ParseInt(args[first])
		if !valid && k.Step == 1 { // The command will fail. But Redis routes and judges it by the digits that begin the count, unless it takes pairs.
			count = leadingNumber(args[first])
			valid = count > 0
		}
		if !valid || count < 0 || count > int64(len(args)) {
			return 0, -1, 1, false
		}
		first, last = first+1, first+1+(int(count)-1)*k.Step
	case k.Last >= 0:
		last = first + k.Last
	default:
		last = first + (len(args)-first)/max(1, k.Share) + k.Last
	}
	if last >= len(args) {
		return 0, -1, 1, false
	}
	return first, last, k.Step, true
}

func leadingNumber(text []byte) (n int64) {
	const maxBytes = 64
	_, _ = fmt.Sscanf(string(text[:min(len(text), maxBytes)]), "%d", &n) // Without digits it stays 0.
	return n
}

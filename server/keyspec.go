package server

import "cairn/codec"

// keySpec says where some of a command's keys stand and what it does to them.
// It follows Redis's key specifications.
type keySpec struct {
	flags keyFlags
	// The search begins at index or, with a keyword, after the first such word from index on.
	index   int
	keyword string
	// If counted, the number of keys stands there, and the keys follow.
	// Otherwise the keys begin there. Last is relative to the first or, if
	// negative, to the end; and with a share, they take only 1/share of the rest.
	counted           bool
	last, step, share int
	// find replaces all of the above, for syntax that they cannot express.
	find func(args [][]byte) (first, last int)
	// listedAs, if set, is what COMMAND shows in its place.
	listedAs *keySpec
}

type keyFlags uint16

// The flags are Redis's, in the order in which COMMAND lists them.
const (
	keyRO keyFlags = 1 << iota
	keyRW
	keyOW
	keyRM
	keyAccess
	keyUpdate
	keyInsert
	keyDelete
	keyNotKey
	keyIncomplete
	keyVariableFlags
)

// firstKey is for a command whose only key is its first argument.
func firstKey(flags keyFlags) []keySpec { return []keySpec{keyAt(1, flags)} }

func keyAt(index int, flags keyFlags) keySpec { return keySpec{flags: flags, index: index, step: 1} }

// keysFrom is for every step-th argument from index to the end.
func keysFrom(index, step int, flags keyFlags) keySpec {
	return keySpec{flags: flags, index: index, last: -1, step: step}
}

// keysCountedAt is for keys that follow their number.
func keysCountedAt(index int, flags keyFlags) keySpec {
	return keySpec{flags: flags, index: index, counted: true, step: 1}
}

// locate returns the indexes of the first and last key; last is below first if
// there is none. It reports false if args do not fit the specification.
func (k *keySpec) locate(args [][]byte) (first, last, step int, ok bool) {
	if k.find != nil {
		first, last = k.find(args)
		return first, last, 1, true
	}
	first = k.index
	if k.keyword != "" {
		for first < len(args) && !is(args[first], k.keyword) {
			first++
		}
		if first++; first >= len(args) {
			return 0, -1, 1, true
		}
	}
	switch {
	case first >= len(args):
		return 0, -1, 1, k.last < 0 // Keys that run to the end may be none, as PFMERGE's sources.
	case k.counted:
		count, valid := codec.ParseInt(args[first])
		if !valid || count < 0 || count > int64(len(args)) {
			return 0, -1, 1, false
		}
		first, last = first+1, first+1+(int(count)-1)*k.step
	case k.last >= 0:
		last = first + k.last
	default:
		last = first + (len(args)-first)/max(1, k.share) + k.last
	}
	if last >= len(args) {
		return 0, -1, 1, false
	}
	return first, last, k.step, true
}

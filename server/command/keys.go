package command

import "slices"

// AppendKeys appends the arguments that are keys. It passes over a malformed
// list of them, which the handler reports.
func (s *Spec) AppendKeys(keys, args [][]byte) [][]byte {
	for i := range s.Keys {
		spec := &s.Keys[i]
		first, last, step, _ := spec.locate(args)
		if last > first {
			keys = slices.Grow(keys, (last-first)/step+1)
		}
		for at := first; at <= last; at += step {
			keys = append(keys, args[at])
		}
		if spec.Repeats {
			for _, use := range spec.afterRepeats(args) {
				keys = append(keys, use.Name)
			}
		}
	}
	return keys
}

// KeyUse is a key that a call names, and what it does to it.
type KeyUse struct {
	Name  []byte
	Flags KeyFlags
}

// KeyUses takes arguments of the right arity. It returns nothing if a list of keys is malformed.
func (s *Spec) KeyUses(args [][]byte) (uses []KeyUse) {
	for _, spec := range s.Keys {
		if spec.Flags&KeyNotKey != 0 {
			continue
		}
		first, last, step, ok := spec.locate(args)
		if !ok || spec.Counted && last < first {
			return nil
		}
		flags := spec.Flags
		if spec.FlagsFor != nil {
			flags = spec.FlagsFor(args)
		}
		for at := first; at <= last; at += step {
			uses = append(uses, KeyUse{args[at], flags})
		}
	}
	return uses
}

// KeysAfterRepeats returns the keys after each repetition of a keyword. A key
// specification stops at the first, but in "STORE a STORE b" it is b that is written.
func (s *Spec) KeysAfterRepeats(args [][]byte) (uses []KeyUse) {
	for _, spec := range s.Keys {
		if spec.Keyword != "" {
			uses = append(uses, spec.afterRepeats(args)...)
		}
	}
	return uses
}

func (k KeySpec) afterRepeats(args [][]byte) (uses []KeyUse) {
	seen := false
	for at := k.Index; at < len(args); at++ {
		if !Is(args[at], k.Keyword) {
			continue
		}
		if seen {
			k.Index = at
			first, last, step, _ := k.locate(args)
			for i := first; i <= last; i += step {
				uses = append(uses, KeyUse{args[i], k.Flags})
			}
		}
		seen = true
	}
	return uses
}

// KeysLookedUp returns the keys whose absence Redis counts as a miss.
func (s *Spec) KeysLookedUp(args [][]byte) (keys [][]byte) {
	switch {
	case !s.UsesStore() || s.RunsScript:
		return nil
	case s.Lookups != nil:
		return s.Lookups(args)
	}
	for _, spec := range s.Keys {
		first, last, step, _ := spec.locate(args)
		for at := first; at <= last && (spec.Flags&KeyRO != 0 || s.Has(ReadOnly)); at += step {
			keys = append(keys, args[at])
		}
	}
	return keys
}

// LooksUpNothing is the Lookups of a command that looks at a key without reading it.
func LooksUpNothing([][]byte) [][]byte { return nil }

// LooksUpFirst is the Lookups of a write that reads its first key.
func LooksUpFirst(args [][]byte) [][]byte { return args[1:2] }

// LooksUpFirstIf is LooksUpFirst for a command that reads only with some arguments.
func LooksUpFirstIf(reads func(args [][]byte) bool) func([][]byte) [][]byte {
	return func(args [][]byte) [][]byte {
		if reads(args) {
			return args[1:2]
		}
		return nil
	}
}

var keyFlagNames = []string{"RO", "RW", "OW", "RM", "access", "update", "insert", "delete", "not_key", "incomplete", "variable_flags"}

// Names lists the flags as COMMAND does.
func (f KeyFlags) Names() []string { return bitNames(f, keyFlagNames) }

package script

import (
	"bytes"
	"slices"
	"strings"

	"cairn/codec"
	"cairn/types"
)

// Flags is what a script or function declares about itself.
type Flags uint8

// flagNames are in the order of their bits.
var flagNames = []string{"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"}

const (
	noWrites           Flags = 1 << 0
	allowOOM           Flags = 1 << 1
	allowStale         Flags = 1 << 2
	noCluster          Flags = 1 << 3
	allowCrossSlotKeys Flags = 1 << 4
	// undeclared marks a script without a shebang, which is judged by each command that it calls.
	undeclared Flags = 1 << 7
)

// flagNamed returns 0 for an unknown name.
func flagNamed(name string) Flags {
	if bit := slices.Index(flagNames, name); bit >= 0 {
		return 1 << bit
	}
	return 0
}

// Names lists the flags that are set.
func (f Flags) Names() (names []string) {
	for bit, name := range flagNames {
		if f&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// NoWrites reports whether the script has promised only to read.
func (f Flags) NoWrites() bool { return f&noWrites != 0 }

// AllowsStale reports whether the script may run on a replica whose link is down.
func (f Flags) AllowsStale() bool { return f&allowStale != 0 }

// AllowsOOM reports whether the script may add data even while other writes may not.
func (f Flags) AllowsOOM() bool { return f&allowOOM != 0 }

// NeedsRoom reports whether the script must not begin while writes that add data are refused.
func (f Flags) NeedsRoom() bool { return f&(noWrites|allowOOM|undeclared) == 0 }

// Declared is false for a script without a shebang.
func (f Flags) Declared() bool { return f&undeclared == 0 }

// NoCluster reports whether the script refuses to run in a cluster.
func (f Flags) NoCluster() bool { return f&noCluster != 0 }

// AllowsCrossSlotKeys reports whether the script may use all the slots of its node.
func (f Flags) AllowsCrossSlotKeys() bool { return f&(allowCrossSlotKeys|undeclared) != 0 }

// FlagsOf returns what a script's shebang declares, which is nothing if it is malformed.
func FlagsOf(source []byte) Flags {
	if !bytes.HasPrefix(source, []byte(shebangMark)) { // Most have none, and are not copied.
		return undeclared
	}
	flags, _, _ := parseScriptHeader(string(source))
	return flags
}

func (f Flags) admit(r *Request) error {
	if r.ReadOnly && f&(noWrites|undeclared) == 0 {
		return types.Error("ERR Can not execute a script with write flag using *_ro command.")
	}
	return nil
}

const shebangMark = "#!"

// cutShebang splits off a source's first line. The code keeps the line break, so
// that its lines keep their numbers.
func cutShebang(source string) (line, code string, ok bool) {
	end := strings.IndexByte(beforeZero(source), '\n')
	if end < 0 {
		return "", "", false
	}
	return source[:end], source[end:], true
}

// parseScriptHeader returns a script's flags, and the code after them.
func parseScriptHeader(source string) (flags Flags, code string, err error) {
	if !strings.HasPrefix(source, shebangMark) {
		return undeclared, source, nil
	}
	line, code, ok := cutShebang(source)
	if !ok {
		return 0, "", types.Error("ERR Invalid script shebang")
	}
	words, ok := codec.SplitArgs([]byte(line))
	if !ok {
		return 0, "", types.Error("ERR Invalid engine in script shebang")
	}
	if string(words[0]) != shebangMark+"lua" {
		return 0, "", errorf("ERR Unexpected engine in script shebang: %s", words[0])
	}
	for _, word := range words[1:] {
		names, ok := strings.CutPrefix(string(word), "flags=")
		if !ok {
			return 0, "", errorf("ERR Unknown lua shebang option: %s", word)
		}
		if names == "" {
			continue
		}
		for name := range strings.SplitSeq(names, ",") {
			if flagNamed(name) == 0 {
				return 0, "", errorf("ERR Unexpected flag in script shebang: %s", name)
			}
			flags |= flagNamed(name)
		}
	}
	return flags, code, nil
}

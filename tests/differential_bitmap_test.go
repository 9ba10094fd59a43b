package tests

import (
	"strconv"
	"strings"
)

func init() {
	unfitCommands["setbit"] = func(args []string) bool { return len(args) > 2 && growsHuge(args[2]) }
	unfitCommands["bitfield"] = func(args []string) bool {
		for i := 2; i+2 < len(args); i++ {
			if (strings.EqualFold(args[i], "SET") || strings.EqualFold(args[i], "INCRBY")) && growsHuge(args[i+2]) {
				return true
			}
		}
		return false
	}
}

// growsHuge picks out the bit offsets that are valid, but make a string too long to compare often.
func growsHuge(offset string) bool {
	n, err := strconv.ParseUint(offset, 10, 32)
	return err == nil && n > 1<<20
}

package workload

import (
	"regexp"
	"slices"
)

// Repeatable reports whether a command changes only the current database, and
// in the same way on every server.
func Repeatable(args []string) bool {
	switch CommandName(args) {
	case "spop", "select", "move", "swapdb", "flushall", "reset", "quit", "multi", "watch":
		return false
	case "copy":
		return !HasOption(args, "DB")
	}
	return true
}

// ReadsClock reports whether a command's effect depends on when it runs.
func ReadsClock(args []string) bool {
	return slices.ContainsFunc(args, clockWord.MatchString) // A script may call any of its arguments.
}

// clockWord also matches the stream commands that make IDs from the time, or note it.
var clockWord = regexp.MustCompile(`(?i)^(h?p?expire|p?setex|ex|px|restore.*|xreadgroup|x(auto)?claim|xnack|createconsumer|idmp.*|\*)$`)

// Package str has the commands of strings and counters.
package str

import (
	"slices"

	"cairn/server/command"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec { return slices.Concat(strRows(), incrRows(), lcsRows(), setRows()) }

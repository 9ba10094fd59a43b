// Package set has the commands of sets.
package set

import (
	"slices"

	"cairn/server/command"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec { return slices.Concat(setRows(), algebraRows()) }

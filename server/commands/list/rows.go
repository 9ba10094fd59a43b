// Package list has the commands of lists.
package list

import (
	"slices"

	"cairn/server/command"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec { return slices.Concat(listRows(), blockingRows(), popRows()) }

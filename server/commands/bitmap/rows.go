// Package bitmap has the commands of bitmaps and bit fields, which are strings.
package bitmap

import (
	"slices"

	"cairn/server/command"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec { return slices.Concat(bitmapRows(), bitfieldRows()) }

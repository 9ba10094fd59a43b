// Package geo has the commands of positions, which are kept in sorted sets.
package geo

import (
	"slices"

	"cairn/server/command"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec { return slices.Concat(geoRows(), searchRows()) }

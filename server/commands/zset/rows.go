// Package zset has the commands of sorted sets.
package zset

import (
	"slices"

	"cairn/server/command"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec { return slices.Concat(zsetRows(), combineRows(), popRows(), rangeRows()) }

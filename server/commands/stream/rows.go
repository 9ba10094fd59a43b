// Package stream has the commands of streams and their consumer groups.
package stream

import (
	"slices"

	"cairn/server/command"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec {
	return slices.Concat(streamRows(), addRows(), groupRows(), infoRows(), pendingRows(), readRows())
}

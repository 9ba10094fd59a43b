// Package process has the commands of the server's process: SHUTDOWN, TIME, DEBUG and MODULE.
package process

import (
	"slices"

	"cairn/server/command"
	"cairn/server/saves"
)

// family is what the handlers are given.
type family struct {
	saves *saves.Saver
}

// Rows returns the family's part of the command table.
func Rows(saves *saves.Saver) []command.Spec {
	f := &family{saves: saves}
	return slices.Concat(f.processRows(), debugRows())
}

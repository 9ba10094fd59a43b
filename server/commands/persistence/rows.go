// Package persistence has the commands of snapshots, backups and damage.
package persistence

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
	return slices.Concat(backupRows(), damageRows(), f.saveRows())
}

// Package settings has the commands of settings: CONFIG.
package settings

import (
	"cairn/conf"
	"cairn/server/command"
)

// Server is what CONFIG changes.
type Server interface {
	// Reconfigure makes all of the changes, or none.
	Reconfigure(changes []conf.Pair, privileged bool) error
	ResetStats()
}

// family is what the handlers are given.
type family struct {
	server Server
}

// Rows returns the family's part of the command table.
func Rows(server Server) []command.Spec {
	f := &family{server: server}
	return f.settingsRows()
}

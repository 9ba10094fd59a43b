// Package observe has the commands of watching a server: INFO, MONITOR, MEMORY, SLOWLOG and LATENCY.
package observe

import (
	"slices"

	"cairn/server/command"
	"cairn/server/status"
)

// family is what the handlers are given.
type family struct {
	status *status.Reporter
}

// Rows returns the family's part of the command table.
func Rows(status *status.Reporter) []command.Spec {
	f := &family{status: status}
	return slices.Concat(f.infoRows(), latencyRows(), f.memoryRows(), slowlogRows())
}

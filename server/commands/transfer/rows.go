// Package transfer has the commands of moving values between servers: DUMP, RESTORE and MIGRATE.
package transfer

import (
	"slices"

	"cairn/server/command"
)

// family is what the handlers are given.
type family struct {
	peers *Peers
}

// Rows returns the family's part of the command table.
func Rows(peers *Peers) []command.Spec {
	f := &family{peers: peers}
	return slices.Concat(dumpRows(), f.migrateRows(), receiveRows())
}

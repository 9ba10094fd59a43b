// Package replicas has the commands of replication: REPLICAOF, ROLE, FAILOVER, WAIT and PSYNC.
package replicas

import (
	"slices"

	"cairn/server/command"
	"cairn/server/role"
)

// family is what the handlers are given.
type family struct {
	role *role.Role
}

// Rows returns the family's part of the command table.
func Rows(role *role.Role) []command.Spec {
	f := &family{role: role}
	return slices.Concat(f.replicasRows(), f.syncRows())
}

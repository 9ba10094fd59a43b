// Package keyspace has the commands of keys of any type and whole databases, such as DEL, EXPIRE, SORT, SCAN and FLUSHDB.
package keyspace

import (
	"slices"

	"cairn/server/command"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec {
	return slices.Concat(keyspaceRows(), expireRows(), keyRows(), objectRows(), sortRows())
}

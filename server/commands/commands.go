// Package commands has the one list of command families. Each family is a package below this one,
// with its rows beside their handlers.
package commands

import (
	"cairn/server/command"
	"cairn/server/commands/bitmap"
	"cairn/server/commands/bloom"
	"cairn/server/commands/connection"
	"cairn/server/commands/describe"
	"cairn/server/commands/geo"
	"cairn/server/commands/hash"
	"cairn/server/commands/hll"
	"cairn/server/commands/intake"
	"cairn/server/commands/keyspace"
	"cairn/server/commands/list"
	"cairn/server/commands/messaging"
	"cairn/server/commands/observe"
	"cairn/server/commands/persistence"
	"cairn/server/commands/process"
	"cairn/server/commands/replicas"
	"cairn/server/commands/scripting"
	"cairn/server/commands/set"
	"cairn/server/commands/settings"
	"cairn/server/commands/sharding"
	"cairn/server/commands/str"
	"cairn/server/commands/stream"
	"cairn/server/commands/transaction"
	"cairn/server/commands/transfer"
	"cairn/server/commands/users"
	"cairn/server/commands/zset"
	"cairn/server/role"
	"cairn/server/saves"
	"cairn/server/script"
	"cairn/server/status"
)

// Parts is what the families that administer a server are given. The zero value will do for
// a table that is only described, or whose commands are only replayed.
type Parts struct {
	Settings settings.Server
	Status   *status.Reporter
	Saves    *saves.Saver
	Role     *role.Role
	Scripts  *script.Cache
	Peers    *transfer.Peers
}

// NewTable returns all commands.
func NewTable(parts Parts) (table *command.Table) {
	return command.NewTable(
		str.Rows(), bitmap.Rows(), hll.Rows(), bloom.Rows(), hash.Rows(), list.Rows(), set.Rows(), zset.Rows(), geo.Rows(), stream.Rows(),
		keyspace.Rows(), transfer.Rows(parts.Peers), intake.Rows(), transaction.Rows(), scripting.Rows(parts.Scripts), messaging.Rows(),
		connection.Rows(), describe.Rows(), users.Rows(func() *command.Table { return table }), settings.Rows(parts.Settings),
		observe.Rows(parts.Status), process.Rows(parts.Saves), persistence.Rows(parts.Saves), replicas.Rows(parts.Role), sharding.Rows(),
	)
}

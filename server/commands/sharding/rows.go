// Package sharding has the commands of cluster mode: CLUSTER, ASKING and READONLY.
package sharding

import (
	"slices"

	"cairn/server/command"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec { return slices.Concat(shardingRows(), slotsRows(), replayRows()) }

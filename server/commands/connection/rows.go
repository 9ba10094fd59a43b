// Package connection has the commands of a client's connection: HELLO, AUTH, SELECT and CLIENT.
package connection

import (
	"slices"

	"cairn/server/command"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec { return slices.Concat(connectionRows(), clientRows()) }

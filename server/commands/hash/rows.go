// Package hash has the commands of hashes and the deadlines of their fields.
package hash

import (
	"slices"

	"cairn/server/command"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec { return slices.Concat(hashRows(), expiryRows()) }

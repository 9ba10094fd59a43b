// Package users has the commands of users: ACL.
package users

import "cairn/server/command"

// family is what the handlers are given.
type family struct {
	table func() *command.Table
}

// Rows returns the family's part of the command table.
func Rows(table func() *command.Table) []command.Spec {
	f := &family{table: table}
	return f.usersRows()
}

// Package command is what a command is written against: its row (Spec), the table of rows,
// the Call that its handler is given, and the parsing of arguments.
//
// The rows and handlers themselves are in the packages under server/commands, and
// server/executor runs them. Nothing but a row and its handler knows a command by name:
// whatever another part needs to know of it is a field of Spec.
package command

// Package describe has the commands of the command table: COMMAND.
package describe

import (
	"bytes"
	"slices"

	"cairn/codec"
	"cairn/server/command"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec {
	const flags = command.Loading | command.Stale
	unordered := []string{"nondeterministic_output_order"}
	subcommands := []command.Spec{
		{Name: "count", Arity: 2, Flags: flags, Run: commandCount, Summary: "Counts the commands."},
		{Name: "list", Arity: -2, Flags: flags, Tips: unordered, Run: commandList,
			Usage: "[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]", Summary: "Lists the names of commands and subcommands."},
		{Name: "info", Arity: -2, Flags: flags, Tips: unordered, Run: commandInfo,
			Usage: "[command-name ...]", Summary: "Gives the arity, flags and key positions of some commands, or all."},
		{Name: "docs", Arity: -2, Flags: flags, Tips: unordered, Run: commandDocs,
			Usage: "[command-name ...]", Summary: "Gives the summary and arguments of some commands, or all."},
		{Name: "getkeys", Arity: -3, Flags: flags, Run: commandGetKeys,
			Usage: "command [arg ...]", Summary: "Picks the keys out of a command."},
		{Name: "getkeysandflags", Arity: -3, Flags: flags, Run: commandGetKeysAndFlags,
			Usage: "command [arg ...]", Summary: "Picks the keys out of a command, and tells how it uses them."},
		command.HelpRow(),
	}
	connection := []string{"connection"}
	for i := range subcommands {
		subcommands[i].Categories = connection
	}
	return command.Group("server", []command.Spec{
		{Name: "command", Arity: -1, Flags: flags, Categories: connection, Tips: unordered, Run: commandInfo,
			Summary: "Gives the arity, flags and key positions of all commands.", Subcommands: subcommands},
	})
}

func commandCount(c *command.Call) error {
	c.Out.Int(len(c.Table.Top()))
	return nil
}

func commandList(c *command.Call) error {
	wanted, err := parseCommandFilter(c.Args[2:])
	if err != nil {
		return err
	}
	var names []string
	for _, row := range c.Table.Callable() {
		if wanted(row) {
			names = append(names, row.FullName)
		}
	}
	slices.Sort(names)
	c.Out.Strings(names...)
	return nil
}

func parseCommandFilter(args [][]byte) (wanted func(*command.Spec) bool, err error) {
	if len(args) == 0 {
		return func(*command.Spec) bool { return true }, nil
	}
	if len(args) != 3 || !command.Is(args[0], "FILTERBY") {
		return nil, command.ErrSyntax
	}
	switch value := bytes.ToLower(args[2]); {
	case command.Is(args[1], "MODULE"):
		return func(*command.Spec) bool { return false }, nil
	case command.Is(args[1], "ACLCAT"):
		category := command.CategoriesNamed(string(value))
		return func(row *command.Spec) bool { return row.ACLCategories()&category != 0 }, nil
	case command.Is(args[1], "PATTERN"):
		return func(row *command.Spec) bool { return codec.MatchGlob(value, []byte(row.FullName)) }, nil
	}
	return nil, command.ErrSyntax
}

// askedRows returns the rows named after the subcommand, with nil for an unknown
// name. Without names it returns all commands.
func askedRows(c *command.Call) []*command.Spec {
	if len(c.Args) <= 2 {
		return c.Table.Top()
	}
	var rows []*command.Spec
	for _, name := range c.Args[2:] {
		rows = append(rows, c.Table.Named(name))
	}
	return rows
}

func commandInfo(c *command.Call) error {
	describeRows(c, askedRows(c))
	return nil
}

func describeRows(c *command.Call, rows []*command.Spec) {
	c.Out.Array(len(rows))
	for _, row := range rows {
		if row == nil {
			c.Out.Null()
		} else {
			describeRow(c, row)
		}
	}
}

func describeRow(c *command.Call, row *command.Spec) {
	keys := keyRangeOf(row)
	flags, categories := row.Flags.Names(), row.ACLCategories().Names()
	if keys.movable {
		flags = append(flags, "movablekeys")
	}
	for i := range categories {
		categories[i] = "@" + categories[i]
	}
	c.Out.Array(10)
	c.Out.BulkString(row.FullName)
	c.Out.Int(row.Arity)
	c.Out.Statuses(c.Out.Set, flags)
	c.Out.Int(keys.first)
	c.Out.Int(keys.last)
	c.Out.Int(keys.step)
	c.Out.Statuses(c.Out.Set, categories)
	c.Out.Set(len(row.Tips))
	c.Out.BulkStrings(row.Tips...)
	c.Out.Set(len(row.Keys))
	for i := range row.Keys {
		describeKeySpec(c, &row.Keys[i])
	}
	if row.Subcommands == nil {
		c.Out.Set(0)
	} else {
		describeRows(c, row.Children())
	}
}

package server

import (
	"bytes"
	"slices"

	"cairn/codec"
)

func init() {
	const flags = loading | stale
	unordered := []string{"nondeterministic_output_order"}
	subcommands := []command{
		{name: "count", arity: 2, flags: flags, run: commandCount, summary: "Counts the commands."},
		{name: "list", arity: -2, flags: flags, tips: unordered, run: commandList,
			usage: "[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]", summary: "Lists the names of commands and subcommands."},
		{name: "info", arity: -2, flags: flags, tips: unordered, run: commandInfo,
			usage: "[command-name ...]", summary: "Gives the arity, flags and key positions of some commands, or all."},
		{name: "docs", arity: -2, flags: flags, tips: unordered, run: commandDocs,
			usage: "[command-name ...]", summary: "Gives the summary and arguments of some commands, or all."},
		{name: "getkeys", arity: -3, flags: flags, run: commandGetKeys,
			usage: "command [arg ...]", summary: "Picks the keys out of a command."},
		{name: "getkeysandflags", arity: -3, flags: flags, run: commandGetKeysAndFlags,
			usage: "command [arg ...]", summary: "Picks the keys out of a command, and tells how it uses them."},
		helpRow(),
	}
	connection := []string{"connection"}
	for i := range subcommands {
		subcommands[i].categories = connection
	}
	register("server", []command{
		{name: "command", arity: -1, flags: flags, categories: connection, tips: unordered, run: commandInfo,
			summary: "Gives the arity, flags and key positions of all commands.", subcommands: subcommands},
	})
}

// commandFlagNames follow the order of the constants.
var commandFlagNames = []string{
	"write", "readonly", "denyoom", "admin", "pubsub", "noscript", "blocking", "loading", "stale", "skip_monitor",
	"skip_slowlog", "asking", "fast", "no_auth", "no_mandatory_keys", "no_async_loading", "no_multi", "allow_busy",
}

// lookupFullName also finds a subcommand, written as "config|get".
func lookupFullName(name []byte) *command {
	container, subcommand, nested := bytes.Cut(name, []byte("|"))
	found := lookup(commandsByName, container)
	if found != nil && nested {
		return lookup(found.subcommandsByName, subcommand)
	}
	return found
}

func commandCount(c *call) error {
	c.out.Int(len(commandsByName))
	return nil
}

func commandList(c *call) error {
	wanted, err := parseCommandFilter(c.args[2:])
	if err != nil {
		return err
	}
	var names []string
	for _, row := range allCommands {
		if wanted(row) {
			names = append(names, row.fullName)
		}
	}
	slices.Sort(names)
	c.out.Strings(names...)
	return nil
}

func parseCommandFilter(args [][]byte) (wanted func(*command) bool, err error) {
	if len(args) == 0 {
		return func(*command) bool { return true }, nil
	}
	if len(args) != 3 || !is(args[0], "FILTERBY") {
		return nil, errSyntax
	}
	switch value := bytes.ToLower(args[2]); {
	case is(args[1], "MODULE"):
		return func(*command) bool { return false }, nil
	case is(args[1], "ACLCAT"):
		category := categoriesNamed(string(value))
		return func(row *command) bool { return row.aclCategories()&category != 0 }, nil
	case is(args[1], "PATTERN"):
		return func(row *command) bool { return codec.MatchGlob(value, []byte(row.fullName)) }, nil
	}
	return nil, errSyntax
}

// askedRows returns the rows named after the subcommand, with nil for an unknown
// name. Without names it returns all commands.
func (c *call) askedRows() []*command {
	if len(c.args) <= 2 {
		return sortedRows(commandsByName)
	}
	var rows []*command
	for _, name := range c.args[2:] {
		rows = append(rows, lookupFullName(name))
	}
	return rows
}

func commandInfo(c *call) error {
	c.describeRows(c.askedRows())
	return nil
}

func (c *call) describeRows(rows []*command) {
	c.out.Array(len(rows))
	for _, row := range rows {
		if row == nil {
			c.out.Null()
		} else {
			c.describeRow(row)
		}
	}
}

func (c *call) describeRow(row *command) {
	keys := row.keyRange()
	flags, categories := bitNames(row.flags, commandFlagNames), row.aclCategories().names()
	if keys.movable {
		flags = append(flags, "movablekeys")
	}
	for i := range categories {
		categories[i] = "@" + categories[i]
	}
	c.out.Array(10)
	c.out.BulkString(row.fullName)
	c.out.Int(row.arity)
	c.statuses(c.out.Set, flags)
	c.out.Int(keys.first)
	c.out.Int(keys.last)
	c.out.Int(keys.step)
	c.statuses(c.out.Set, categories)
	c.out.Set(len(row.tips))
	c.bulkStrings(row.tips...)
	c.out.Set(len(row.keys))
	for i := range row.keys {
		c.describeKeySpec(&row.keys[i])
	}
	if row.subcommandsByName == nil {
		c.out.Set(0)
	} else {
		c.describeRows(sortedRows(row.subcommandsByName))
	}
}

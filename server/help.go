package server

import (
	"maps"
	"slices"
	"strings"
)

// helpRow is a container's HELP subcommand, which answers from the container's rows.
func helpRow() command {
	return command{name: "help", arity: 2, flags: loading | stale, run: help, summary: "Describes the subcommands."}
}

func help(c *call) error {
	container := lookup(commandsByName, c.args[0])
	lines := []string{strings.ToUpper(container.name) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"}
	if container.run != nil {
		lines = append(lines, "(no subcommand)", "    "+container.summary)
	}
	for _, row := range sortedRows(container.subcommandsByName) {
		if row != c.command {
			lines = append(lines, strings.TrimSpace(strings.ToUpper(row.name)+" "+row.usage), "    "+row.summary)
		}
	}
	c.statuses(c.out.Array, append(lines, "HELP", "    "+c.command.summary))
	return nil
}

func sortedRows(table map[string]*command) []*command {
	return slices.SortedFunc(maps.Values(table), func(a, b *command) int { return strings.Compare(a.name, b.name) })
}

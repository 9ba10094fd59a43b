package command

import "strings"

// HelpRow is a container's HELP subcommand, which answers from the container's rows.
func HelpRow() Spec {
	return Spec{Name: "help", Arity: 2, Flags: Loading | Stale, Run: help, Summary: "Describes the subcommands."}
}

func help(c *Call) error {
	container := c.Table.Named(c.Args[0])
	lines := []string{strings.ToUpper(string(c.Args[0])) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"}
	if container.Run != nil {
		lines = append(lines, "(no subcommand)", "    "+container.Summary)
	}
	for _, row := range container.Children() {
		if row != c.Spec {
			lines = append(lines, strings.TrimSpace(strings.ToUpper(row.Name)+" "+row.Usage), "    "+row.Summary)
		}
	}
	c.Out.Statuses(c.Out.Array, append(lines, "HELP", "    "+c.Spec.Summary))
	return nil
}

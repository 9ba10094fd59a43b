package commands

import (
	"strings"
	"testing"

	"cairn/server/command"
)

// fewestWords is the length of the shortest call that fits.
func fewestWords(a command.Argument) (n int) {
	if a.Optional {
		return 0
	}
	for i, part := range a.Parts {
		if a.Kind == command.BlockArgument || i == 0 {
			n += fewestWords(part)
		} else {
			n = min(n, fewestWords(part))
		}
	}
	if a.Kind == command.ValueArgument || a.Kind == command.KeyArgument {
		n++
	}
	if a.Token != "" {
		n++
	}
	return n
}

func TestEveryRowIsWellFormed(t *testing.T) {
	for _, row := range table.All() {
		arguments, err := command.ParseUsage(row.Usage)
		if err != nil || row.Summary == "" {
			t.Errorf("%s: summary %q, usage: %v", row.FullName, row.Summary, err)
		}
		words := 1 + strings.Count(row.FullName, "|") + fewestWords(command.Argument{Kind: command.BlockArgument, Parts: arguments})
		if row.Run != nil && words != max(row.Arity, -row.Arity) {
			t.Errorf("%s has arity %d, but its usage needs %d words", row.FullName, row.Arity, words)
		}
		for _, name := range row.Categories {
			if command.CategoriesNamed(name) == 0 {
				t.Errorf("%s has the unknown category %s", row.FullName, name)
			}
		}
	}
}

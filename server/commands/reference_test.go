package commands

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"cairn/server/access"
	"cairn/server/command"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/compatibility.md")

var table = NewTable(Parts{})

func TestDocumentationListsTheCommands(t *testing.T) {
	const path, marker = "../../docs/compatibility.md", "<!-- The rest is written by: go test ./server/commands -update -->\n"
	content := readText(t, path)
	prose, _, _ := strings.Cut(content, marker)
	want := prose + marker + missingCommands(access.RedisCommandNames()) + commandTables()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if content != want {
		t.Errorf("%s is out of date: run go test ./server/commands -update", path)
	}
}

func readText(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func asTyped(fullName string) string { return strings.ToUpper(strings.ReplaceAll(fullName, "|", " ")) }

// missingCommands names a container that is missing whole, but not its subcommands.
func missingCommands(redisNames []string) string {
	page, line := "\n## Missing commands\n\nRedis 8.8 has these, and cairn answers that they are unknown.\n\n", ""
	for _, name := range redisNames {
		container, _, nested := strings.Cut(name, "|")
		if table.Named([]byte(name)) == nil && (!nested || table.Named([]byte(container)) != nil) {
			if len(line) > 100 {
				page, line = page+strings.TrimSpace(line)+"\n", ""
			}
			line += "`" + asTyped(name) + "`, "
		}
	}
	return page + strings.TrimSuffix(line, ", ") + ".\n"
}

func commandTables() string {
	rows := slices.DeleteFunc(slices.Clone(table.All()), func(row *command.Spec) bool { return row.Run == nil })
	slices.SortFunc(rows, func(a, b *command.Spec) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(asTyped(a.FullName), asTyped(b.FullName)))
	})
	page := "\n## Commands\n\n`[ ]` is optional, `< | >` is a choice, and `...` repeats what is before it.\n"
	inCell := strings.NewReplacer("|", `\|`).Replace
	for i, row := range rows {
		if i == 0 || rows[i-1].Group != row.Group {
			page += "\n### " + row.Group + "\n\n| Command | Meaning |\n|---|---|\n"
		}
		page += fmt.Sprintf("| `%s` | %s |\n", inCell(strings.TrimSpace(asTyped(row.FullName)+" "+row.Usage)), inCell(row.Summary))
	}
	return page
}

package access

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cairn/conf"
	"cairn/server/acl"
	"cairn/server/command"
)

//go:embed redis-commands.txt
var redisCommands string

// RedisCommandNames includes those that cairn lacks, which ACL files name too.
func RedisCommandNames() []string {
	_, names, _ := strings.Cut(redisCommands, "\n") // The first line is a comment.
	return strings.Fields(names)
}

// foreignCommandNames are those of Valkey 9.1, of Redis 4 to 6, and of RedisBloom, that Redis 8.8 alone lacks.
var foreignCommandNames = strings.Fields(`
	client|capa client|import-source clusterscan cluster|cancelslotmigrations cluster|flushslot cluster|getslotmigrations
	cluster|migrateslots commandlog commandlog|get commandlog|help commandlog|len commandlog|reset delifeq script|show
	host: post stralgo bf.debug`)

// modulePrefixes begin the names of the other commands of the modules that Redis 8 bundles.
var modulePrefixes = []string{"cf.", "cms.", "topk.", "tdigest.", "ft.", "_ft.", "search.", "json.", "ts.", "timeseries."}

// knownNames are all that settings may give as a command's, whether cairn has it or not.
func knownNames() []string { return append(RedisCommandNames(), foreignCommandNames...) }

func newCatalog(table *command.Table) *acl.Catalog {
	var commands []acl.Command
	for _, row := range table.All() {
		commands = append(commands, acl.Command{Name: row.FullName, Categories: row.ACLCategories().Names()})
	}
	catalog := acl.NewCatalog(command.AllCategoryNames, commands, knownNames()...)
	catalog.OtherPrefixes = modulePrefixes
	return catalog
}

// RenameCommands carries out rename-command. A command that cairn lacks may be renamed too, to no effect.
func RenameCommands(table *command.Table, renames []conf.Rename) (problems []error) {
	lacking := slices.DeleteFunc(knownNames(), func(name string) bool {
		return strings.Contains(name, "|") || table.Named([]byte(name)) != nil
	})
	for _, r := range renames {
		err := table.Rename(r.From, r.To)
		if i := slices.Index(lacking, strings.ToLower(r.From)); i >= 0 && errors.Is(err, command.ErrNoSuchCommand) {
			lacking[i] = strings.ToLower(r.To)
		} else if err != nil {
			problems = append(problems, fmt.Errorf("%s: rename-command %.64q: %w", r.Place, r.From, err))
		}
	}
	return problems
}

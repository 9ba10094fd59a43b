package command

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Table finds commands by name. It never changes once it is made.
type Table struct {
	byName     map[string]*Spec
	replayOnly map[string]*Spec
	all        []*Spec
}

// NewTable takes the rows of all families. It panics if a name is taken twice.
func NewTable(families ...[]Spec) *Table {
	t := &Table{byName: map[string]*Spec{}, replayOnly: map[string]*Spec{}}
	rows := slices.Concat(families...)
	for i := range rows {
		if rows[i].container == "" {
			t.enter(&rows[i], nil)
		}
	}
	for i := range rows {
		if rows[i].container != "" {
			t.enter(&rows[i], t.byName[rows[i].container])
		}
	}
	return t
}

func (t *Table) enter(row, container *Spec) {
	names := t.byName
	row.FullName, row.Event, row.effects = row.Name, cmp.Or(row.Event, row.Name), row.fixedEffects()
	if container != nil {
		names, row.FullName, row.Group = container.children, container.Name+"|"+row.Name, container.Group
	}
	if row.Replay == ReplayOnly {
		t.replayOnly[row.Name] = row
		return
	}
	if names[row.Name] != nil {
		panic("the command " + row.FullName + " is declared twice")
	}
	names[row.Name], row.Index, t.all = row, len(t.all), append(t.all, row)
	if row.Subcommands != nil {
		row.children = map[string]*Spec{}
	}
	for i := range row.Subcommands {
		t.enter(&row.Subcommands[i], row)
	}
}

// All returns every row, subcommands too, in the order of Spec.Index.
func (t *Table) All() []*Spec { return t.all }

// Top returns the rows that are not subcommands, by name.
func (t *Table) Top() []*Spec { return sortedRows(t.byName) }

func sortedRows(names map[string]*Spec) []*Spec {
	return slices.SortedFunc(maps.Values(names), func(a, b *Spec) int { return strings.Compare(a.Name, b.Name) })
}

// Runnable lists what the table can run, subcommands as "config|get".
func (t *Table) Runnable() (names []string) {
	for _, row := range t.all {
		if row.Run != nil {
			names = append(names, row.FullName)
		}
	}
	slices.Sort(names)
	return names
}

// Named takes a name such as "get" or "config|get", in any case. It returns nil for an unknown one.
func (t *Table) Named(fullName []byte) *Spec {
	name, subcommand, nested := bytes.Cut(fullName, []byte("|"))
	found := lookup(t.byName, name)
	if found != nil && nested {
		return lookup(found.children, subcommand)
	}
	return found
}

// Find returns the row that args ask for. With an error about arity it returns the row too.
func (t *Table) Find(args [][]byte) (*Spec, error) {
	found := lookup(t.byName, args[0])
	if found == nil {
		return nil, unknownCommand(args)
	}
	if found.children != nil && len(args) > 1 {
		container := found
		if found = lookup(container.children, args[1]); found == nil {
			return nil, Errorf("ERR unknown subcommand '%s'. Try %s HELP.", QuoteArg(args[1], 128), strings.ToUpper(container.Name))
		}
	}
	return found, found.checkArity(args)
}

// FindReplayed is Find for a command that Redis has logged.
func (t *Table) FindReplayed(args [][]byte) (*Spec, error) {
	if found := lookup(t.replayOnly, args[0]); found != nil {
		return found, found.checkArity(args)
	}
	return t.Find(args)
}

func (s *Spec) checkArity(args [][]byte) error {
	if n := len(args); n != s.Arity && (s.Arity > 0 || n < -s.Arity) {
		return s.ErrArity()
	}
	return nil
}

// lookup finds a name in any case.
func lookup(names map[string]*Spec, name []byte) *Spec {
	var lower [32]byte
	if len(name) > len(lower) {
		return nil
	}
	for i, c := range name {
		if lower[i] = c; c-'A' < 26 {
			lower[i] += 'a' - 'A'
		}
	}
	return names[string(lower[:len(name)])]
}

func unknownCommand(args [][]byte) error {
	const shownBytes = 128
	text := fmt.Sprintf("ERR unknown command '%s'", QuoteArg(args[0], shownBytes))
	var shown []byte
	for _, arg := range args[1:] {
		if len(shown) >= shownBytes {
			break
		}
		shown = fmt.Appendf(shown, "'%s' ", QuoteArg(arg, shownBytes-len(shown)))
	}
	if len(args) > 1 {
		text += ", with args beginning with: " + string(shown)
	}
	return Error(text)
}

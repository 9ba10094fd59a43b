package command

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Table finds commands by name. It never changes once commands run.
type Table struct {
	// declared has the commands under their usual names, and byName under those that rename-command has left them.
	declared, byName map[string]*Spec
	replayOnly       map[string]*Spec
	all              []*Spec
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
	t.declared = maps.Clone(t.byName)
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

// Rename makes a command answer to another name, or to none for "". Its row keeps the usual name,
// which is the one in ACL rules, statistics and COMMAND. The errors do not show the new name.
func (t *Table) Rename(from, to string) error {
	row := lookup(t.byName, []byte(from))
	if row == nil {
		return ErrNoSuchCommand
	}
	if taken := lookup(t.byName, []byte(to)); taken != nil && taken != row {
		return fmt.Errorf("the command %s already has that name; choose another", taken.Name)
	}
	if len(to) > maxNameBytes {
		return fmt.Errorf("a name may have at most %d bytes; choose a shorter one", maxNameBytes)
	}
	delete(t.byName, string(appendLower(nil, []byte(from))))
	if to != "" {
		t.byName[string(appendLower(nil, []byte(to)))] = row
	}
	return nil
}

// ErrNoSuchCommand is Rename's error for a name that no command has.
var ErrNoSuchCommand = errors.New("no command has that name; correct it, or remove the line")

// Callable returns the rows that a client can reach, subcommands too.
func (t *Table) Callable() (rows []*Spec) {
	for _, row := range t.Top() {
		rows = append(append(rows, row), row.Children()...)
	}
	return rows
}

// All returns every row, subcommands too, in the order of Spec.Index.
func (t *Table) All() []*Spec { return t.all }

// Top returns the callable rows that are not subcommands, by name.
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
func (t *Table) Find(args [][]byte) (*Spec, error) { return resolve(lookup(t.byName, args[0]), args) }

// resolve goes on from the row that args[0] names, which may be nil.
func resolve(found *Spec, args [][]byte) (*Spec, error) {
	if found == nil {
		return nil, unknownCommand(args)
	}
	if found.children != nil && len(args) > 1 {
		if found = lookup(found.children, args[1]); found == nil {
			return nil, Errorf("ERR unknown subcommand '%s'. Try %s HELP.", QuoteArg(args[1], 128), bytes.ToUpper(args[0]))
		}
	}
	return found, found.checkArity(args)
}

// FindReplayed is Find for a command that Redis has logged. Redis logs a client's command under
// the name that the client used, and one that it has made up, such as the DEL of an expiry, under the usual name.
func (t *Table) FindReplayed(args [][]byte) (*Spec, error) {
	for _, names := range [...]map[string]*Spec{t.replayOnly, t.byName, t.declared} {
		if found := lookup(names, args[0]); found != nil {
			return resolve(found, args)
		}
	}
	return nil, fmt.Errorf("%w (if Redis has renamed it, cairn needs the same rename-command)", unknownCommand(args))
}

func (s *Spec) checkArity(args [][]byte) error {
	if n := len(args); n != s.Arity && (s.Arity > 0 || n < -s.Arity) {
		return s.ErrArity()
	}
	return nil
}

// maxNameBytes leaves room for a new name that is a long random text.
const maxNameBytes = 1024

// lookup finds a name in any case.
func lookup(names map[string]*Spec, name []byte) *Spec {
	if len(name) > maxNameBytes {
		return nil
	}
	var room [32]byte
	return names[string(appendLower(room[:0], name))]
}

func appendLower(lower, name []byte) []byte {
	for _, c := range name {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		lower = append(lower, c)
	}
	return lower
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

package command

import (
	"math"

	"cairn/codec"
)

// AllDatabases stands for every database, in a list of those that a command uses.
const AllDatabases = -1

// DatabasesUsed appends the databases that a client needs permission for. Unless the row
// says otherwise, that is the selected one for a command on data, and none for any other.
func (s *Spec) DatabasesUsed(used []int, args [][]byte, selected int) []int {
	switch {
	case s.Databases != nil:
		return append(used, s.Databases(args, selected)...)
	case s.Has(Write|ReadOnly) || s.effects&NamesKeys != 0:
		return append(used, selected)
	}
	return used
}

// DatabasesNamed leaves out an argument that is no database's number, which the handler refuses.
func DatabasesNamed(args ...[]byte) (named []int) {
	for _, arg := range args {
		if db, ok := codec.ParseInt(arg); ok && db >= 0 && db <= math.MaxInt32 {
			named = append(named, int(db))
		}
	}
	return named
}

// ArgumentsAreDatabases is the Databases of a row whose arguments all name one.
func ArgumentsAreDatabases(args [][]byte, _ int) []int { return DatabasesNamed(args[1:]...) }

package script

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Redis up to 6 logged a script itself, and so made every run of it alike: its random numbers
// began anew, and the replies of these commands were sorted.
var sortedCommands = []string{"hkeys", "hvals", "keys", "sdiff", "sinter", "smembers", "sunion"}

// sortIfUnordered sorts the reply of the command just called, if that is one of sortedCommands.
func (m *machine) sortIfUnordered(result lua.LValue) {
	table, isTable := result.(*lua.LTable)
	if !isTable || !slices.Contains(sortedCommands, strings.ToLower(string(m.args[0]))) {
		return
	}
	items := make([]lua.LString, table.Len())
	for i := range items {
		items[i], _ = table.RawGetInt(i + 1).(lua.LString)
	}
	slices.Sort(items)
	for i, item := range items {
		table.RawSetInt(i+1, item)
	}
}

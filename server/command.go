package server

import (
	"slices"

	"cairn/storage"
)

// command is one row of the command table. Dispatch, locking, events, COMMAND
// and the documentation all read it.
type command struct {
	name string // In lower case.
	// arity counts the name too. A negative one is a minimum.
	arity int
	flags commandFlags
	// mayWrite gives a write transaction to a command that Redis does not flag as a write.
	mayWrite bool
	// controlsTransaction runs the command at once after MULTI, instead of queueing it.
	controlsTransaction bool
	// ownsTransactions leaves it to the handler to run its transactions.
	ownsTransactions bool
	keys             []keySpec
	// event is what the command's writes raise. The default is its name.
	event string
	// secret reports whether args[i] must be hidden from MONITOR and the slow log. See secretFrom.
	secret func(args [][]byte, i int) bool
	// categories are the ACL categories that follow neither from flags nor from the group.
	categories []string
	tips       []string
	// usage is the arguments: lower-case names, upper-case tokens, [optional],
	// <one | of>, and "..." after what repeats.
	usage   string
	summary string
	run     func(*call) error
	// subcommands make the row a container. It then needs run only if it works alone.
	subcommands []command

	// These are set by register.
	fullName          string // "config|get" for a subcommand.
	group             string
	index             int // In allCommands.
	subcommandsByName map[string]*command
}

type commandFlags uint32

// The flags are Redis's, in the order in which COMMAND lists them.
const (
	write commandFlags = 1 << iota
	readonly
	denyOOM
	admin
	pubsubFlag
	noScript
	blocking
	loading
	stale
	skipMonitor
	skipSlowlog
	asking
	fast
	noAuth
	noMandatoryKeys
	noAsyncLoading
	noMulti
	allowBusy
)

var (
	commandsByName = map[string]*command{}
	allCommands    []*command // With subcommands.
)

// register adds rows to the table. Each family's file calls it from init.
func register(group string, rows []command) {
	for i := range rows {
		commandsByName[rows[i].name] = enter(&rows[i], group, "")
	}
}

// registerUnder adds subcommands to a container that another file declares,
// whether before or after.
func registerUnder(container, group string, rows []command) {
	for i := range rows {
		subcommandsOf(container)[rows[i].name] = enter(&rows[i], group, container+"|")
	}
}

var subcommandTables = map[string]map[string]*command{}

func subcommandsOf(container string) map[string]*command {
	if subcommandTables[container] == nil {
		subcommandTables[container] = map[string]*command{}
	}
	return subcommandTables[container]
}

func enter(row *command, group, prefix string) *command {
	row.fullName, row.group, row.index = prefix+row.name, group, len(allCommands)
	allCommands = append(allCommands, row)
	if row.event == "" {
		row.event = row.name
	}
	if row.subcommands != nil {
		row.subcommandsByName = subcommandsOf(row.name)
		registerUnder(row.name, group, row.subcommands)
	}
	return row
}

// lookup finds a name in any case.
func lookup(table map[string]*command, name []byte) *command {
	var lower [32]byte
	if len(name) > len(lower) {
		return nil
	}
	for i, c := range name {
		if lower[i] = c; c-'A' < 26 {
			lower[i] += 'a' - 'A'
		}
	}
	return table[string(lower[:len(name)])]
}

func (c *command) errArity() error {
	return errorf("ERR wrong number of arguments for '%s' command", c.fullName)
}

// usesStore reports whether the handler runs within a transaction.
func (c *command) usesStore() bool { return c.flags&(write|readonly) != 0 || c.mayWrite }

func (c *command) access() storage.Access {
	if c.flags&write != 0 || c.mayWrite {
		return storage.Write
	}
	return storage.Read
}

// appendKeys appends the arguments that are keys. It passes over a malformed
// list of them, which the handler reports.
func (c *command) appendKeys(keys, args [][]byte) [][]byte {
	for i := range c.keys {
		first, last, step, _ := c.keys[i].locate(args)
		keys = slices.Grow(keys, max(0, last-first)/step+1)
		for at := first; at <= last; at += step {
			keys = append(keys, args[at])
		}
	}
	return keys
}

// CommandNames lists what the table can run, subcommands as "config|get".
func CommandNames() []string {
	var names []string
	for _, c := range allCommands {
		if c.run != nil {
			names = append(names, c.fullName)
		}
	}
	slices.Sort(names)
	return names
}

package command

import (
	"slices"

	"cairn/server/script"
	"cairn/storage"
)

// Handler runs a command. Call says what it may rely on.
type Handler func(*Call) error

// Spec is one row of the command table. Most rows set only the first group of fields.
type Spec struct {
	Name string // In lower case.
	// Arity counts the name too. A negative one is a minimum.
	Arity int
	Flags Flags
	Keys  []KeySpec
	// Event is what the command's writes raise. The default is its name.
	Event string
	Run   Handler
	// Usage is the arguments: lower-case names, upper-case tokens, [optional],
	// <one | of>, and "..." after what repeats.
	Usage   string
	Summary string
	// Categories are the ACL categories that follow neither from Flags nor from the group.
	Categories []string
	Tips       []string
	// Subcommands make the row a container. It then needs Run only if it works alone.
	Subcommands []Spec

	// MayWrite gives a write transaction to a command that Redis does not flag as a write.
	MayWrite bool
	// OwnsTransactions leaves it to the handler to run its transactions.
	OwnsTransactions bool
	// ControlsTransaction runs the command at once after MULTI, instead of queueing it.
	ControlsTransaction bool
	// RunsQueue has the command admitted and routed as all the commands that MULTI has queued.
	RunsQueue bool
	// RunsScript marks a command whose reads are those of the commands that it calls.
	RunsScript bool
	// ScriptFlags, if set, returns what the script that would run has declared, unless there is no such script.
	ScriptFlags func(args [][]byte) (flags script.Flags, found bool)

	// WhileSubscribed allows the command to a RESP2 client that has subscriptions.
	WhileSubscribed bool
	// ProbesHealth marks the command by whose reply Sentinel judges a server.
	ProbesHealth bool
	// KeepsAsking and KeepsCaching do not use up an earlier ASKING or CLIENT CACHING.
	KeepsAsking, KeepsCaching bool
	// MovesKeys has a cluster serve the command on both sides of a moving slot, wherever its keys are.
	MovesKeys bool
	// GrantsBus marks the command that a user must be allowed in order to use the cluster's bus.
	GrantsBus bool
	// Unrouted has a cluster serve the command on any node, whatever its keys.
	Unrouted bool

	// Channels, if set, returns those that the client needs permission for.
	Channels func(args [][]byte) (names [][]byte, arePatterns bool)
	// Databases, if set, returns those that the client needs permission for. See DatabasesUsed.
	Databases func(args [][]byte, selected int) []int
	// Lookups, if set, returns the keys whose absence Redis announces as a miss. The default is those that are only read.
	Lookups func(args [][]byte) [][]byte
	// Secret, if set, reports whether args[i] must be hidden from MONITOR and the slow log. See SecretFrom.
	Secret func(args [][]byte, i int) bool

	// Echo follows a handler that has changed something, while a Redis is a replica. It writes commands that do
	// the same there, whenever they run. The default is EchoAsSent.
	Echo func(*Call)

	// Replay says whether the command is run when it comes from an AOF or from a Redis that is followed.
	Replay Replay
	// RunReplayed, if set, then takes the place of Run. It is for what Redis logs but would not accept.
	RunReplayed Handler

	// Group, Under and NewTable set the rest.
	Group     string
	FullName  string // "config|get" for a subcommand.
	Index     int    // In Table.All.
	container string
	children  map[string]*Spec
	effects   Effects
}

// Replay is how a command that Redis has logged is treated.
type Replay uint8

const (
	// ReplayIfWrite runs a command with the flag Write, and fails for any other.
	ReplayIfWrite Replay = iota
	// ReplayAlways runs it whatever its flags.
	ReplayAlways
	// ReplaySkip passes over it, since it changes no data.
	ReplaySkip
	// ReplayNever fails, since Redis logs its effects in its place.
	ReplayNever
	// ReplayOnly runs it, but hides it from clients.
	ReplayOnly
	// ReplayForScripts runs it where scripts are replayed, and otherwise passes over it.
	ReplayForScripts
)

// Flags are Redis's flags of a command.
type Flags uint32

// The flags are in the order in which COMMAND lists them.
const (
	Write Flags = 1 << iota
	ReadOnly
	DenyOOM
	Admin
	PubSub
	NoScript
	Blocking
	Loading
	Stale
	SkipMonitor
	SkipSlowlog
	Asking
	Fast
	NoAuth
	NoMandatoryKeys
	NoAsyncLoading
	NoMulti
	AllowBusy
)

var flagNames = []string{
	"write", "readonly", "denyoom", "admin", "pubsub", "noscript", "blocking", "loading", "stale", "skip_monitor",
	"skip_slowlog", "asking", "fast", "no_auth", "no_mandatory_keys", "no_async_loading", "no_multi", "allow_busy",
}

// Names lists the flags as COMMAND does.
func (f Flags) Names() []string { return bitNames(f, flagNames) }

// Has reports whether the row has any of the flags.
func (s *Spec) Has(flags Flags) bool { return s.Flags&flags != 0 }

// ErrArity is the error for a wrong number of arguments.
func (s *Spec) ErrArity() error {
	return Errorf("ERR wrong number of arguments for '%s' command", s.FullName)
}

// UsesStore reports whether the handler runs within a transaction.
func (s *Spec) UsesStore() bool { return s.Has(Write|ReadOnly) || s.MayWrite }

// Access is how the command's transaction locks its keys.
func (s *Spec) Access() storage.Access {
	if s.Has(Write) || s.MayWrite {
		return storage.Write
	}
	return storage.Read
}

// Children returns a container's subcommands by name, and nil for any other row.
func (s *Spec) Children() []*Spec { return sortedRows(s.children) }

// Group gives rows the group under which COMMAND DOCS and the manual list them.
func Group(name string, rows []Spec) []Spec {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i].Group = name
	}
	return rows
}

// Under makes rows subcommands of a container that is declared elsewhere.
func Under(container string, rows []Spec) []Spec {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i].container = container
	}
	return rows
}

package transfer

import (
	"errors"
	"io"
	"slices"

	"cairn/codec/rdb"
	"cairn/dump"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/types/kinds"
)

const (
	errBadPayload command.Error = "ERR Bad data format"
	errBusyKey    command.Error = "BUSYKEY Target key name already exists."
)

func dumpRows() []command.Spec {
	const usage = "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]"
	replaced, dangerous := command.FirstKey(command.KeyOW|command.KeyUpdate), []string{"dangerous"}
	return slices.Concat(command.Group("generic", []command.Spec{
		{Name: "dump", Arity: 2, Flags: command.ReadOnly, Keys: command.FirstKey(command.KeyRO | command.KeyAccess),
			Tips: []string{"nondeterministic_output"}, Run: executor.Bind(dumpKey),
			Usage: "key", Summary: "Returns a key's value in the form that RESTORE takes."},
		{Name: "restore", Arity: -4, Flags: command.Write | command.DenyOOM, Keys: replaced, Categories: dangerous, Run: executor.Bind(restoreKey),
			Echo: echoRestore, Usage: usage, Summary: "Creates a key from what DUMP returned."},
	}), command.Group("server", []command.Spec{
		{Name: "restore-asking", Arity: -4, Flags: command.Write | command.DenyOOM | command.Asking, Keys: replaced, Event: "restore",
			Categories: []string{"keyspace", "dangerous"}, Run: executor.Bind(restoreKey),
			Echo: echoRestore, Usage: usage, Summary: "Creates a key as RESTORE does, also in a slot that is being imported."},
	}))
}

func dumpKey(c *executor.Call) error {
	key := c.Tx.Key(c.Args[1])
	if !kinds.HasValue(key) {
		c.Out.Null()
		return nil
	}
	start := c.Out.Mark()
	err := dump.WritePayload(c.Out, key, true)
	c.Out.EncloseBulk(start)
	return err
}

// parseRestoreOptions checks IDLETIME and FREQ and then drops them: they serve only eviction.
func parseRestoreOptions(args [][]byte) (replace, absolute bool, err error) {
	var idle, frequent bool
	for ; len(args) > 0; args = args[1:] {
		switch {
		case command.Is(args[0], "REPLACE"):
			replace = true
		case command.Is(args[0], "ABSTTL"):
			absolute = true
		case command.Is(args[0], "IDLETIME") && len(args) > 1 && !frequent:
			args, idle = args[1:], true
			if n, invalid := command.ParseInt(args[0]); invalid != nil {
				err = invalid
			} else if n < 0 {
				err = command.Error("ERR Invalid IDLETIME value, must be >= 0")
			}
		case command.Is(args[0], "FREQ") && len(args) > 1 && !idle:
			args, frequent = args[1:], true
			if n, invalid := command.ParseInt(args[0]); invalid != nil {
				err = invalid
			} else if n < 0 || n > 255 {
				err = command.Error("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			err = command.ErrSyntax
		}
		if err != nil {
			break
		}
	}
	return replace, absolute, err
}

func restoreKey(c *executor.Call) error {
	replace, absolute, err := parseRestoreOptions(c.Args[4:])
	if err != nil {
		return err
	}
	draft := c.Tx.Draft()
	// The copy that an unfinished MIGRATE left on another node must not be moved back unasked.
	if !replace && (c.Tx.Key(c.Args[1]).Exists() || c.Spec.Has(command.Asking) && isDeparting(c, c.Args[1])) {
		return errBusyKey
	}
	deadline, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	} else if deadline < 0 {
		return command.Error("ERR Invalid TTL value, must be >= 0")
	}
	if err := readPayload(c, draft, c.Args[3]); err != nil {
		return err
	}
	if deadline != 0 && !absolute {
		deadline += c.Tx.Now() // As in Redis, a sum that overflows has passed.
	}
	c.Out.OK()
	key := c.OpenTarget(c.Tx.DB(), c.Args[1], replace)
	if !draft.Exists() || deadline != 0 && deadline <= c.Tx.ExpiryTime() {
		key.Delete()
		return nil
	}
	if deadline != 0 {
		draft.SetDeadline(deadline)
	}
	command.ClaimKey(key, replace)
	draft.MoveTo(key, "")
	return nil
}

// echoRestore writes the value anew, since the replica may not read the format in which it came.
func echoRestore(c *command.Call) {
	if key := c.Tx.Key(c.Args[1]); key.Exists() {
		command.EchoValue(key, c.Args[4:]...)
	} else {
		command.EchoDeletion(c)
	}
}

func payloadError(err error) error {
	if errors.Is(err, rdb.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, rdb.ErrTooLong) {
		return errBadPayload
	}
	if unsupported, ok := errors.AsType[dump.UnsupportedError](err); ok {
		return command.Errorf("%v: %v", errBadPayload, unsupported)
	}
	return err
}

package server

import (
	"errors"
	"io"

	"cairn/codec/rdb"
	"cairn/dump"
)

const (
	errBadPayload replyError = "ERR Bad data format"
	errBusyKey    replyError = "BUSYKEY Target key name already exists."
)

func init() {
	const usage = "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]"
	replaced, dangerous := firstKey(keyOW|keyUpdate), []string{"dangerous"}
	register("generic", []command{
		{name: "dump", arity: 2, flags: readonly, keys: firstKey(keyRO | keyAccess), tips: []string{"nondeterministic_output"}, run: dumpKey,
			usage: "key", summary: "Returns a key's value in the form that RESTORE takes."},
		{name: "restore", arity: -4, flags: write | denyOOM, keys: replaced, categories: dangerous, run: restoreKey,
			usage: usage, summary: "Creates a key from what DUMP returned."},
	})
	register("server", []command{
		{name: "restore-asking", arity: -4, flags: write | denyOOM | asking, keys: replaced, event: "restore",
			categories: []string{"keyspace", "dangerous"}, run: restoreKey,
			usage: usage, summary: "Creates a key as RESTORE does, also in a slot that is being imported."},
	})
}

func dumpKey(c *call) error {
	key := c.tx.Key(c.args[1])
	if !dump.HasValue(key) {
		c.out.Null()
		return nil
	}
	start := c.out.Mark()
	err := dump.WritePayload(c.out, key, true)
	c.out.EncloseBulk(start)
	return err
}

// parseRestoreOptions checks IDLETIME and FREQ and then drops them: they serve only eviction.
func parseRestoreOptions(args [][]byte) (replace, absolute bool, err error) {
	var idle, frequent bool
	for ; len(args) > 0; args = args[1:] {
		switch {
		case is(args[0], "REPLACE"):
			replace = true
		case is(args[0], "ABSTTL"):
			absolute = true
		case is(args[0], "IDLETIME") && len(args) > 1 && !frequent:
			args, idle = args[1:], true
			if n, invalid := parseInt(args[0]); invalid != nil {
				err = invalid
			} else if n < 0 {
				err = replyError("ERR Invalid IDLETIME value, must be >= 0")
			}
		case is(args[0], "FREQ") && len(args) > 1 && !idle:
			args, frequent = args[1:], true
			if n, invalid := parseInt(args[0]); invalid != nil {
				err = invalid
			} else if n < 0 || n > 255 {
				err = replyError("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			err = errSyntax
		}
		if err != nil {
			break
		}
	}
	return replace, absolute, err
}

func restoreKey(c *call) error {
	replace, absolute, err := parseRestoreOptions(c.args[4:])
	if err != nil {
		return err
	}
	draft := c.tx.Draft()
	// The copy that an unfinished MIGRATE left on another node must not be moved back unasked.
	if !replace && (c.tx.Key(c.args[1]).Exists() || c.command.flags&asking != 0 && c.isDeparting(c.args[1])) {
		return errBusyKey
	}
	deadline, err := parseInt(c.args[2])
	if err != nil {
		return err
	} else if deadline < 0 {
		return replyError("ERR Invalid TTL value, must be >= 0")
	}
	if err := c.readPayload(draft, c.args[3]); err != nil {
		return err
	}
	if deadline != 0 && !absolute {
		deadline += c.tx.Now() // As in Redis, a sum that overflows has passed.
	}
	c.out.OK()
	key := c.openTarget(c.tx.DB(), c.args[1], replace)
	if !draft.Exists() || deadline != 0 && deadline <= c.tx.ExpiryTime() {
		key.Delete()
		return nil
	}
	if deadline != 0 {
		draft.SetDeadline(deadline)
	}
	claimKey(key, replace)
	draft.MoveTo(key, "")
	return nil
}

func payloadError(err error) error {
	if errors.Is(err, rdb.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, rdb.ErrTooLong) {
		return errBadPayload
	}
	if unsupported, ok := errors.AsType[dump.UnsupportedError](err); ok {
		return errorf("%v: %v", errBadPayload, unsupported)
	}
	return err
}

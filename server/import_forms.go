package server

import (
	"cmp"
	"slices"
	"strconv"

	"cairn/codec"
	"cairn/types"
)

// replayedForms take the place of the table's rows, for what only an AOF may say.
var replayedForms = map[string]*command{}

func init() {
	for _, row := range []command{
		{name: "xadd", arity: -5, run: replayXadd},
		{name: "xtrim", arity: -4, run: replayXtrim},
		{name: "xidmprecord", arity: -5, run: replayXidmprecord},
	} {
		row.fullName, row.event, row.flags, row.keys = row.name, row.name, write, firstKey(keyRW)
		replayedForms[row.name] = &row
	}
}

// dropSettledOptions removes the options that did their work when XADD or XTRIM first
// ran, and returns them with what follows. Redis logs the exact threshold but leaves
// LIMIT in, and logs the entry's ID but leaves IDMP in. It accepts neither from a client.
func (c *call) dropSettledOptions() (a addition, rest [][]byte, err error) {
	kept := slices.Clone(c.args[:2])
	for rest = c.args[2:]; len(rest) > 0; {
		taken, err := a.takeOption(rest)
		if err != nil {
			return a, nil, err
		} else if taken == 0 {
			break
		}
		if option := rest[0]; !is(option, "LIMIT") && !is(option, "IDMP") && !is(option, "IDMPAUTO") {
			kept = append(kept, rest[:taken]...)
		}
		rest = rest[taken:]
	}
	c.args = append(kept, rest...)
	return a, rest, nil
}

func replayXtrim(c *call) error {
	if _, _, err := c.dropSettledOptions(); err != nil {
		return err
	}
	return xtrim(c)
}

func replayXadd(c *call) error {
	a, rest, err := c.dropSettledOptions()
	switch {
	case err != nil:
		return err
	case a.producer == nil || len(rest) == 0:
		return xadd(c)
	case len(rest)%2 == 0:
		return c.command.errArity()
	case a.token == nil:
		a.token = types.AppendContentToken(nil, rest[1:])
	}
	// Only a repeat is logged without its ID. It added nothing, even if a rewrite has lost its token since.
	if is(rest[0], "*") {
		stream, err := c.existingStream(c.args[1])
		if err == nil {
			stream.Duplicate(a.producer, a.token)
		}
		return err
	}
	if err := xadd(c); err != nil {
		return err
	}
	return c.rememberToken(a.producer, a.token, rest[0])
}

func replayXidmprecord(c *call) error { return c.rememberToken(c.args[2], c.args[3], c.args[4]) }

// rememberToken notes which producer and token an entry of the command's stream came with.
func (c *call) rememberToken(producer, token, entry []byte) error {
	id, idErr := parseID(entry)
	stream, err := c.existingStream(c.args[1])
	if err = cmp.Or(idErr, err); err != nil {
		return err
	}
	stream.Record(producer, token, id)
	return nil
}

// capFieldDeadline brings a field's deadline from Valkey, which may lie beyond the year 4000, within Redis's range.
func capFieldDeadline(command string, args [][]byte) {
	at := 2
	if command == "hsetex" {
		at = 3 + slices.IndexFunc(args[2:], func(arg []byte) bool { return is(arg, "PXAT") || is(arg, "FIELDS") })
		if at < 3 || at == len(args) || !is(args[at-1], "PXAT") {
			return
		}
	}
	if deadline, _ := codec.ParseInt(args[at]); deadline > maxFieldDeadline {
		args[at] = strconv.AppendInt(nil, maxFieldDeadline, 10)
	}
}

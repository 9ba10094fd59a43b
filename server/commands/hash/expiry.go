package hash

import (
	"cairn/server/command"
	"cairn/types/hash"
)

func expiryRows() []command.Spec {
	const (
		fields     = "FIELDS numfields field [field ...]"
		conditions = " [NX | XX | GT | LT] " + fields
	)
	updated, inspected := command.FirstKey(command.KeyRW|command.KeyUpdate), command.FirstKey(command.KeyRO|command.KeyAccess)
	varying := []string{"nondeterministic_output"}
	return command.Group("hash", []command.Spec{
		{Name: "hexpire", Arity: -6, Flags: command.Write | command.Fast, Keys: updated, Run: expireFields(command.InSeconds),
			Echo: command.EchoedWithin, Usage: "key seconds" + conditions, Summary: "Makes fields expire after some seconds."},
		{Name: "hpexpire", Arity: -6, Flags: command.Write | command.Fast, Keys: updated, Run: expireFields(command.InMilliseconds),
			Echo: command.EchoedWithin, Usage: "key milliseconds" + conditions, Summary: "Makes fields expire after some milliseconds."},
		{Name: "hexpireat", Arity: -6, Flags: command.Write | command.Fast, Keys: updated, Run: expireFields(command.AtSecond),
			Echo: command.EchoedWithin, Usage: "key unix-time-seconds" + conditions, Summary: "Makes fields expire at a Unix second."},
		{Name: "hpexpireat", Arity: -6, Flags: command.Write | command.Fast, Keys: updated,
			RunReplayed: replayHpexpireat, Run: expireFields(command.AtMillisecond),
			Echo: command.EchoedWithin, Usage: "key unix-time-milliseconds" + conditions, Summary: "Makes fields expire at a Unix millisecond."},
		{Name: "hpersist", Arity: -5, Flags: command.Write | command.Fast, Keys: updated, Run: onEachField(persistField),
			Echo: command.EchoedWithin, Usage: "key " + fields, Summary: "Removes the deadlines of fields."},
		{Name: "httl", Arity: -5, Flags: command.ReadOnly | command.Fast, Keys: inspected, Tips: varying, Run: showFieldDeadlines(command.InSeconds),
			Usage: "key " + fields, Summary: "Returns the seconds that fields have left."},
		{Name: "hpttl", Arity: -5, Flags: command.ReadOnly | command.Fast, Keys: inspected, Tips: varying, Run: showFieldDeadlines(command.InMilliseconds),
			Usage: "key " + fields, Summary: "Returns the milliseconds that fields have left."},
		{Name: "hexpiretime", Arity: -5, Flags: command.ReadOnly | command.Fast, Keys: inspected, Run: showFieldDeadlines(command.AtSecond),
			Usage: "key " + fields, Summary: "Returns the deadlines of fields as Unix seconds."},
		{Name: "hpexpiretime", Arity: -5, Flags: command.ReadOnly | command.Fast, Keys: inspected, Run: showFieldDeadlines(command.AtMillisecond),
			Usage: "key " + fields, Summary: "Returns the deadlines of fields as Unix milliseconds."},
		{Name: "hgetdel", Arity: -5, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyAccess | command.KeyDelete),
			Event: "hdel", Run: onEachField(takeField),
			Echo: echoHgetdel, Usage: "key " + fields, Summary: "Returns the values of fields, and removes them."},
		{Name: "hgetex", Arity: -5, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyAccess | command.KeyUpdate),
			Event: "hpersist", Run: hgetex,
			Echo: command.EchoedWithin, Usage: "key [" + command.ExpiryUsage + " | PERSIST] " + fields, Summary: "Returns the values of fields, and changes their deadlines."},
		{Name: "hsetex", Arity: -6, Flags: command.Write | command.DenyOOM | command.Fast, Keys: updated, Event: "hset", RunReplayed: replayHsetex, Run: hsetex,
			Echo: command.EchoedWithin, Usage: "key [FNX | FXX] [" + command.ExpiryUsage + " | KEEPTTL] FIELDS numfields field value [field value ...]",
			Summary: "Sets fields of a hash together with their deadlines."},
	})
}

// The codes with which these commands answer for each field.
const (
	fieldMissing    = -2
	fieldPersistent = -1
	fieldRefused    = 0
	fieldChanged    = 1
	fieldDeleted    = 2
)

// onEachField makes a handler of a command that has a key, FIELDS and nothing else.
func onEachField(answer func(c *command.Call, h hash.Hash, field []byte)) func(*command.Call) error {
	return func(c *command.Call) error {
		h, err := hash.Open(c.Tx, c.Args[1])
		if err != nil {
			return err
		}
		fields, err := parseOnlyFields(c.Args[2:])
		if err != nil {
			return err
		}
		c.Out.Array(len(fields))
		for _, field := range fields {
			answer(c, h, field)
		}
		return nil
	}
}

func persistField(c *command.Call, h hash.Hash, field []byte) {
	switch {
	case !h.Has(field):
		c.Out.Int(fieldMissing)
	case h.Persist(field):
		c.Out.Int(fieldChanged)
		changedFields{field}.echoDeadline(c, 0)
	default:
		c.Out.Int(fieldPersistent)
	}
}

func takeField(c *command.Call, h hash.Hash, field []byte) {
	c.Out.BulkOrNull(h.Lookup(field))
	h.Delete([][]byte{field})
}

func showFieldDeadlines(form command.TimeForm) func(*command.Call) error {
	return onEachField(func(c *command.Call, h hash.Hash, field []byte) {
		switch deadline := h.Deadline(field); {
		case !h.Has(field):
			c.Out.Int(fieldMissing)
		case deadline == 0:
			c.Out.Int(fieldPersistent)
		default:
			c.Out.Int64((deadline - c.Origin(form) + form.Unit - 1) / form.Unit) // Unlike a key's, it rounds up.
		}
	})
}

func expireFields(form command.TimeForm) func(*command.Call) error {
	return func(c *command.Call) error {
		h, err := hash.Open(c.Tx, c.Args[1])
		if err != nil {
			return err
		}
		deadline, err := parseFieldDeadline(c, c.Args[2], form)
		if err != nil {
			return err
		}
		fields, condition, err := parseConditionalFields(c.Args[3:])
		if err != nil {
			return err
		}
		c.Out.Array(len(fields))
		var changed changedFields
		for _, field := range fields {
			switch {
			case !h.Has(field):
				c.Out.Int(fieldMissing)
			case !condition.Allows(h.Deadline(field), deadline):
				c.Out.Int(fieldRefused)
			case h.ExpireAt(field, deadline):
				c.Out.Int(fieldDeleted)
			default:
				c.Out.Int(fieldChanged)
				changed.add(c, field)
			}
		}
		changed.echoDeadline(c, deadline, conditionOf(c.Args[3:])...)
		return nil
	}
}

func hgetex(c *command.Call) error {
	h, err := hash.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	request := fieldRequest{width: 1, timelessWord: "PERSIST"}
	if err := request.parse(c); err != nil {
		return err
	}
	c.Out.Array(len(request.fields))
	var changed changedFields
	for _, field := range request.fields {
		value, found := h.Lookup(field)
		c.Out.BulkOrNull(value, found)
		if found && (request.timed && !h.ExpireAt(field, request.deadline) || request.timeless && h.Persist(field)) {
			changed.add(c, field)
		}
	}
	changed.echoDeadline(c, request.deadline)
	return nil
}

func hsetex(c *command.Call) error {
	request := fieldRequest{width: 2, timelessWord: "KEEPTTL"}
	if err := request.parse(c); err != nil {
		return err
	}
	h, err := hash.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	pairs := request.fields
	for i := 0; i < len(pairs) && (request.onlyNew || request.onlyExisting); i += 2 {
		if h.Has(pairs[i]) == request.onlyNew {
			for read := 0; read <= i; read += 2 {
				h.DropIfStale(pairs[read])
			}
			c.Out.Flag(false)
			return nil
		}
	}
	for i := 0; i < len(pairs); i += 2 {
		if request.timed || request.timeless {
			h.SetKeepingDeadline(pairs[i], pairs[i+1])
		} else {
			h.Set(pairs[i], pairs[i+1])
		}
	}
	// A pass of its own raises each of the two events once.
	for i := 0; i < len(pairs) && request.timed; i += 2 {
		if h.Has(pairs[i]) {
			h.ExpireAt(pairs[i], request.deadline)
		}
	}
	if !request.timed || request.deadline > c.Tx.ExpiryTime() {
		request.echoSetFields(c)
	}
	c.Out.Flag(true)
	return nil
}

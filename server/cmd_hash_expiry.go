package server

import "cairn/types"

func init() {
	const (
		fields     = "FIELDS numfields field [field ...]"
		conditions = " [NX | XX | GT | LT] " + fields
	)
	updated, inspected := firstKey(keyRW|keyUpdate), firstKey(keyRO|keyAccess)
	varying := []string{"nondeterministic_output"}
	register("hash", []command{
		{name: "hexpire", arity: -6, flags: write | fast, keys: updated, run: expireFields(inSeconds),
			usage: "key seconds" + conditions, summary: "Makes fields expire after some seconds."},
		{name: "hpexpire", arity: -6, flags: write | fast, keys: updated, run: expireFields(inMilliseconds),
			usage: "key milliseconds" + conditions, summary: "Makes fields expire after some milliseconds."},
		{name: "hexpireat", arity: -6, flags: write | fast, keys: updated, run: expireFields(atSecond),
			usage: "key unix-time-seconds" + conditions, summary: "Makes fields expire at a Unix second."},
		{name: "hpexpireat", arity: -6, flags: write | fast, keys: updated, run: expireFields(atMillisecond),
			usage: "key unix-time-milliseconds" + conditions, summary: "Makes fields expire at a Unix millisecond."},
		{name: "hpersist", arity: -5, flags: write | fast, keys: updated, run: onEachField(persistField),
			usage: "key " + fields, summary: "Removes the deadlines of fields."},
		{name: "httl", arity: -5, flags: readonly | fast, keys: inspected, tips: varying, run: showFieldDeadlines(inSeconds),
			usage: "key " + fields, summary: "Returns the seconds that fields have left."},
		{name: "hpttl", arity: -5, flags: readonly | fast, keys: inspected, tips: varying, run: showFieldDeadlines(inMilliseconds),
			usage: "key " + fields, summary: "Returns the milliseconds that fields have left."},
		{name: "hexpiretime", arity: -5, flags: readonly | fast, keys: inspected, run: showFieldDeadlines(atSecond),
			usage: "key " + fields, summary: "Returns the deadlines of fields as Unix seconds."},
		{name: "hpexpiretime", arity: -5, flags: readonly | fast, keys: inspected, run: showFieldDeadlines(atMillisecond),
			usage: "key " + fields, summary: "Returns the deadlines of fields as Unix milliseconds."},
		{name: "hgetdel", arity: -5, flags: write | fast, keys: firstKey(keyRW | keyAccess | keyDelete), event: "hdel", run: onEachField(takeField),
			usage: "key " + fields, summary: "Returns the values of fields, and removes them."},
		{name: "hgetex", arity: -5, flags: write | fast, keys: firstKey(keyRW | keyAccess | keyUpdate), event: "hpersist", run: hgetex,
			usage: "key [" + expiryUsage + " | PERSIST] " + fields, summary: "Returns the values of fields, and changes their deadlines."},
		{name: "hsetex", arity: -6, flags: write | denyOOM | fast, keys: updated, event: "hset", run: hsetex,
			usage:   "key [FNX | FXX] [" + expiryUsage + " | KEEPTTL] FIELDS numfields field value [field value ...]",
			summary: "Sets fields of a hash together with their deadlines."},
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
func onEachField(answer func(c *call, h types.Hash, field []byte)) func(*call) error {
	return func(c *call) error {
		h, err := types.OpenHash(c.tx, c.args[1])
		if err != nil {
			return err
		}
		fields, err := parseOnlyFields(c.args[2:])
		if err != nil {
			return err
		}
		c.out.Array(len(fields))
		for _, field := range fields {
			answer(c, h, field)
		}
		return nil
	}
}

func persistField(c *call, h types.Hash, field []byte) {
	switch {
	case !h.Has(field):
		c.out.Int(fieldMissing)
	case h.Persist(field):
		c.out.Int(fieldChanged)
	default:
		c.out.Int(fieldPersistent)
	}
}

func takeField(c *call, h types.Hash, field []byte) {
	c.out.BulkOrNull(h.Lookup(field))
	h.Delete([][]byte{field})
}

func showFieldDeadlines(form timeForm) func(*call) error {
	return onEachField(func(c *call, h types.Hash, field []byte) {
		switch deadline := h.Deadline(field); {
		case !h.Has(field):
			c.out.Int(fieldMissing)
		case deadline == 0:
			c.out.Int(fieldPersistent)
		default:
			c.out.Int64((deadline - c.origin(form) + form.unit - 1) / form.unit) // Unlike a key's, it rounds up.
		}
	})
}

func expireFields(form timeForm) func(*call) error {
	return func(c *call) error {
		h, err := types.OpenHash(c.tx, c.args[1])
		if err != nil {
			return err
		}
		deadline, err := c.parseFieldDeadline(c.args[2], form)
		if err != nil {
			return err
		}
		fields, condition, err := parseConditionalFields(c.args[3:])
		if err != nil {
			return err
		}
		c.out.Array(len(fields))
		for _, field := range fields {
			switch {
			case !h.Has(field):
				c.out.Int(fieldMissing)
			case !condition.allows(h.Deadline(field), deadline):
				c.out.Int(fieldRefused)
			case h.ExpireAt(field, deadline):
				c.out.Int(fieldDeleted)
			default:
				c.out.Int(fieldChanged)
			}
		}
		return nil
	}
}

func hgetex(c *call) error {
	h, err := types.OpenHash(c.tx, c.args[1])
	if err != nil {
		return err
	}
	request := fieldRequest{width: 1, timelessWord: "PERSIST"}
	if err := request.parse(c); err != nil {
		return err
	}
	c.out.Array(len(request.fields))
	for _, field := range request.fields {
		value, found := h.Lookup(field)
		c.out.BulkOrNull(value, found)
		if found && request.timed {
			h.ExpireAt(field, request.deadline)
		} else if found && request.timeless {
			h.Persist(field)
		}
	}
	return nil
}

func hsetex(c *call) error {
	request := fieldRequest{width: 2, timelessWord: "KEEPTTL"}
	if err := request.parse(c); err != nil {
		return err
	}
	h, err := types.OpenHash(c.tx, c.args[1])
	if err != nil {
		return err
	}
	pairs := request.fields
	for i := 0; i < len(pairs) && (request.onlyNew || request.onlyExisting); i += 2 {
		if h.Has(pairs[i]) == request.onlyNew {
			c.out.Flag(false)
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
	c.out.Flag(true)
	return nil
}

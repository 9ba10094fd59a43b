package hash

import (
	"cairn/codec"
	"cairn/server/command"
	"cairn/server/commands/collection"
	"cairn/storage/tree"
	"cairn/types"
	"cairn/types/hash"
)

func hashRows() []command.Spec {
	const grows = command.Write | command.DenyOOM | command.Fast
	read, update, increment := command.FirstKey(command.KeyRO|command.KeyAccess), command.FirstKey(command.KeyRW|command.KeyUpdate), command.FirstKey(command.KeyRW|command.KeyAccess|command.KeyUpdate)
	unordered, random := []string{"nondeterministic_output_order"}, []string{"nondeterministic_output"}
	return command.Group("hash", []command.Spec{
		{Name: "hset", Arity: -4, Flags: grows, Keys: update, Run: hset,
			Usage: "key field value [field value ...]", Summary: "Sets fields of a hash, and counts the new ones."},
		{Name: "hmset", Arity: -4, Flags: grows, Keys: update, Event: "hset", Run: hmset,
			Usage: "key field value [field value ...]", Summary: "Sets fields of a hash."},
		{Name: "hsetnx", Arity: 4, Flags: grows, Keys: command.FirstKey(command.KeyRW | command.KeyInsert), Event: "hset", Run: onHash(hsetnx),
			Usage: "key field value", Summary: "Sets a field unless it exists."},
		{Name: "hincrby", Arity: 4, Flags: grows, Keys: increment, Run: hincrby,
			Usage: "key field increment", Summary: "Adds an integer to a field's value."},
		{Name: "hincrbyfloat", Arity: 4, Flags: grows, Keys: increment, Run: hincrbyfloat,
			Echo: command.EchoedWithin, Usage: "key field increment", Summary: "Adds a float to a field's value."},
		{Name: "hdel", Arity: -3, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyDelete), Run: onHash(hdel),
			Usage: "key field [field ...]", Summary: "Removes fields from a hash."},
		{Name: "hget", Arity: 3, Flags: command.ReadOnly | command.Fast, Keys: read, Run: onHash(hget),
			Usage: "key field", Summary: "Returns a field's value."},
		{Name: "hmget", Arity: -3, Flags: command.ReadOnly | command.Fast, Keys: read, Run: onHash(hmget),
			Usage: "key field [field ...]", Summary: "Returns the values of several fields."},
		{Name: "hexists", Arity: 3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.KeyRO), Run: onHash(hexists),
			Usage: "key field", Summary: "Tells whether a hash has a field."},
		{Name: "hstrlen", Arity: 3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.KeyRO), Run: onHash(hstrlen),
			Usage: "key field", Summary: "Measures a field's value in bytes."},
		{Name: "hlen", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.KeyRO), Run: onHash(hlen),
			Usage: "key", Summary: "Counts a hash's fields."},
		{Name: "hgetall", Arity: 2, Flags: command.ReadOnly, Keys: read, Tips: unordered, Run: onHash(hgetall),
			Usage: "key", Summary: "Lists a hash's fields with their values."},
		{Name: "hkeys", Arity: 2, Flags: command.ReadOnly, Keys: read, Tips: unordered, Run: onHash(hkeys),
			Usage: "key", Summary: "Lists a hash's fields."},
		{Name: "hvals", Arity: 2, Flags: command.ReadOnly, Keys: read, Tips: unordered, Run: onHash(hvals),
			Usage: "key", Summary: "Lists a hash's values."},
		{Name: "hrandfield", Arity: -2, Flags: command.ReadOnly, Keys: read, Tips: random, Run: hrandfield,
			Usage: "key [count [WITHVALUES]]", Summary: "Picks fields at random. A negative count allows repeats."},
		{Name: "hscan", Arity: -3, Flags: command.ReadOnly, Keys: read, Tips: random, Run: hscan,
			Usage: "key cursor [MATCH pattern] [COUNT count] [NOVALUES]", Summary: "Lists a hash's fields and values, some at a time."},
	})
}

// onHash makes a handler of a command that can fail only by its key's type.
func onHash(run func(*command.Call, hash.Hash)) func(*command.Call) error {
	return func(c *command.Call) error {
		h, err := hash.Open(c.Tx, c.Args[1])
		if err == nil {
			run(c, h)
		}
		return err
	}
}

func hset(c *command.Call) error {
	added, err := setFields(c)
	c.Out.Int(added)
	return err
}

func hmset(c *command.Call) error {
	_, err := setFields(c)
	c.Out.OK()
	return err
}

func setFields(c *command.Call) (added int, err error) {
	if len(c.Args)%2 != 0 {
		return 0, c.Spec.ErrArity()
	}
	h, err := hash.Open(c.Tx, c.Args[1])
	if err != nil {
		return 0, err
	}
	for pairs := c.Args[2:]; len(pairs) > 0; pairs = pairs[2:] {
		if h.Set(pairs[0], pairs[1]) {
			added++
		}
	}
	return added, nil
}

func hsetnx(c *command.Call, h hash.Hash) { c.Out.Flag(h.SetIfMissing(c.Args[2], c.Args[3])) }

func hincrby(c *command.Call) error {
	by, err := command.ParseInt(c.Args[3])
	if err != nil {
		return err
	}
	h, err := hash.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	sum, err := h.Increment(c.Args[2], by)
	c.Out.Int64(sum)
	return err
}

func hincrbyfloat(c *command.Call) error {
	by, ok := codec.ParseLongDouble(c.Args[3])
	if !ok {
		return types.ErrNotFloat
	}
	if !by.IsFinite() {
		return command.Error("ERR value is NaN or Infinity")
	}
	h, err := hash.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	sum, err := h.IncrementFloat(c.Args[2], by)
	c.Out.Bulk(sum)
	echoSum(c, h, sum)
	return err
}

func hdel(c *command.Call, h hash.Hash) { c.Out.Int(h.Delete(c.Args[2:])) }

func hget(c *command.Call, h hash.Hash) { c.Out.BulkOrNull(h.Lookup(c.Args[2])) }

func hmget(c *command.Call, h hash.Hash) {
	c.Out.Array(len(c.Args) - 2)
	for _, field := range c.Args[2:] {
		c.Out.BulkOrNull(h.Lookup(field))
	}
}

func hexists(c *command.Call, h hash.Hash) {
	h.DropIfStale(c.Args[2])
	c.Out.Flag(h.Has(c.Args[2]))
}

func hstrlen(c *command.Call, h hash.Hash) {
	value, _ := h.Lookup(c.Args[2])
	c.Out.Int(len(value))
}

func hlen(c *command.Call, h hash.Hash) { c.Out.Int(h.StoredLen()) }

func hgetall(c *command.Call, h hash.Hash) {
	c.Out.Map(h.Len())
	for entry := range h.All() {
		c.Out.Bulk(entry.Key)
		c.Out.Bulk(entry.Value())
	}
}

func hkeys(c *command.Call, h hash.Hash) {
	c.Out.Array(h.Len())
	for entry := range h.All() {
		c.Out.Bulk(entry.Key)
	}
}

func hvals(c *command.Call, h hash.Hash) {
	c.Out.Array(h.Len())
	for entry := range h.All() {
		c.Out.Bulk(entry.Value())
	}
}

func hrandfield(c *command.Call) error {
	pick, err := collection.ParseRandomPick(c.Args[2:], "WITHVALUES")
	if err != nil {
		return err
	}
	h, err := hash.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	h.DropStale()
	return collection.ReplyPicks(c, pick, int64(h.Len()), h.Random(pick.Count), func(entry tree.Entry) { c.Out.Bulk(entry.Value()) })
}

func hscan(c *command.Call) error {
	s, err := collection.BeginScan(c, c.Args[1], c.Args[2])
	if err != nil {
		return err
	}
	h, err := hash.Open(c.Tx, c.Args[1])
	if err == nil && h.Len() > 0 { // Redis does not look at the options for a missing key.
		err = s.ParseOptions(c.Args[3:], collection.TakesNoValues)
	}
	if err != nil {
		return err
	}
	return s.Finish(h.Scan(s.Prefix(), s.From, s.Pace(h.StoredLen()), func(entry tree.Entry) {
		if s.Offer(entry.Key) && !s.NoValues {
			s.Add(entry.Value())
		}
	}))
}

package server

import (
	"cairn/codec"
	"cairn/storage"
	"cairn/types"
)

func init() {
	const grows = write | denyOOM | fast
	read, update, increment := firstKey(keyRO|keyAccess), firstKey(keyRW|keyUpdate), firstKey(keyRW|keyAccess|keyUpdate)
	unordered, random := []string{"nondeterministic_output_order"}, []string{"nondeterministic_output"}
	register("hash", []command{
		{name: "hset", arity: -4, flags: grows, keys: update, run: hset,
			usage: "key field value [field value ...]", summary: "Sets fields of a hash, and counts the new ones."},
		{name: "hmset", arity: -4, flags: grows, keys: update, event: "hset", run: hmset,
			usage: "key field value [field value ...]", summary: "Sets fields of a hash."},
		{name: "hsetnx", arity: 4, flags: grows, keys: firstKey(keyRW | keyInsert), event: "hset", run: onHash(hsetnx),
			usage: "key field value", summary: "Sets a field unless it exists."},
		{name: "hincrby", arity: 4, flags: grows, keys: increment, run: hincrby,
			usage: "key field increment", summary: "Adds an integer to a field's value."},
		{name: "hincrbyfloat", arity: 4, flags: grows, keys: increment, run: hincrbyfloat,
			usage: "key field increment", summary: "Adds a float to a field's value."},
		{name: "hdel", arity: -3, flags: write | fast, keys: firstKey(keyRW | keyDelete), run: onHash(hdel),
			usage: "key field [field ...]", summary: "Removes fields from a hash."},
		{name: "hget", arity: 3, flags: readonly | fast, keys: read, run: onHash(hget),
			usage: "key field", summary: "Returns a field's value."},
		{name: "hmget", arity: -3, flags: readonly | fast, keys: read, run: onHash(hmget),
			usage: "key field [field ...]", summary: "Returns the values of several fields."},
		{name: "hexists", arity: 3, flags: readonly | fast, keys: firstKey(keyRO), run: onHash(hexists),
			usage: "key field", summary: "Tells whether a hash has a field."},
		{name: "hstrlen", arity: 3, flags: readonly | fast, keys: firstKey(keyRO), run: onHash(hstrlen),
			usage: "key field", summary: "Measures a field's value in bytes."},
		{name: "hlen", arity: 2, flags: readonly | fast, keys: firstKey(keyRO), run: onHash(hlen),
			usage: "key", summary: "Counts a hash's fields."},
		{name: "hgetall", arity: 2, flags: readonly, keys: read, tips: unordered, run: onHash(hgetall),
			usage: "key", summary: "Lists a hash's fields with their values."},
		{name: "hkeys", arity: 2, flags: readonly, keys: read, tips: unordered, run: onHash(hkeys),
			usage: "key", summary: "Lists a hash's fields."},
		{name: "hvals", arity: 2, flags: readonly, keys: read, tips: unordered, run: onHash(hvals),
			usage: "key", summary: "Lists a hash's values."},
		{name: "hrandfield", arity: -2, flags: readonly, keys: read, tips: random, run: hrandfield,
			usage: "key [count [WITHVALUES]]", summary: "Picks fields at random. A negative count allows repeats."},
		{name: "hscan", arity: -3, flags: readonly, keys: read, tips: random, run: hscan,
			usage: "key cursor [MATCH pattern] [COUNT count] [NOVALUES]", summary: "Lists a hash's fields and values, some at a time."},
	})
}

// onHash makes a handler of a command that can fail only by its key's type.
func onHash(run func(*call, types.Hash)) func(*call) error {
	return func(c *call) error {
		h, err := types.OpenHash(c.tx, c.args[1])
		if err == nil {
			run(c, h)
		}
		return err
	}
}

func hset(c *call) error {
	added, err := c.setFields()
	c.out.Int(added)
	return err
}

func hmset(c *call) error {
	_, err := c.setFields()
	c.out.OK()
	return err
}

func (c *call) setFields() (added int, err error) {
	if len(c.args)%2 != 0 {
		return 0, c.command.errArity()
	}
	h, err := types.OpenHash(c.tx, c.args[1])
	if err != nil {
		return 0, err
	}
	for pairs := c.args[2:]; len(pairs) > 0; pairs = pairs[2:] {
		if h.Set(pairs[0], pairs[1]) {
			added++
		}
	}
	return added, nil
}

func hsetnx(c *call, h types.Hash) { c.out.Flag(h.SetIfMissing(c.args[2], c.args[3])) }

func hincrby(c *call) error {
	by, err := parseInt(c.args[3])
	if err != nil {
		return err
	}
	h, err := types.OpenHash(c.tx, c.args[1])
	if err != nil {
		return err
	}
	sum, err := h.Increment(c.args[2], by)
	c.out.Int64(sum)
	return err
}

func hincrbyfloat(c *call) error {
	by, ok := codec.ParseLongDouble(c.args[3])
	if !ok {
		return types.ErrNotFloat
	}
	if !by.IsFinite() {
		return replyError("ERR value is NaN or Infinity")
	}
	h, err := types.OpenHash(c.tx, c.args[1])
	if err != nil {
		return err
	}
	sum, err := h.IncrementFloat(c.args[2], by)
	c.out.Bulk(sum)
	return err
}

func hdel(c *call, h types.Hash) { c.out.Int(h.Delete(c.args[2:])) }

func hget(c *call, h types.Hash) { c.out.BulkOrNull(h.Lookup(c.args[2])) }

func hmget(c *call, h types.Hash) {
	c.out.Array(len(c.args) - 2)
	for _, field := range c.args[2:] {
		c.out.BulkOrNull(h.Lookup(field))
	}
}

func hexists(c *call, h types.Hash) {
	h.DropIfStale(c.args[2])
	c.out.Flag(h.Has(c.args[2]))
}

func hstrlen(c *call, h types.Hash) {
	value, _ := h.Lookup(c.args[2])
	c.out.Int(len(value))
}

func hlen(c *call, h types.Hash) { c.out.Int(h.StoredLen()) }

func hgetall(c *call, h types.Hash) {
	c.out.Map(h.Len())
	for entry := range h.All() {
		c.out.Bulk(entry.Key)
		c.out.Bulk(entry.Value())
	}
}

func hkeys(c *call, h types.Hash) {
	c.out.Array(h.Len())
	for entry := range h.All() {
		c.out.Bulk(entry.Key)
	}
}

func hvals(c *call, h types.Hash) {
	c.out.Array(h.Len())
	for entry := range h.All() {
		c.out.Bulk(entry.Value())
	}
}

func hrandfield(c *call) error {
	pick, err := parseRandomPick(c.args[2:], "WITHVALUES")
	if err != nil {
		return err
	}
	h, err := types.OpenHash(c.tx, c.args[1])
	if err != nil {
		return err
	}
	h.DropStale()
	return c.replyPicks(pick, int64(h.Len()), h.Random(pick.count), func(entry storage.Entry) { c.out.Bulk(entry.Value()) })
}

func hscan(c *call) error {
	s, err := c.beginScan(c.args[1], c.args[2])
	if err != nil {
		return err
	}
	h, err := types.OpenHash(c.tx, c.args[1])
	if err == nil && h.Len() > 0 { // Redis does not look at the options for a missing key.
		err = s.parseOptions(c.args[3:])
	}
	if err != nil {
		return err
	}
	return s.finish(h.Scan(s.prefix(), s.from, s.pace(h.StoredLen()), func(entry storage.Entry) {
		if s.offer(entry.Key) && !s.noValues {
			s.add(entry.Value())
		}
	}))
}

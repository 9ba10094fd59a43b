package server

import (
	"math"

	"cairn/types"
)

func init() {
	read, take := firstKey(keyRO|keyAccess), keyRW|keyAccess|keyDelete
	random := []string{"nondeterministic_output"}
	register("set", []command{
		{name: "sadd", arity: -3, flags: write | denyOOM | fast, keys: firstKey(keyRW | keyInsert), run: onSet(sadd),
			usage: "key member [member ...]", summary: "Adds members to a set, and counts the new ones."},
		{name: "srem", arity: -3, flags: write | fast, keys: firstKey(keyRW | keyDelete), run: onSet(srem),
			usage: "key member [member ...]", summary: "Removes members from a set."},
		{name: "smove", arity: 4, flags: write | fast, keys: []keySpec{keyAt(1, take), keyAt(2, keyRW|keyInsert)}, run: smove,
			usage: "source destination member", summary: "Moves a member from one set to another."},
		{name: "spop", arity: -2, flags: write | fast, keys: firstKey(take), tips: random, run: spop,
			usage: "key [count]", summary: "Removes random members, and returns them."},
		{name: "scard", arity: 2, flags: readonly | fast, keys: firstKey(keyRO), run: onSet(scard),
			usage: "key", summary: "Counts a set's members."},
		{name: "sismember", arity: 3, flags: readonly | fast, keys: firstKey(keyRO), run: onSet(sismember),
			usage: "key member", summary: "Tells whether a set has a member."},
		{name: "smismember", arity: -3, flags: readonly | fast, keys: read, run: onSet(smismember),
			usage: "key member [member ...]", summary: "Tells for each of several members whether a set has it."},
		{name: "smembers", arity: 2, flags: readonly, keys: read, tips: []string{"nondeterministic_output_order"}, run: onSet(smembers),
			usage: "key", summary: "Lists a set's members."},
		{name: "srandmember", arity: -2, flags: readonly, keys: read, tips: random, run: srandmember,
			usage: "key [count]", summary: "Picks members at random. A negative count allows repeats."},
		{name: "sscan", arity: -3, flags: readonly, keys: read, tips: random, run: sscan,
			usage: "key cursor [MATCH pattern] [COUNT count]", summary: "Lists a set's members, some at a time."},
	})
}

// onSet makes a handler of a command that can fail only by its key's type.
func onSet(run func(*call, types.Set)) func(*call) error {
	return func(c *call) error {
		s, err := types.OpenSet(c.tx, c.args[1])
		if err == nil {
			run(c, s)
		}
		return err
	}
}

func sadd(c *call, s types.Set) {
	added := 0
	for _, member := range c.args[2:] {
		if s.Add(member) {
			added++
		}
	}
	c.out.Int(added)
}

func srem(c *call, s types.Set) { c.out.Int(s.Remove(c.args[2:])) }

func smove(c *call) error {
	from, err := types.OpenSet(c.tx, c.args[1])
	if err != nil {
		return err
	}
	to, err := types.OpenSet(c.tx, c.args[2])
	if err != nil && from.Len() > 0 { // Without a source, the destination's type does not matter.
		return err
	}
	c.out.Flag(from.Len() > 0 && from.Move(to, c.args[3]))
	return nil
}

func spop(c *call) (err error) {
	if len(c.args) > 3 {
		return errSyntax
	}
	count, counted := int64(1), len(c.args) == 3
	if counted {
		if count, err = parseIntBetween(c.args[2], 0, math.MaxInt64, errNotPositive); err != nil {
			return err
		}
	}
	s, err := types.OpenSet(c.tx, c.args[1])
	if err != nil {
		return err
	}
	popped := int(min(count, int64(s.Len())))
	if counted {
		c.out.Set(popped)
	} else if popped == 0 {
		c.out.Null()
	}
	s.Pop(popped, c.out.Bulk)
	return nil
}

func scard(c *call, s types.Set) { c.out.Int(s.Len()) }

func sismember(c *call, s types.Set) { c.out.Flag(s.Has(c.args[2])) }

func smismember(c *call, s types.Set) {
	c.out.Array(len(c.args) - 2)
	for _, member := range c.args[2:] {
		c.out.Flag(s.Has(member))
	}
}

func smembers(c *call, s types.Set) {
	c.out.Set(s.Len())
	for member := range s.All() {
		c.out.Bulk(member)
	}
}

func srandmember(c *call) error {
	pick, err := parseRandomPick(c.args[2:], "")
	if err != nil {
		return err
	}
	s, err := types.OpenSet(c.tx, c.args[1])
	if err != nil {
		return err
	}
	return c.replyRandom(pick, s.Table(), nil)
}

func sscan(c *call) error {
	s, err := c.beginScan(c.args[1], c.args[2])
	if err != nil {
		return err
	}
	members, err := types.OpenSet(c.tx, c.args[1])
	if err == nil && members.Len() > 0 { // Redis does not look at the options for a missing key.
		err = s.parseOptions(c.args[3:])
	}
	if err != nil {
		return err
	}
	return s.finish(members.Scan(s.prefix(), s.from, s.pace(members.Len()), func(member []byte) { s.offer(member) }))
}

package set

import (
	"cairn/server/command"
	"cairn/server/commands/collection"
	"cairn/types/set"
)

func setRows() []command.Spec {
	read, take := command.FirstKey(command.KeyRO|command.KeyAccess), command.KeyRW|command.KeyAccess|command.KeyDelete
	random := []string{"nondeterministic_output"}
	return command.Group("set", []command.Spec{
		{Name: "sadd", Arity: -3, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyInsert),
			Run:   onSet(sadd),
			Usage: "key member [member ...]", Summary: "Adds members to a set, and counts the new ones."},
		{Name: "srem", Arity: -3, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyDelete), Run: onSet(srem),
			Usage: "key member [member ...]", Summary: "Removes members from a set."},
		{Name: "smove", Arity: 4, Flags: command.Write | command.Fast,
			Keys: []command.KeySpec{command.KeyAt(1, take), command.KeyAt(2, command.KeyRW|command.KeyInsert)}, Run: smove,
			Usage: "source destination member", Summary: "Moves a member from one set to another."},
		{Name: "spop", Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(take), Tips: random, Run: spop,
			Echo: command.EchoedWithin, Usage: "key [count]", Summary: "Removes random members, and returns them."},
		{Name: "scard", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.KeyRO), Run: onSet(scard),
			Usage: "key", Summary: "Counts a set's members."},
		{Name: "sismember", Arity: 3, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.KeyRO), Run: onSet(sismember),
			Usage: "key member", Summary: "Tells whether a set has a member."},
		{Name: "smismember", Arity: -3, Flags: command.ReadOnly | command.Fast, Keys: read, Run: onSet(smismember),
			Usage: "key member [member ...]", Summary: "Tells for each of several members whether a set has it."},
		{Name: "smembers", Arity: 2, Flags: command.ReadOnly, Keys: read, Tips: []string{"nondeterministic_output_order"}, Run: onSet(smembers),
			Usage: "key", Summary: "Lists a set's members."},
		{Name: "srandmember", Arity: -2, Flags: command.ReadOnly, Keys: read, Tips: random, Run: srandmember,
			Usage: "key [count]", Summary: "Picks members at random. A negative count allows repeats."},
		{Name: "sscan", Arity: -3, Flags: command.ReadOnly, Keys: read, Tips: random, Run: sscan,
			Usage: "key cursor [MATCH pattern] [COUNT count]", Summary: "Lists a set's members, some at a time."},
	})
}

// onSet makes a handler of a command that can fail only by its key's type.
func onSet(run func(*command.Call, set.Set)) func(*command.Call) error {
	return func(c *command.Call) error {
		s, err := set.Open(c.Tx, c.Args[1])
		if err == nil {
			run(c, s)
		}
		return err
	}
}

func sadd(c *command.Call, s set.Set) {
	added := 0
	for _, member := range c.Args[2:] {
		if s.Add(member) {
			added++
		}
	}
	c.Out.Int(added)
}

func srem(c *command.Call, s set.Set) { c.Out.Int(s.Remove(c.Args[2:])) }

func smove(c *command.Call) error {
	from, err := set.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	to, err := set.Open(c.Tx, c.Args[2])
	if err != nil && from.Len() > 0 { // Without a source, the destination's type does not matter.
		return err
	}
	c.Out.Flag(from.Len() > 0 && from.Move(to, c.Args[3]))
	return nil
}

func spop(c *command.Call) (err error) {
	if len(c.Args) > 3 {
		return command.ErrSyntax
	}
	count, counted := int64(1), len(c.Args) == 3
	if counted {
		if count, err = collection.ParsePopCount(c.Args[2]); err != nil {
			return err
		}
	}
	s, err := set.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	popped := int(min(count, int64(s.Len())))
	if counted {
		c.Out.Set(popped)
	} else if popped == 0 {
		c.Out.Null()
	}
	switch {
	case popped == 0 || c.Tx.Echo() == nil:
		s.Pop(popped, c.Out.Bulk)
	case counted && popped == s.Len():
		s.Pop(popped, c.Out.Bulk)
		command.EchoDeletion(c)
	default:
		removal := c.Echo("SREM").Arg(c.Args[1])
		s.Pop(popped, func(member []byte) {
			c.Out.Bulk(member)
			removal.Item(member)
		})
		removal.End()
	}
	return nil
}

func scard(c *command.Call, s set.Set) { c.Out.Int(s.Len()) }

func sismember(c *command.Call, s set.Set) { c.Out.Flag(s.Has(c.Args[2])) }

func smismember(c *command.Call, s set.Set) {
	c.Out.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		c.Out.Flag(s.Has(member))
	}
}

func smembers(c *command.Call, s set.Set) {
	c.Out.Set(s.Len())
	for member := range s.All() {
		c.Out.Bulk(member)
	}
}

func srandmember(c *command.Call) error {
	pick, err := collection.ParseRandomPick(c.Args[2:], "")
	if err != nil {
		return err
	}
	s, err := set.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	return collection.ReplyRandom(c, pick, s.Table(), nil)
}

func sscan(c *command.Call) error {
	s, err := collection.BeginScan(c, c.Args[1], c.Args[2])
	if err != nil {
		return err
	}
	members, err := set.Open(c.Tx, c.Args[1])
	if err == nil && members.Len() > 0 { // Redis does not look at the options for a missing key.
		err = s.ParseOptions(c.Args[3:], collection.TakesNothingMore)
	}
	if err != nil {
		return err
	}
	return s.Finish(members.Scan(s.Prefix(), s.From, s.Pace(members.Len()), func(member []byte) { s.Offer(member) }))
}

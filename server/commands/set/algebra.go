package set

import (
	"math"

	"cairn/codec"
	"cairn/server/command"
	"cairn/types/set"
)

func algebraRows() []command.Spec {
	const listUsage, storeUsage = "key [key ...]", "destination key [key ...]"
	sources := []command.KeySpec{command.KeysFrom(1, 1, command.KeyRO|command.KeyAccess)}
	stored := []command.KeySpec{command.KeyAt(1, command.KeyOW|command.KeyUpdate), command.KeysFrom(2, 1, command.KeyRO|command.KeyAccess)}
	unordered := []string{"nondeterministic_output_order"}
	return command.Group("set", []command.Spec{
		{Name: "sinter", Arity: -2, Flags: command.ReadOnly, Keys: sources, Tips: unordered, Run: listSets(set.Intersect),
			Usage: listUsage, Summary: "Lists the members that all of the sets have."},
		{Name: "sunion", Arity: -2, Flags: command.ReadOnly, Keys: sources, Tips: unordered, Run: listSets(set.Unite),
			Usage: listUsage, Summary: "Lists the members that any of the sets has."},
		{Name: "sdiff", Arity: -2, Flags: command.ReadOnly, Keys: sources, Tips: unordered, Run: listSets(set.Subtract),
			Usage: listUsage, Summary: "Lists the members that only the first set has."},
		{Name: "sinterstore", Arity: -3, Flags: command.Write | command.DenyOOM, Keys: stored, Run: storeSets(set.Intersect),
			Usage: storeUsage, Summary: "Stores the members that all of the sets have."},
		{Name: "sunionstore", Arity: -3, Flags: command.Write | command.DenyOOM, Keys: stored, Run: storeSets(set.Unite),
			Usage: storeUsage, Summary: "Stores the members that any of the sets has."},
		{Name: "sdiffstore", Arity: -3, Flags: command.Write | command.DenyOOM, Keys: stored, Run: storeSets(set.Subtract),
			Usage: storeUsage, Summary: "Stores the members that only the first set has."},
		{Name: "sintercard", Arity: -3, Flags: command.ReadOnly, Keys: []command.KeySpec{command.KeysCountedAt(1, command.KeyRO|command.KeyAccess)},
			Run:   sintercard,
			Usage: "numkeys key [key ...] [LIMIT limit]", Summary: "Counts the members that all of the sets have."},
	})
}

func listSets(operation set.Operation) func(*command.Call) error {
	return func(c *command.Call) error {
		sets, err := set.OpenAll(c.Tx, c.Args[1:])
		if err != nil {
			return err
		}
		start, count := c.Out.Mark(), 0
		for member := range set.IntegersInOrder(operation(sets)) {
			c.Out.Bulk(member)
			count++
		}
		c.Out.Enclose(start, codec.Set, count)
		return nil
	}
}

func storeSets(operation set.Operation) func(*command.Call) error {
	return func(c *command.Call) error {
		sets, err := set.OpenAll(c.Tx, c.Args[2:])
		if err != nil {
			return err
		}
		c.Out.Int(set.Store(c.Tx.Key(c.Args[1]), operation(sets)))
		return nil
	}
}

func sintercard(c *command.Call) error {
	keyCount, err := command.ParseIntBetween(c.Args[1], 1, math.MaxInt64, command.Error("ERR numkeys should be greater than 0"))
	if err != nil {
		return err
	}
	rest := c.Args[2:]
	if keyCount > int64(len(rest)) {
		return command.Error("ERR Number of keys can't be greater than number of args")
	}
	var limit, count int64
	for options := rest[keyCount:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !command.Is(options[0], "LIMIT") {
			return command.ErrSyntax
		}
		if limit, err = command.ParseIntBetween(options[1], 0, math.MaxInt64, command.Error("ERR LIMIT can't be negative")); err != nil {
			return err
		}
	}
	sets, err := set.OpenAll(c.Tx, rest[:keyCount])
	if err != nil {
		return err
	}
	for range set.Intersect(sets) {
		count++
		if count == limit {
			break
		}
	}
	c.Out.Int64(count)
	return nil
}

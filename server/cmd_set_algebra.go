package server

import (
	"math"

	"cairn/codec"
	"cairn/types"
)

func init() {
	const listUsage, storeUsage = "key [key ...]", "destination key [key ...]"
	sources := []keySpec{keysFrom(1, 1, keyRO|keyAccess)}
	stored := []keySpec{keyAt(1, keyOW|keyUpdate), keysFrom(2, 1, keyRO|keyAccess)}
	unordered := []string{"nondeterministic_output_order"}
	register("set", []command{
		{name: "sinter", arity: -2, flags: readonly, keys: sources, tips: unordered, run: listSets(types.IntersectSets),
			usage: listUsage, summary: "Lists the members that all of the sets have."},
		{name: "sunion", arity: -2, flags: readonly, keys: sources, tips: unordered, run: listSets(types.UniteSets),
			usage: listUsage, summary: "Lists the members that any of the sets has."},
		{name: "sdiff", arity: -2, flags: readonly, keys: sources, tips: unordered, run: listSets(types.SubtractSets),
			usage: listUsage, summary: "Lists the members that only the first set has."},
		{name: "sinterstore", arity: -3, flags: write | denyOOM, keys: stored, run: storeSets(types.IntersectSets),
			usage: storeUsage, summary: "Stores the members that all of the sets have."},
		{name: "sunionstore", arity: -3, flags: write | denyOOM, keys: stored, run: storeSets(types.UniteSets),
			usage: storeUsage, summary: "Stores the members that any of the sets has."},
		{name: "sdiffstore", arity: -3, flags: write | denyOOM, keys: stored, run: storeSets(types.SubtractSets),
			usage: storeUsage, summary: "Stores the members that only the first set has."},
		{name: "sintercard", arity: -3, flags: readonly, keys: []keySpec{keysCountedAt(1, keyRO|keyAccess)}, run: sintercard,
			usage: "numkeys key [key ...] [LIMIT limit]", summary: "Counts the members that all of the sets have."},
	})
}

func listSets(operation types.SetOperation) func(*call) error {
	return func(c *call) error {
		sets, err := types.OpenSets(c.tx, c.args[1:])
		if err != nil {
			return err
		}
		start, count := c.out.Mark(), 0
		for member := range types.IntegersInOrder(operation(sets)) {
			c.out.Bulk(member)
			count++
		}
		c.out.Enclose(start, codec.Set, count)
		return nil
	}
}

func storeSets(operation types.SetOperation) func(*call) error {
	return func(c *call) error {
		sets, err := types.OpenSets(c.tx, c.args[2:])
		if err != nil {
			return err
		}
		c.out.Int(types.StoreSet(c.tx.Key(c.args[1]), operation(sets)))
		return nil
	}
}

func sintercard(c *call) error {
	keyCount, err := parseIntBetween(c.args[1], 1, math.MaxInt64, replyError("ERR numkeys should be greater than 0"))
	if err != nil {
		return err
	}
	rest := c.args[2:]
	if keyCount > int64(len(rest)) {
		return replyError("ERR Number of keys can't be greater than number of args")
	}
	var limit, count int64
	for options := rest[keyCount:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !is(options[0], "LIMIT") {
			return errSyntax
		}
		if limit, err = parseIntBetween(options[1], 0, math.MaxInt64, replyError("ERR LIMIT can't be negative")); err != nil {
			return err
		}
	}
	sets, err := types.OpenSets(c.tx, rest[:keyCount])
	if err != nil {
		return err
	}
	for range types.IntersectSets(sets) {
		if count++; count == limit {
			break
		}
	}
	c.out.Int64(count)
	return nil
}

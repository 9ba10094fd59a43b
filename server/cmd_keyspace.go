package server

import (
	"bytes"
	"math"

	"cairn/codec"
	"cairn/storage"
	"cairn/types"
)

func init() {
	dangerous := []string{"keyspace", "dangerous"}
	register("server", []command{
		{name: "dbsize", arity: 1, flags: readonly | fast, categories: []string{"keyspace"},
			tips: []string{"request_policy:all_shards", "response_policy:agg_sum"}, run: dbsize,
			summary: "Counts the database's keys."},
		{name: "flushdb", arity: -1, flags: write, categories: dangerous, tips: onEveryShard, run: flushdb,
			usage: "[ASYNC | SYNC]", summary: "Deletes all keys of the database."},
		{name: "flushall", arity: -1, flags: write, categories: dangerous, tips: onEveryShard, run: flushall,
			usage: "[ASYNC | SYNC]", summary: "Deletes all keys of all databases."},
		{name: "swapdb", arity: 3, flags: write | fast, categories: dangerous, run: swapdb,
			usage: "index1 index2", summary: "Exchanges the contents of two databases."},
	})
	register("generic", []command{
		{name: "keys", arity: 2, flags: readonly, categories: []string{"dangerous"},
			tips: []string{"request_policy:all_shards", "nondeterministic_output_order"}, run: keys,
			usage: "pattern", summary: "Lists the keys that match a pattern."},
		{name: "scan", arity: -2, flags: readonly,
			tips: []string{"nondeterministic_output", "request_policy:special", "response_policy:special"}, run: scanKeys,
			usage: "cursor [MATCH pattern] [COUNT count] [TYPE type]", summary: "Lists keys, some at a time."},
		{name: "randomkey", arity: 1, flags: readonly,
			tips: []string{"request_policy:all_shards", "response_policy:special", "nondeterministic_output"}, run: randomKey,
			summary: "Names some key of the database."},
		{name: "type", arity: 2, flags: readonly | fast, keys: firstKey(keyRO), run: keyType,
			usage: "key", summary: "Names the type of a key's value."},
	})
}

func dbsize(c *call) error {
	c.out.Int64(c.tx.Count(c.tx.DB()).Keys)
	return nil
}

func flushdb(c *call) error { return c.flushDatabases(c.tx.DB(), c.tx.DB()+1) }

func flushall(c *call) error { return c.flushDatabases(0, c.server.store.Databases()) }

// flushDatabases is the same with ASYNC and SYNC: the keys go at once, and their space later.
func (c *call) flushDatabases(from, to int) error {
	if !isFlushMode(c.args[1:]) {
		return errSyntax
	}
	for db := from; db < to; db++ {
		c.tx.Flush(db)
	}
	c.out.OK()
	return nil
}

func swapdb(c *call) error {
	if err := c.refuseInCluster("SWAPDB"); err != nil {
		return err
	}
	first, err := parseIntBetween(c.args[1], math.MinInt32, math.MaxInt32, replyError("ERR invalid first DB index"))
	if err != nil {
		return err
	}
	second, err := parseIntBetween(c.args[2], math.MinInt32, math.MaxInt32, replyError("ERR invalid second DB index"))
	if err != nil {
		return err
	}
	if min(first, second) < 0 || max(first, second) >= int64(c.server.store.Databases()) {
		return errDBIndex
	}
	if first != second {
		c.tx.Swap(int(first), int(second))
	}
	c.out.OK()
	return nil
}

func randomKey(c *call) error {
	c.out.BulkOrNull(c.tx.RandomKey())
	return nil
}

func keys(c *call) error {
	s := scan{call: c, pattern: patternOrNil(c.args[1]), start: c.out.Mark()}
	c.tx.Keys(s.prefix(), func(name []byte, _ storage.Type) { s.offer(name) })
	c.out.Enclose(s.start, codec.Array, s.elements)
	return nil
}

func scanKeys(c *call) error {
	s, err := c.beginScan(nil, c.args[1])
	if err != nil {
		return err
	}
	if err := s.parseOptions(c.args[2:]); err != nil {
		return err
	}
	count := s.pace(int(c.tx.Count(c.tx.DB()).Keys))
	return s.finish(c.tx.Scan(s.prefix(), s.from, count, func(name []byte, kind storage.Type) {
		if s.typeName == nil || bytes.EqualFold(s.typeName, []byte(types.Name(kind))) {
			s.offer(name)
		}
	}))
}

func keyType(c *call) error {
	c.out.Status(types.Name(c.tx.Key(c.args[1]).Type()))
	return nil
}

package keyspace

import (
	"bytes"
	"math"
	"slices"

	"cairn/server/command"
	"cairn/server/commands/collection"
	"cairn/storage"
	"cairn/types/kinds"
)

func keyspaceRows() []command.Spec {
	dangerous := []string{"keyspace", "dangerous"}
	return slices.Concat(command.Group("server", []command.Spec{
		{Name: "dbsize", Arity: 1, Flags: command.ReadOnly | command.Fast, Categories: []string{"keyspace"},
			Tips: []string{"request_policy:all_shards", "response_policy:agg_sum"}, Run: dbsize,
			Summary: "Counts the database's keys."},
		{Name: "flushdb", Arity: -1, Flags: command.Write, Categories: dangerous, Tips: command.OnEveryShard, Run: flushdb,
			Usage: "[ASYNC | SYNC]", Summary: "Deletes all keys of the database."},
		{Name: "flushall", Arity: -1, Flags: command.Write, Categories: dangerous, Tips: command.OnEveryShard, Run: flushall,
			Databases: func([][]byte, int) []int { return []int{command.AllDatabases} },
			Usage:     "[ASYNC | SYNC]", Summary: "Deletes all keys of all databases."},
		{Name: "swapdb", Arity: 3, Flags: command.Write | command.Fast, Categories: dangerous, Databases: command.ArgumentsAreDatabases, Run: swapdb,
			Usage: "index1 index2", Summary: "Exchanges the contents of two databases."},
	}), command.Group("generic", []command.Spec{
		{Name: "keys", Arity: 2, Flags: command.ReadOnly, Categories: []string{"dangerous"},
			Tips: []string{"request_policy:all_shards", "nondeterministic_output_order"}, Run: keys,
			Usage: "pattern", Summary: "Lists the keys that match a pattern."},
		{Name: "scan", Arity: -2, Flags: command.ReadOnly,
			Tips: []string{"nondeterministic_output", "request_policy:special", "response_policy:special"}, Run: scanKeys,
			Usage: "cursor [MATCH pattern] [COUNT count] [TYPE type]", Summary: "Lists keys, some at a time."},
		{Name: "randomkey", Arity: 1, Flags: command.ReadOnly,
			Tips: []string{"request_policy:all_shards", "response_policy:special", "nondeterministic_output"}, Run: randomKey,
			Summary: "Names some key of the database."},
		{Name: "type", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.KeyRO), Run: keyType,
			Usage: "key", Summary: "Names the type of a key's value."},
	}))
}

func dbsize(c *command.Call) error {
	c.Out.Int64(c.Tx.Count(c.Tx.DB()).Keys)
	return nil
}

func flushdb(c *command.Call) error { return flushDatabases(c, c.Tx.DB(), c.Tx.DB()+1) }

func flushall(c *command.Call) error { return flushDatabases(c, 0, c.Store.Databases()) }

// flushDatabases is the same with ASYNC and SYNC: the keys go at once, and their space later.
func flushDatabases(c *command.Call, from, to int) error {
	if !command.IsFlushMode(c.Args[1:]) {
		return command.ErrSyntax
	}
	for db := from; db < to; db++ {
		c.Tx.Flush(db)
	}
	c.Out.OK()
	return nil
}

func swapdb(c *command.Call) error {
	if err := c.RefuseInCluster("SWAPDB"); err != nil {
		return err
	}
	first, err := command.ParseIntBetween(c.Args[1], math.MinInt32, math.MaxInt32, command.Error("ERR invalid first DB index"))
	if err != nil {
		return err
	}
	second, err := command.ParseIntBetween(c.Args[2], math.MinInt32, math.MaxInt32, command.Error("ERR invalid second DB index"))
	if err != nil {
		return err
	}
	if min(first, second) < 0 || max(first, second) >= int64(c.Store.Databases()) {
		return command.ErrDBIndex
	}
	if first != second {
		c.Tx.Swap(int(first), int(second))
	}
	c.Out.OK()
	return nil
}

func randomKey(c *command.Call) error {
	c.Out.BulkOrNull(c.Tx.RandomKey())
	return nil
}

func keys(c *command.Call) error {
	collection.ReplyMatching(c, c.Args[1], func(prefix []byte, visit func(name []byte)) {
		c.Tx.Keys(prefix, func(name []byte, _ storage.Type) { visit(name) })
	})
	return nil
}

func scanKeys(c *command.Call) error {
	s, err := collection.BeginScan(c, nil, c.Args[1])
	if err != nil {
		return err
	}
	if err := s.ParseOptions(c.Args[2:], collection.TakesType); err != nil {
		return err
	}
	count := s.Pace(c.Tx.KeysToScan())
	return s.Finish(c.Tx.Scan(s.Prefix(), s.From, count, func(name []byte, kind storage.Type) {
		if s.TypeName == nil || bytes.EqualFold(s.TypeName, []byte(kinds.Name(kind))) {
			s.Offer(name)
		}
	}))
}

func keyType(c *command.Call) error {
	c.Out.Status(kinds.Name(c.Tx.Key(c.Args[1]).Type()))
	return nil
}

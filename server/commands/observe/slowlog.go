package observe

import (
	"math"

	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/stats"
)

func slowlogRows() []command.Spec {
	const flags = command.Admin | command.Loading | command.Stale
	return command.Group("server", []command.Spec{
		{Name: "slowlog", Arity: -2, Summary: "Holds the commands about the slow log.", Subcommands: []command.Spec{
			{Name: "get", Arity: -2, Flags: flags, Tips: []string{"request_policy:all_nodes", "nondeterministic_output"}, Run: executor.Bind(slowLogGet),
				Usage: "[count]", Summary: "Returns the newest entries: ten, count, or all for -1."},
			{Name: "len", Arity: 2, Flags: flags, Run: executor.Bind(slowLogLen), Summary: "Counts the entries.",
				Tips: []string{"request_policy:all_nodes", "response_policy:agg_sum", "nondeterministic_output"}},
			{Name: "reset", Arity: 2, Flags: flags, Tips: command.OnEveryNode, Run: executor.Bind(slowLogReset), Summary: "Drops all entries."},
			command.HelpRow(),
		}},
	})
}

// slowLog returns the log, with the earlier commands of an EXEC in it.
func slowLog(c *executor.Call) *stats.SlowLog {
	c.SettleCounters()
	return &c.Executor.Stats.SlowLog
}

func slowLogGet(c *executor.Call) (err error) {
	count := int64(10)
	if len(c.Args) > 3 {
		return c.ErrSubcommandSyntax()
	}
	if len(c.Args) == 3 {
		count, err = command.ParseIntBetween(c.Args[2], -1, math.MaxInt64, command.Error("ERR count should be greater than or equal to -1"))
		if err != nil {
			return err
		}
	}
	newest := slowLog(c).Newest(count)
	c.Out.Array(len(newest))
	for _, entry := range newest {
		c.Out.Array(6)
		c.Out.Int64(entry.ID)
		c.Out.Int64(entry.UnixTime)
		c.Out.Int64(entry.Elapsed.Microseconds())
		c.Out.Strings(entry.Args...)
		c.Out.BulkString(entry.Address)
		c.Out.BulkString(entry.ClientName)
	}
	return nil
}

func slowLogLen(c *executor.Call) error {
	c.Out.Int(slowLog(c).Len())
	return nil
}

func slowLogReset(c *executor.Call) error {
	slowLog(c).Clear()
	c.Out.OK()
	return nil
}

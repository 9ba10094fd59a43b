package server

import (
	"math"
	"slices"
)

func init() {
	const flags = admin | loading | stale
	register("server", []command{
		{name: "slowlog", arity: -2, summary: "Holds the commands about the slow log.", subcommands: []command{
			{name: "get", arity: -2, flags: flags, tips: []string{"request_policy:all_nodes", "nondeterministic_output"}, run: slowLogGet,
				usage: "[count]", summary: "Returns the newest entries: ten, count, or all for -1."},
			{name: "len", arity: 2, flags: flags, run: slowLogLen, summary: "Counts the entries.",
				tips: []string{"request_policy:all_nodes", "response_policy:agg_sum", "nondeterministic_output"}},
			{name: "reset", arity: 2, flags: flags, tips: onEveryNode, run: slowLogReset, summary: "Drops all entries."},
			helpRow(),
		}},
	})
}

// lockSlowLog returns the log, with the earlier commands of an EXEC in it.
func (c *call) lockSlowLog() *slowLog {
	c.settleCounters()
	l := &c.server.operations.slowLog
	l.mu.Lock()
	return l
}

func slowLogGet(c *call) (err error) {
	count := int64(10)
	if len(c.args) > 3 {
		return c.errSubcommandSyntax()
	}
	if len(c.args) == 3 {
		count, err = parseIntBetween(c.args[2], -1, math.MaxInt64, replyError("ERR count should be greater than or equal to -1"))
		if err != nil {
			return err
		}
	}
	l := c.lockSlowLog()
	defer l.mu.Unlock()
	newest := l.entries
	if count >= 0 && count < int64(len(newest)) {
		newest = newest[len(newest)-int(count):]
	}
	c.out.Array(len(newest))
	for _, entry := range slices.Backward(newest) {
		c.out.Array(6)
		c.out.Int64(entry.id)
		c.out.Int64(entry.unixTime)
		c.out.Int64(entry.elapsed.Microseconds())
		c.out.Strings(entry.args...)
		c.out.BulkString(entry.address)
		c.out.BulkString(entry.clientName)
	}
	return nil
}

func slowLogLen(c *call) error {
	l := c.lockSlowLog()
	defer l.mu.Unlock()
	c.out.Int(len(l.entries))
	return nil
}

func slowLogReset(c *call) error {
	l := c.lockSlowLog()
	defer l.mu.Unlock()
	l.entries, l.bytes = nil, 0
	c.out.OK()
	return nil
}

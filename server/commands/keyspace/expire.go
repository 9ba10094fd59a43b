package keyspace

import (
	"math"

	"cairn/server/command"
	"cairn/types"
)

func expireRows() []command.Spec {
	const conditions = " [NX | XX | GT | LT]"
	updated, inspected := command.FirstKey(command.KeyRW|command.KeyUpdate), command.FirstKey(command.KeyRO|command.KeyAccess)
	varying := []string{"nondeterministic_output"}
	return command.Group("generic", []command.Spec{
		{Name: "expire", Arity: -3, Flags: command.Write | command.Fast, Keys: updated, Run: expireKey(command.InSeconds),
			Echo: command.EchoDeadline, Usage: "key seconds" + conditions, Summary: "Makes a key expire after some seconds."},
		{Name: "pexpire", Arity: -3, Flags: command.Write | command.Fast, Keys: updated, Run: expireKey(command.InMilliseconds),
			Echo: command.EchoDeadline, Usage: "key milliseconds" + conditions, Summary: "Makes a key expire after some milliseconds."},
		{Name: "expireat", Arity: -3, Flags: command.Write | command.Fast, Keys: updated, Run: expireKey(command.AtSecond),
			Echo: command.EchoDeadline, Usage: "key unix-time-seconds" + conditions, Summary: "Makes a key expire at a Unix second."},
		{Name: "pexpireat", Arity: -3, Flags: command.Write | command.Fast, Keys: updated, Run: expireKey(command.AtMillisecond),
			Echo: command.EchoDeadline, Usage: "key unix-time-milliseconds" + conditions, Summary: "Makes a key expire at a Unix millisecond."},
		{Name: "persist", Arity: 2, Flags: command.Write | command.Fast, Keys: updated, Run: persistKey,
			Usage: "key", Summary: "Removes a key's deadline."},
		{Name: "ttl", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: inspected, Tips: varying, Run: showDeadline(command.InSeconds),
			Usage: "key", Summary: "Returns the seconds that a key has left."},
		{Name: "pttl", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: inspected, Tips: varying, Run: showDeadline(command.InMilliseconds),
			Usage: "key", Summary: "Returns the milliseconds that a key has left."},
		{Name: "expiretime", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: inspected, Run: showDeadline(command.AtSecond),
			Usage: "key", Summary: "Returns a key's deadline as a Unix second."},
		{Name: "pexpiretime", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: inspected, Run: showDeadline(command.AtMillisecond),
			Usage: "key", Summary: "Returns a key's deadline as a Unix millisecond."},
	})
}

func expireKey(form command.TimeForm) func(*command.Call) error {
	return func(c *command.Call) error {
		condition, err := command.ParseDeadlineCondition(c.Args[3:])
		if err != nil {
			return err
		}
		deadline, err := c.ParseDeadline(c.Args[2], form, math.MinInt64)
		if err != nil {
			return err
		}
		key := c.Tx.Key(c.Args[1])
		allowed := key.Exists() && condition.Allows(key.Deadline(), deadline)
		if allowed {
			types.ExpireAt(key, deadline)
		}
		c.Out.Flag(allowed)
		return nil
	}
}

func persistKey(c *command.Call) error {
	c.Out.Flag(types.Persist(c.Tx.Key(c.Args[1])))
	return nil
}

func showDeadline(form command.TimeForm) func(*command.Call) error {
	return func(c *command.Call) error {
		switch key := c.Tx.Key(c.Args[1]); {
		case !key.Exists():
			c.Out.Int(-2)
		case key.Deadline() == 0:
			c.Out.Int(-1)
		default:
			milliseconds := key.Deadline() - c.Origin(form)
			c.Out.Int64(milliseconds/form.Unit + 2*(milliseconds%form.Unit)/form.Unit) // To the nearest unit.
		}
		return nil
	}
}

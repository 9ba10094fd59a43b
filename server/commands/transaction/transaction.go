// Package transaction has the commands of transactions: MULTI, EXEC and WATCH.
package transaction

import (
	"errors"

	"cairn/server/command"
	"cairn/server/executor"
)

// Rows returns the family's part of the command table.
func Rows() []command.Spec {
	const flags = command.NoScript | command.Loading | command.Stale
	return command.Group("transactions", []command.Spec{
		{Name: "multi", Arity: 1, Flags: flags | command.Fast | command.AllowBusy, ControlsTransaction: true, Run: executor.Bind(multi),
			Summary: "Begins to queue commands for EXEC."},
		{Name: "exec", Arity: 1, Flags: flags | command.SkipSlowlog, ControlsTransaction: true, RunsQueue: true, Run: executor.Bind(exec),
			Summary: "Runs the queued commands as one transaction."},
		{Name: "discard", Arity: 1, Flags: flags | command.Fast | command.AllowBusy, ControlsTransaction: true, Run: executor.Bind(discard),
			Summary: "Drops the queued commands."},
		{Name: "watch", Arity: -2, Flags: flags | command.Fast | command.AllowBusy,
			Keys: []command.KeySpec{command.KeysFrom(1, 1, command.KeyRO)}, ControlsTransaction: true, Run: executor.Bind(watchKeys),
			Usage: "key ...", Summary: "Makes the next EXEC fail if one of the keys changes first."},
		{Name: "unwatch", Arity: 1, Flags: flags | command.Fast | command.AllowBusy, Run: executor.Bind(unwatch),
			Summary: "Forgets the watched keys."},
	})
}

func multi(c *executor.Call) error {
	if c.Session.Queue.Open {
		return command.Error("ERR MULTI calls can not be nested")
	}
	c.Session.Queue.Open = true
	c.Out.OK()
	return nil
}

func discard(c *executor.Call) error {
	if !c.Session.Queue.Open {
		return command.Error("ERR DISCARD without MULTI")
	}
	c.Executor.EndTransaction(c.Session)
	c.Out.OK()
	return nil
}

func exec(c *executor.Call) error {
	if !c.Session.Queue.Open {
		return command.Error("ERR EXEC without MULTI")
	}
	defer c.Executor.EndTransaction(c.Session)
	if c.Session.Queue.Spoiled {
		return command.Error("EXECABORT Transaction discarded because of previous errors.")
	}
	err := c.RunQueue()
	if errors.Is(err, executor.ErrWatchedKeyChanged) {
		c.Out.NullArray()
		return nil
	}
	return err
}

func watchKeys(c *executor.Call) error {
	if c.Session.Queue.Open {
		return command.Error("ERR WATCH inside MULTI is not allowed")
	}
	c.Out.OK()
	return c.ReadStore(c.Args[1:], func() error {
		for _, name := range c.Args[1:] {
			key := c.Tx.Key(name)
			c.Executor.Watches.Add(&c.Session.Watcher, c.Session.DB, name, key.Exists())
			key.Release()
		}
		return nil
	})
}

func unwatch(c *executor.Call) error {
	c.Executor.Watches.Forget(&c.Session.Watcher)
	c.Out.OK()
	return nil
}

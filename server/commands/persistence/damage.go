package persistence

import (
	"errors"

	"cairn/codec"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/storage"
)

const (
	errSoundReplica command.Error = "ERR an in-sync replica has what this node has lost: fail over to it, or detach it first"
	errHealsUnasked command.Error = "ERR a replica heals by taking a new copy: to keep this one, send REPLICAOF NO ONE first"
)

func damageRows() []command.Spec {
	const flags = command.Admin | command.NoScript | command.NoMulti | command.SkipSlowlog | command.Stale
	return command.Group("server", []command.Spec{
		{Name: "cairn.damage", Arity: -2, Summary: "Finds and deals with damage to the stored data.", Subcommands: []command.Spec{
			{Name: "scrub", Arity: 2, Flags: flags, Run: executor.Bind(damageScrub),
				Summary: "Checks all stored data now, and counts the damaged files that it finds."},
			{Name: "keys", Arity: 2, Flags: flags, Run: executor.Bind(damageKeys),
				Summary: "Lists the keys that damage has cost."},
			{Name: "forget", Arity: 2, Flags: flags, Run: executor.Bind(damageForget),
				Summary: "Deletes the keys that damage has cost, so that the server is sound again."},
			command.HelpRow(),
		}},
	})
}

func damageScrub(c *executor.Call) error {
	store := c.Store
	before := store.Damage().Found
	c.Flush()
	if err := store.Scrub(c.Executor.Life.Stopping); err != nil {
		return err
	}
	c.Out.Int64(store.Damage().Found - before)
	return nil
}

func damageKeys(c *executor.Call) error {
	store, start := c.Store, c.Out.Mark()
	return store.OutlastDamage(c.Executor.Life.Stopping, func() error {
		c.Out.Truncate(start)
		snapshot, err := store.Snapshot()
		if err != nil {
			return err
		}
		count := 0
		err = snapshot.Lost(func(lost storage.Lost) error {
			count++
			replyLost(c, lost)
			return c.Executor.Life.Stopping.Err()
		})
		c.Out.Enclose(start, codec.Array, count)
		return errors.Join(err, snapshot.Close())
	})
}

func replyLost(c *executor.Call, lost storage.Lost) {
	if lost.Kind == storage.LostGlobals {
		c.Out.Strings("functions")
		return
	}
	kind, fields := "key", 3
	switch {
	case lost.Kind == storage.LostPart:
		kind = "part"
	case lost.Kind == storage.LostRange && c.InCluster():
		kind, fields = "range", 6
	case lost.Kind == storage.LostRange:
		kind, fields = "range", 4
	}
	c.Out.Array(fields)
	c.Out.BulkString(kind)
	c.Out.Int(lost.DB)
	c.Out.Bulk(lost.Name)
	if fields > 3 {
		c.Out.BulkOrNull(lost.Until, lost.Until != nil)
	}
	if fields > 4 {
		c.Out.Int(lost.Slot)
		c.Out.Int(lost.UntilSlot)
	}
}

func damageForget(c *executor.Call) error {
	if !c.Executor.IsPrimary() {
		return errHealsUnasked
	}
	if c.Store.Damage().Lost && c.Executor.Node.Status().InSync > 0 {
		return errSoundReplica
	}
	c.Flush()
	if err := c.Store.Forget(c.Executor.Life.Stopping); err != nil {
		return err
	}
	c.Out.OK()
	return nil
}

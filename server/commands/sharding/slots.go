package sharding

import (
	"math"
	"slices"

	"cairn/codec"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/migrate"
	"cairn/server/routing"
)

func slotsRows() []command.Spec {
	connection := []string{"connection"}
	return slices.Concat(command.Under("cluster", []command.Spec{
		{Name: "keyslot", Arity: 3, Flags: command.Loading | command.Stale, Run: command.OnlyInCluster(executor.Bind(keySlot)),
			Usage: "name", Summary: "Returns the hash slot of a key."},
		{Name: "countkeysinslot", Arity: 3, Flags: command.Stale, Run: command.OnlyInCluster(executor.Bind(countKeysInSlot)),
			Usage: "slot", Summary: "Counts the node's keys in a slot."},
		{Name: "getkeysinslot", Arity: 4, Flags: command.Stale, Tips: []string{"nondeterministic_output"},
			Run:   command.OnlyInCluster(executor.Bind(getKeysInSlot)),
			Usage: "slot count", Summary: "Lists some of the node's keys in a slot."},
	}), command.Group("cluster", []command.Spec{
		{Name: "readonly", Arity: 1, Flags: command.Loading | command.Stale | command.Fast, Categories: connection,
			Run:     setRouting(func(r *routing.Client) { r.ReadOnly.Store(true) }),
			Summary: "Lets a replica serve the connection's reads, which may then be out of date."},
		{Name: "readwrite", Arity: 1, Flags: command.Loading | command.Stale | command.Fast, Categories: connection,
			Run:     setRouting(func(r *routing.Client) { r.ReadOnly.Store(false) }),
			Summary: "Undoes READONLY."},
		{Name: "asking", Arity: 1, Flags: command.Fast, Categories: connection,
			KeepsAsking: true, Run: setRouting(func(r *routing.Client) { r.Asking = true }),
			Summary: "Lets the next command or transaction use a slot that is being imported."},
	}))
}

// setRouting leaves a script's caller as it was.
func setRouting(set func(*routing.Client)) command.Handler {
	return command.OnlyInCluster(executor.Bind(func(c *executor.Call) error {
		if c.Within != command.WithinScript {
			set(&c.Session.Routing)
		}
		c.Out.OK()
		return nil
	}))
}

func keySlot(c *executor.Call) error {
	c.Out.Int(codec.Slot(c.Args[2]))
	return nil
}

func countKeysInSlot(c *executor.Call) error {
	slot, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	if slot < 0 || slot >= codec.Slots {
		return command.Error("ERR Invalid slot")
	}
	var count int64
	err = readSlot(c, int(slot), func(db int) bool {
		count = c.Tx.CountInSlot(db, int(slot))
		return count > 0
	})
	c.Out.Int64(count)
	return err
}

func getKeysInSlot(c *executor.Call) error {
	slot, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	limit, err := command.ParseInt(c.Args[3])
	if err != nil {
		return err
	}
	if slot < 0 || slot >= codec.Slots || limit < 0 {
		return command.Error("ERR Invalid slot or number of keys")
	}
	start, listed := c.Out.Mark(), 0
	err = readSlot(c, int(slot), func(db int) bool {
		c.Tx.KeysInSlot(db, int(slot), int(min(limit, math.MaxInt32)), func(name []byte) {
			c.Out.Bulk(name)
			listed++
		})
		return listed > 0
	})
	c.Out.Enclose(start, codec.Array, listed)
	return err
}

// readSlot calls read, in a transaction, with the database that has the slot's
// keys. A migrating slot without any still has its departure marks: each stands
// for a deleted key whose copy on the importer MIGRATE has yet to delete.
func readSlot(c *executor.Call, slot int, read func(db int) (found bool)) error {
	databases := []int{0}
	if c.Executor.Router.Node.View().Route(slot).MigratingTo != nil {
		databases = append(databases, migrate.DepartureDB)
	}
	for _, db := range databases {
		found := false
		err := c.ReadStore(nil, func() error {
			found = read(db)
			return nil
		})
		if err != nil || found {
			return err
		}
	}
	return nil
}

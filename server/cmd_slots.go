package server

import (
	"math"

	"cairn/codec"
	"cairn/storage"
)

func init() {
	registerUnder("cluster", "cluster", []command{
		{name: "keyslot", arity: 3, flags: loading | stale, run: onlyInCluster(keySlot),
			usage: "name", summary: "Returns the hash slot of a key."},
		{name: "countkeysinslot", arity: 3, flags: stale, run: onlyInCluster(countKeysInSlot),
			usage: "slot", summary: "Counts the node's keys in a slot."},
		{name: "getkeysinslot", arity: 4, flags: stale, tips: []string{"nondeterministic_output"}, run: onlyInCluster(getKeysInSlot),
			usage: "slot count", summary: "Lists some of the node's keys in a slot."},
	})
	connection := []string{"connection"}
	register("cluster", []command{
		{name: "readonly", arity: 1, flags: loading | stale | fast, categories: connection,
			run:     setRouting(func(r *clientRouting) { r.readOnly.Store(true) }),
			summary: "Lets a replica serve the connection's reads, which may then be out of date."},
		{name: "readwrite", arity: 1, flags: loading | stale | fast, categories: connection,
			run:     setRouting(func(r *clientRouting) { r.readOnly.Store(false) }),
			summary: "Undoes READONLY."},
		{name: "asking", arity: 1, flags: fast, categories: connection,
			run:     setRouting(func(r *clientRouting) { r.asking = true }),
			summary: "Lets the next command or transaction use a slot that is being imported."},
	})
}

func onlyInCluster(run func(*call) error) func(*call) error {
	return func(c *call) error {
		if c.server.cluster == nil {
			return clusterDisabled(c)
		}
		return run(c)
	}
}

// setRouting leaves a script's caller as it was.
func setRouting(set func(*clientRouting)) func(*call) error {
	return onlyInCluster(func(c *call) error {
		if c.within != withinScript {
			set(&c.client.routing)
		}
		c.out.OK()
		return nil
	})
}

func keySlot(c *call) error {
	c.out.Int(codec.Slot(c.args[2]))
	return nil
}

func countKeysInSlot(c *call) error {
	slot, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	if slot < 0 || slot >= codec.Slots {
		return replyError("ERR Invalid slot")
	}
	var count int64
	err = c.readSlot(int(slot), func(db int) bool {
		count = c.tx.CountInSlot(db, int(slot))
		return count > 0
	})
	c.out.Int64(count)
	return err
}

func getKeysInSlot(c *call) error {
	slot, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	limit, err := parseInt(c.args[3])
	if err != nil {
		return err
	}
	if slot < 0 || slot >= codec.Slots || limit < 0 {
		return replyError("ERR Invalid slot or number of keys")
	}
	start, listed := c.out.Mark(), 0
	err = c.readSlot(int(slot), func(db int) bool {
		c.tx.KeysInSlot(db, int(slot), int(min(limit, math.MaxInt32)), func(name []byte) {
			c.out.Bulk(name)
			listed++
		})
		return listed > 0
	})
	c.out.Enclose(start, codec.Array, listed)
	return err
}

// readSlot calls read, in a transaction, with the database that has the slot's
// keys. A migrating slot without any still has its departure marks: each stands
// for a deleted key whose copy on the importer MIGRATE has yet to delete.
func (c *call) readSlot(slot int, read func(db int) (found bool)) error {
	databases := []int{0}
	if c.server.cluster.View().Route(slot).MigratingTo != nil {
		databases = append(databases, storage.DepartureDB)
	}
	for _, db := range databases {
		found := false
		body := func() error {
			found = read(db)
			return nil
		}
		if c.within != topLevel {
			found = read(db)
		} else if err := c.tx.Run(storage.Read, 0, nil, body); err != nil {
			return err
		}
		if found {
			break
		}
	}
	return nil
}

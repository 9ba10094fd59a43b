package server

import (
	"fmt"
	"math"
	"net"

	"cairn/replication/cluster"
	"cairn/storage"
)

func init() {
	varies := []string{"nondeterministic_output"}
	const (
		reads   = loading | stale
		changes = admin | stale | noAsyncLoading
	)
	rows := []command{
		{name: "info", arity: 2, flags: reads, tips: varies, run: clusterInfo, summary: "Reports the cluster's state."},
		{name: "nodes", arity: 2, flags: reads, tips: varies, run: clusterNodes, summary: "Describes each node on a line."},
		{name: "slots", arity: 2, flags: reads, tips: varies, run: clusterSlots, summary: "Lists ranges of slots with the nodes that serve them."},
		{name: "shards", arity: 2, flags: reads, tips: varies, run: clusterShards, summary: "Lists the shards with their slots and nodes."},
		{name: "links", arity: 2, flags: reads, tips: varies, run: clusterLinks, summary: "Lists the nodes that this one talks to on the bus."},
		{name: "myid", arity: 2, flags: reads, run: clusterMyID, summary: "Returns the node's id."},
		{name: "myshardid", arity: 2, flags: reads, tips: varies, run: clusterMyShardID, summary: "Returns the id of the node's shard."},
		{name: "replicas", arity: 3, flags: admin | reads, tips: varies, run: clusterReplicas, usage: "node-id", summary: "Describes a primary's replicas."},
		{name: "slaves", arity: 3, flags: admin | reads, tips: varies, run: clusterReplicas, usage: "node-id", summary: "Is the old name of REPLICAS."},
		{name: "count-failure-reports", arity: 3, flags: admin | reads, tips: varies, run: countFailureReports,
			usage: "node-id", summary: "Returns 1 for a node that has failed, and otherwise 0."},

		{name: "addslots", arity: -3, flags: changes, run: assignSlots(1, true), usage: "slot ...", summary: "Gives unassigned slots to this node."},
		{name: "addslotsrange", arity: -4, flags: changes, run: assignSlots(2, true),
			usage: "first last [first last ...]", summary: "Gives ranges of unassigned slots to this node."},
		{name: "delslots", arity: -3, flags: changes, run: assignSlots(1, false), usage: "slot ...", summary: "Leaves slots without an owner."},
		{name: "delslotsrange", arity: -4, flags: changes, run: assignSlots(2, false),
			usage: "first last [first last ...]", summary: "Leaves ranges of slots without an owner."},
		{name: "flushslots", arity: 2, flags: changes, run: flushSlots, summary: "Leaves all of an empty node's slots without an owner."},
		{name: "setslot", arity: -4, flags: changes, run: setSlot,
			usage: "slot <IMPORTING source-id | MIGRATING target-id | NODE owner-id | STABLE>", summary: "Takes a step in moving a slot."},
		{name: "set-config-epoch", arity: 3, flags: changes, run: setConfigEpoch, usage: "epoch", summary: "Sets a lone node's config epoch."},
		{name: "bumpepoch", arity: 2, flags: changes, tips: varies, run: bumpEpoch, summary: "Makes the node's config epoch the highest."},
		{name: "meet", arity: -4, flags: changes, run: clusterMeet,
			usage: "ip port [bus-port]", summary: "Brings this node or the other, whichever is alone, into the other's cluster."},
		{name: "replicate", arity: 3, flags: changes, run: clusterReplicate, usage: "node-id", summary: "Makes this node a replica of a primary."},
		{name: "failover", arity: -2, flags: changes, run: clusterFailover, usage: "[FORCE | TAKEOVER]", summary: "Makes this replica its shard's primary."},
		{name: "forget", arity: 3, flags: changes, run: clusterForget, usage: "node-id", summary: "Removes a node from the cluster."},
		{name: "reset", arity: -2, flags: admin | noScript | stale, run: clusterReset,
			usage: "[HARD | SOFT]", summary: "Makes this node a lone, empty primary. HARD also gives it a new id."},
		{name: "saveconfig", arity: 2, flags: changes, run: func(c *call) error { return c.okUnless(c.server.cluster.SaveMap()) },
			summary: "Writes the node's copy of the map to its file."},
	}
	for i := range rows {
		rows[i].run = onlyInCluster(rows[i].run)
	}
	register("cluster", []command{
		{name: "cluster", arity: -2, summary: "Holds the commands of cluster mode.", subcommands: append(rows, helpRow())},
		{name: "cairn.recover", arity: 1, flags: admin | noScript | stale | noMulti,
			run:     onlyInCluster(func(c *call) error { return c.okUnless(c.server.cluster.Recover()) }),
			summary: "Begins a new group of voters with this node, after most of a cluster's voters were lost for good."},
	})
}

func clusterDisabled(*call) error {
	return replyError("ERR This instance has cluster support disabled")
}

func (c *call) okUnless(err error) error {
	if err != nil {
		return errorf("ERR %v", err)
	}
	c.out.OK()
	return nil
}

// refuseWithin is for what waits for the store, which an EXEC or a script holds.
func (c *call) refuseWithin() error {
	if c.within != topLevel {
		return errorf("ERR '%s' is not allowed inside a transaction or a script", c.command.fullName)
	}
	return nil
}

func parseSlot(arg []byte) (int, error) {
	slot, err := parseIntBetween(arg, 0, cluster.Slots-1, replyError("ERR Invalid or out of range slot"))
	return int(slot), err
}

// assignSlots takes single slots if width is 1, and ranges if it is 2.
func assignSlots(width int, adding bool) func(*call) error {
	return func(c *call) error {
		args, node := c.args[2:], c.server.cluster
		if len(args)%width != 0 {
			return c.command.errArity()
		}
		for _, arg := range args {
			if _, err := parseSlot(arg); err != nil && width == 1 {
				return err
			}
		}
		var named [cluster.Slots]bool
		for view := node.View(); len(args) > 0; args = args[width:] {
			first, err := parseSlot(args[0])
			if err != nil {
				return err
			}
			last, err := parseSlot(args[width-1])
			if err != nil {
				return err
			}
			if first > last {
				return errorf("ERR start slot number %d is greater than end slot number %d", first, last)
			}
			for slot := first; slot <= last; slot++ {
				switch owned := view.Route(slot).Owner != nil; {
				case adding && owned:
					return errorf("ERR Slot %d is already busy", slot)
				case !adding && !owned:
					return errorf("ERR Slot %d is already unassigned", slot)
				case named[slot]:
					return errorf("ERR Slot %d specified multiple times", slot)
				}
				named[slot] = true
			}
		}
		slots := cluster.SlotsWhere(func(slot int) bool { return named[slot] })
		if adding {
			return c.okUnless(node.AddSlots(slots))
		}
		return c.okUnless(node.DropSlots(slots))
	}
}

func flushSlots(c *call) error {
	if (clusterData{c.server}).HasKeys() {
		return replyError("ERR DB must be empty to perform CLUSTER FLUSHSLOTS.")
	}
	view := c.server.cluster.View()
	return c.okUnless(c.server.cluster.DropSlots(cluster.SlotsWhere(func(slot int) bool { return view.Route(slot).Mine })))
}

func setSlot(c *call) error {
	node := c.server.cluster
	if !node.View().IsPrimary() {
		return replyError("ERR Please use SETSLOT only with masters.")
	}
	slot, err := parseSlot(c.args[2])
	if err != nil {
		return err
	}
	switch action, other := c.args[3], string(c.args[len(c.args)-1]); {
	case len(c.args) == 4 && is(action, "STABLE"):
		return c.okUnless(node.SetStable(slot))
	case len(c.args) != 5:
	case is(action, "MIGRATING"):
		return c.okUnless(node.SetMigrating(slot, other))
	case is(action, "IMPORTING"):
		return c.okUnless(node.SetImporting(slot, other))
	case is(action, "NODE"):
		if err := c.refuseWithin(); err != nil {
			return err
		}
		c.server.migrations.takeover.Lock()
		defer c.server.migrations.takeover.Unlock()
		return c.okUnless(node.SetOwner(slot, other))
	}
	return replyError("ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP")
}

func setConfigEpoch(c *call) error {
	epoch, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	if epoch < 0 {
		return errorf("ERR Invalid config epoch specified: %d", epoch)
	}
	return c.okUnless(c.server.cluster.SetConfigEpoch(uint64(epoch)))
}

func bumpEpoch(c *call) error {
	node, word := c.server.cluster, "STILL"
	before := node.View().Shard().ConfigEpoch
	if err := node.BumpEpoch(); err != nil {
		return c.okUnless(err)
	}
	after := node.View().Shard().ConfigEpoch
	if after != before {
		word = "BUMPED"
	}
	c.out.Status(fmt.Sprint(word, " ", after))
	return nil
}

func clusterMeet(c *call) error {
	if len(c.args) > 5 {
		return c.errSubcommandSyntax()
	}
	port, err := parseIntOr(c.args[3], errorf("ERR Invalid base port specified: %s", c.args[3]))
	if err != nil {
		return err
	}
	busPort := port + busOffset
	if len(c.args) == 5 {
		if busPort, err = parseIntOr(c.args[4], errorf("ERR Invalid bus port specified: %s", c.args[4])); err != nil {
			return err
		}
	}
	ip := net.ParseIP(string(c.args[2]))
	if ip == nil || min(port, busPort) <= 0 || max(port, busPort) > math.MaxUint16 {
		return errorf("ERR Invalid node address specified: %s:%s", c.args[2], c.args[3])
	}
	if err := c.refuseWithin(); err != nil {
		return err
	}
	return c.okUnless(c.server.cluster.Meet(ip.String(), int(busPort)))
}

func clusterReplicate(c *call) error {
	return c.okUnless(c.server.cluster.Replicate(string(c.args[2])))
}

func clusterForget(c *call) error { return c.okUnless(c.server.cluster.Forget(string(c.args[2]))) }

// parseChoice returns 0 without an argument, or else 1 for the first word and 2 for the second.
func (c *call) parseChoice(first, second string) (int, error) {
	switch {
	case len(c.args) > 3:
		return 0, c.errSubcommandSyntax()
	case len(c.args) == 2:
		return 0, c.refuseWithin()
	case is(c.args[2], first):
		return 1, c.refuseWithin()
	case is(c.args[2], second):
		return 2, c.refuseWithin()
	}
	return 0, errSyntax
}

func clusterFailover(c *call) error {
	choice, err := c.parseChoice("FORCE", "TAKEOVER")
	if err != nil {
		return err
	}
	return c.okUnless(c.server.cluster.Failover([]cluster.FailoverMode{cluster.Agreed, cluster.Forced, cluster.Takeover}[choice]))
}

func clusterReset(c *call) error {
	choice, err := c.parseChoice("HARD", "SOFT")
	if err != nil {
		return err
	}
	if err := c.server.cluster.Reset(choice == 1); err != nil {
		return c.okUnless(err)
	}
	// What it held as a replica goes.
	return c.okUnless(c.tx.Run(storage.Write, 0, nil, func() error {
		for db := range c.server.store.Databases() {
			c.tx.Flush(db)
		}
		return nil
	}))
}

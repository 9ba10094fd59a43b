package sharding

import (
	"fmt"
	"math"
	"net"

	"cairn/replication/cluster"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/role"
	"cairn/storage"
)

func shardingRows() []command.Spec {
	varies := []string{"nondeterministic_output"}
	const (
		reads   = command.Loading | command.Stale
		changes = command.Admin | command.Stale | command.NoAsyncLoading
	)
	rows := []command.Spec{
		{Name: "info", Arity: 2, Flags: reads, Tips: varies, Run: executor.Bind(clusterInfo), Summary: "Reports the cluster's state."},
		{Name: "nodes", Arity: 2, Flags: reads, Tips: varies, Run: executor.Bind(clusterNodes), Summary: "Describes each node on a line."},
		{Name: "slots", Arity: 2, Flags: reads, Tips: varies, Run: executor.Bind(clusterSlots),
			Summary: "Lists ranges of slots with the nodes that serve them."},
		{Name: "shards", Arity: 2, Flags: reads, Tips: varies, Run: executor.Bind(clusterShards), Summary: "Lists the shards with their slots and nodes."},
		{Name: "links", Arity: 2, Flags: reads, Tips: varies, Run: executor.Bind(clusterLinks), Summary: "Lists the nodes that this one talks to on the bus."},
		{Name: "myid", Arity: 2, Flags: reads, Run: executor.Bind(clusterMyID), Summary: "Returns the node's id."},
		{Name: "myshardid", Arity: 2, Flags: reads, Tips: varies, Run: executor.Bind(clusterMyShardID), Summary: "Returns the id of the node's shard."},
		{Name: "replicas", Arity: 3, Flags: command.Admin | reads, Tips: varies, Run: executor.Bind(clusterReplicas), Usage: "node-id",
			Summary: "Describes a primary's replicas."},
		{Name: "slaves", Arity: 3, Flags: command.Admin | reads, Tips: varies, Run: executor.Bind(clusterReplicas), Usage: "node-id",
			Summary: "Is the old name of REPLICAS."},
		{Name: "count-failure-reports", Arity: 3, Flags: command.Admin | reads, Tips: varies, Run: executor.Bind(countFailureReports),
			Usage: "node-id", Summary: "Returns 1 for a node that has failed, and otherwise 0."},

		{Name: "addslots", Arity: -3, Flags: changes, Run: executor.Bind(assignSlots(1, true)), Usage: "slot ...",
			Summary: "Gives unassigned slots to this node."},
		{Name: "addslotsrange", Arity: -4, Flags: changes, Run: executor.Bind(assignSlots(2, true)),
			Usage: "first last [first last ...]", Summary: "Gives ranges of unassigned slots to this node."},
		{Name: "delslots", Arity: -3, Flags: changes, Run: executor.Bind(assignSlots(1, false)), Usage: "slot ...", Summary: "Leaves slots without an owner."},
		{Name: "delslotsrange", Arity: -4, Flags: changes, Run: executor.Bind(assignSlots(2, false)),
			Usage: "first last [first last ...]", Summary: "Leaves ranges of slots without an owner."},
		{Name: "flushslots", Arity: 2, Flags: changes, Run: executor.Bind(flushSlots), Summary: "Leaves all of an empty node's slots without an owner."},
		{Name: "setslot", Arity: -4, Flags: changes, Run: executor.Bind(setSlot),
			Usage: "slot <IMPORTING source-id | MIGRATING target-id | NODE owner-id | STABLE>", Summary: "Takes a step in moving a slot."},
		{Name: "set-config-epoch", Arity: 3, Flags: changes, Run: executor.Bind(setConfigEpoch), Usage: "epoch", Summary: "Sets a lone node's config epoch."},
		{Name: "bumpepoch", Arity: 2, Flags: changes, Tips: varies, Run: executor.Bind(bumpEpoch), Summary: "Makes the node's config epoch the highest."},
		{Name: "meet", Arity: -4, Flags: changes, GrantsBus: true, Run: executor.Bind(clusterMeet),
			Usage: "ip port [bus-port]", Summary: "Brings this node or the other, whichever is alone, into the other's cluster."},
		{Name: "replicate", Arity: 3, Flags: changes, Run: executor.Bind(clusterReplicate), Usage: "node-id",
			Summary: "Makes this node a replica of a primary."},
		{Name: "failover", Arity: -2, Flags: changes, Run: executor.Bind(clusterFailover), Usage: "[FORCE | TAKEOVER]",
			Summary: "Makes this replica its shard's primary."},
		{Name: "forget", Arity: 3, Flags: changes, Run: executor.Bind(clusterForget), Usage: "node-id", Summary: "Removes a node from the cluster."},
		{Name: "reset", Arity: -2, Flags: command.Admin | command.NoScript | command.Stale, Run: executor.Bind(clusterReset),
			Usage: "[HARD | SOFT]", Summary: "Makes this node a lone, empty primary. HARD also gives it a new id."},
		{Name: "saveconfig", Arity: 2, Flags: changes, Run: executor.Bind(saveMap),
			Summary: "Writes the node's copy of the map to its file."},
	}
	for i := range rows {
		rows[i].Run = command.OnlyInCluster(rows[i].Run)
	}
	return command.Group("cluster", []command.Spec{
		{Name: "cluster", Arity: -2, Summary: "Holds the commands of cluster mode.", Subcommands: append(rows, command.HelpRow())},
		{Name: "cairn.recover", Arity: 1, Flags: command.Admin | command.NoScript | command.Stale | command.NoMulti,
			Run:     command.OnlyInCluster(executor.Bind(recoverQuorum)),
			Summary: "Begins a new group of voters with this node, after most of a cluster's voters were lost for good."},
	})
}

func okUnless(c *executor.Call, err error) error {
	if err != nil {
		return command.Errorf("ERR %v", err)
	}
	c.Out.OK()
	return nil
}

// refuseWithin is for what waits for the store, which an EXEC or a script holds.
func refuseWithin(c *executor.Call) error {
	if c.Within != command.TopLevel {
		return command.Errorf("ERR '%s' is not allowed inside a transaction or a script", c.Spec.FullName)
	}
	return nil
}

func parseSlot(arg []byte) (int, error) {
	slot, err := command.ParseIntBetween(arg, 0, cluster.Slots-1, command.Error("ERR Invalid or out of range slot"))
	return int(slot), err
}

// assignSlots takes single slots if width is 1, and ranges if it is 2.
func assignSlots(width int, adding bool) func(*executor.Call) error {
	return func(c *executor.Call) error {
		args, node := c.Args[2:], c.Executor.Router.Node
		if len(args)%width != 0 {
			return c.Spec.ErrArity()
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
				return command.Errorf("ERR start slot number %d is greater than end slot number %d", first, last)
			}
			for slot := first; slot <= last; slot++ {
				switch owned := view.Route(slot).Owner != nil; {
				case adding && owned:
					return command.Errorf("ERR Slot %d is already busy", slot)
				case !adding && !owned:
					return command.Errorf("ERR Slot %d is already unassigned", slot)
				case named[slot]:
					return command.Errorf("ERR Slot %d specified multiple times", slot)
				}
				named[slot] = true
			}
		}
		slots := cluster.SlotsWhere(func(slot int) bool { return named[slot] })
		if adding {
			return okUnless(c, node.AddSlots(slots))
		}
		return okUnless(c, node.DropSlots(slots))
	}
}

func flushSlots(c *executor.Call) error {
	if role.HasKeys(c.Store) {
		return command.Error("ERR DB must be empty to perform CLUSTER FLUSHSLOTS.")
	}
	view := c.Executor.Router.Node.View()
	return okUnless(c, c.Executor.Router.Node.DropSlots(cluster.SlotsWhere(func(slot int) bool { return view.Route(slot).Mine })))
}

func setSlot(c *executor.Call) error {
	node := c.Executor.Router.Node
	if !node.View().IsPrimary() {
		return command.Error("ERR Please use SETSLOT only with masters.")
	}
	slot, err := parseSlot(c.Args[2])
	if err != nil {
		return err
	}
	switch action, other := c.Args[3], string(c.Args[len(c.Args)-1]); {
	case len(c.Args) == 4 && command.Is(action, "STABLE"):
		return okUnless(c, node.SetStable(slot))
	case len(c.Args) != 5:
	case command.Is(action, "MIGRATING"):
		return okUnless(c, node.SetMigrating(slot, other))
	case command.Is(action, "IMPORTING"):
		return okUnless(c, node.SetImporting(slot, other))
	case command.Is(action, "NODE"):
		if err := refuseWithin(c); err != nil {
			return err
		}
		return okUnless(c, c.Executor.Router.SetOwner(slot, other))
	}
	return command.Error("ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP")
}

func setConfigEpoch(c *executor.Call) error {
	epoch, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	if epoch < 0 {
		return command.Errorf("ERR Invalid config epoch specified: %d", epoch)
	}
	return okUnless(c, c.Executor.Router.Node.SetConfigEpoch(uint64(epoch)))
}

func bumpEpoch(c *executor.Call) error {
	node, word := c.Executor.Router.Node, "STILL"
	before := node.View().Shard().ConfigEpoch
	if err := node.BumpEpoch(); err != nil {
		return okUnless(c, err)
	}
	after := node.View().Shard().ConfigEpoch
	if after != before {
		word = "BUMPED"
	}
	c.Out.Status(fmt.Sprint(word, " ", after))
	return nil
}

func clusterMeet(c *executor.Call) error {
	if len(c.Args) > 5 {
		return c.ErrSubcommandSyntax()
	}
	port, err := command.ParseIntOr(c.Args[3], command.Errorf("ERR Invalid base port specified: %s", c.Args[3]))
	if err != nil {
		return err
	}
	busPort := port + role.BusOffset
	if len(c.Args) == 5 {
		if busPort, err = command.ParseIntOr(c.Args[4], command.Errorf("ERR Invalid bus port specified: %s", c.Args[4])); err != nil {
			return err
		}
	}
	ip := net.ParseIP(string(c.Args[2]))
	if ip == nil || min(port, busPort) <= 0 || max(port, busPort) > math.MaxUint16 {
		return command.Errorf("ERR Invalid node address specified: %s:%s", c.Args[2], c.Args[3])
	}
	if err := refuseWithin(c); err != nil {
		return err
	}
	return okUnless(c, c.Executor.Router.Node.Meet(ip.String(), int(busPort)))
}

func clusterReplicate(c *executor.Call) error {
	return okUnless(c, c.Executor.Router.Node.Replicate(string(c.Args[2])))
}

func clusterForget(c *executor.Call) error {
	return okUnless(c, c.Executor.Router.Node.Forget(string(c.Args[2])))
}

// parseChoice returns 0 without an argument, or else 1 for the first word and 2 for the second.
func parseChoice(c *executor.Call, first, second string) (int, error) {
	switch {
	case len(c.Args) > 3:
		return 0, c.ErrSubcommandSyntax()
	case len(c.Args) == 2:
		return 0, refuseWithin(c)
	case command.Is(c.Args[2], first):
		return 1, refuseWithin(c)
	case command.Is(c.Args[2], second):
		return 2, refuseWithin(c)
	}
	return 0, command.ErrSyntax
}

func clusterFailover(c *executor.Call) error {
	choice, err := parseChoice(c, "FORCE", "TAKEOVER")
	if err != nil {
		return err
	}
	return okUnless(c, c.Executor.Router.Node.Failover([]cluster.FailoverMode{cluster.Agreed, cluster.Forced, cluster.Takeover}[choice]))
}

func clusterReset(c *executor.Call) error {
	choice, err := parseChoice(c, "HARD", "SOFT")
	if err != nil {
		return err
	}
	if err := c.Executor.Router.Node.Reset(choice == 1); err != nil {
		return okUnless(c, err)
	}
	// What it held as a replica goes.
	return okUnless(c, c.Tx.Run(storage.Write, 0, nil, func() error {
		for db := range c.Store.Databases() {
			c.Tx.Flush(db)
		}
		c.Echo("FLUSHALL").End()
		return nil
	}))
}

func saveMap(c *executor.Call) error { return okUnless(c, c.Executor.Router.Node.SaveMap()) }

func recoverQuorum(c *executor.Call) error { return okUnless(c, c.Executor.Router.Node.Recover()) }

package server

import "cairn/server/reply"

// These are the answers of a server that is in no cluster, and has no replicas.
func init() {
	const outsideCluster = "Fails, since cluster mode is off."
	varies, connection := []string{"nondeterministic_output"}, []string{"connection"}
	question := func(name string, tips []string) command {
		return command{name: name, arity: 2, flags: loading | stale, tips: tips, run: clusterDisabled, summary: outsideCluster}
	}
	register("cluster", []command{
		{name: "cluster", arity: -2, summary: "Holds the commands of cluster mode.", subcommands: []command{
			question("info", varies), question("nodes", varies), question("slots", varies), question("shards", varies),
			question("links", varies), question("myid", nil), question("myshardid", varies),
			{name: "reset", arity: -2, flags: admin | noScript | stale, run: clusterDisabled, usage: "[HARD | SOFT]", summary: outsideCluster},
			helpRow(),
		}},
	})
	register("server", []command{
		{name: "role", arity: 1, flags: noScript | loading | stale | fast, categories: []string{"admin", "dangerous"}, run: role,
			summary: "Says that the server is a primary, and where its log ends."},
	})
	register("generic", []command{
		{name: "wait", arity: 3, flags: blocking, categories: connection, tips: []string{"request_policy:all_shards", "response_policy:agg_min"},
			run: waitForReplicas, usage: "numreplicas timeout", summary: "Waits for replicas to hold the connection's writes, and counts those that do."},
	})
}

func clusterDisabled(*call) error {
	return replyError("ERR This instance has cluster support disabled")
}

func role(c *call) error {
	c.out.Array(3)
	c.intField("master", int64(c.server.store.Stats().LogEnd))
	c.out.Array(0)
	return nil
}

func waitForReplicas(c *call) error {
	replicas, err := parseInt(c.args[1])
	if err != nil {
		return err
	}
	timeout, err := parseMilliseconds(c.args[2])
	if err != nil {
		return err
	}
	none := func(out *reply.Writer) { out.Int(0) }
	if replicas > 0 && c.mayBlock() {
		return c.block(wait{timeout: timeout, onTimeout: none})
	}
	none(c.out)
	return nil
}

package server

// These are the answers of a server that is in no cluster.
func init() {
	const outsideCluster = "Fails, since cluster mode is off."
	varies := []string{"nondeterministic_output"}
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
}

func clusterDisabled(*call) error {
	return replyError("ERR This instance has cluster support disabled")
}

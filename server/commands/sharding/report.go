package sharding

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cairn/replication/cluster"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/status"
)

// clusterReport is the cluster as one client is told of it.
type clusterReport struct {
	*executor.Call
	view      *cluster.View
	status    cluster.Status
	secure    bool
	preferred string
}

func reportCluster(c *executor.Call) clusterReport {
	return clusterReport{c, c.Executor.Router.Node.View(), c.Executor.Router.Node.Status(), c.Session.Conn.IsSecure(), c.Config().Cluster.PreferredEndpoint}
}

func clusterInfo(c *executor.Call) error {
	view, state := c.Executor.Router.Node.View(), c.Executor.Router.Node.Status()
	totals, word := status.TotalsOf(view), "fail"
	if view.Up {
		word = "ok"
	}
	var r status.Fields
	r.Text("cluster_state", word)
	r.Number("cluster_slots_assigned", totals.Assigned)
	r.Number("cluster_slots_ok", totals.Served)
	r.Number("cluster_slots_pfail", 0)
	r.Number("cluster_slots_fail", totals.Assigned-totals.Served)
	r.Number("cluster_known_nodes", int64(len(view.Members)))
	r.Number("cluster_size", totals.Size)
	r.Textf("cluster_current_epoch", "%d", view.CurrentEpoch)
	r.Textf("cluster_my_epoch", "%d", view.Shard().ConfigEpoch)
	r.Number("cluster_stats_messages_sent", state.Sent)
	r.Number("cluster_stats_messages_received", state.Received)
	r.Number("total_cluster_links_buffer_limit_exceeded", state.DroppedMessages)
	r.Text("cluster_leader", state.Leader)
	r.Text("cluster_voters", strings.Join(state.Voters, ","))
	r.Textf("cluster_map_version", "%d", view.Version)
	r.Text("cluster_in_sync_replicas", strings.Join(view.Shard().InSync, ","))
	r.Number("cluster_shards_without_in_sync_replica", totals.Unprotected)
	if problem := c.Executor.Router.Node.Problem(); problem != nil {
		r.Text("cluster_problem", problem.Error())
	}
	c.Out.Text(r.String())
	return nil
}

func clusterMyID(c *executor.Call) error {
	c.Out.BulkString(c.Executor.Router.Node.View().Self.ID)
	return nil
}

func clusterMyShardID(c *executor.Call) error {
	c.Out.BulkString(c.Executor.Router.Node.View().Self.Shard)
	return nil
}

func (r clusterReport) nodeLine(member *cluster.Member) string {
	shard := r.view.ShardOf(member)
	var line strings.Builder
	fmt.Fprintf(&line, "%s %s:%d@%d", member.ID, member.IP, member.ClientPort(r.secure), member.BusPort)
	if member.Hostname != "" {
		line.WriteString("," + member.Hostname)
	}
	flags, primary, heard, link := "master", "-", r.status.Answered.UnixMilli(), "connected"
	if shard.Primary != member.ID {
		flags, primary = "slave", shard.Primary
	}
	if member == r.view.Self {
		flags, heard = "myself,"+flags, 0
	} else if member.Failed || primary == "-" && member.LacksData {
		flags, heard, link = flags+",fail", 0, "disconnected"
	}
	if member.NoFailover {
		flags += ",nofailover"
	}
	fmt.Fprintf(&line, " %s %s 0 %d %d %s", flags, primary, heard, shard.ConfigEpoch, link)
	if primary != "-" {
		return line.String()
	}
	for _, slots := range shard.Slots {
		if fmt.Fprintf(&line, " %d", slots.First); slots.Last != slots.First {
			fmt.Fprintf(&line, "-%d", slots.Last)
		}
	}
	if member == r.view.Self {
		moves := map[int]string{}
		for arrow, marks := range map[string]map[int]string{"->-": shard.Migrating, "-<-": shard.Importing} {
			for slot, other := range marks {
				moves[slot] = arrow + r.view.Shards[other].Primary
			}
		}
		for _, slot := range slices.Sorted(maps.Keys(moves)) {
			fmt.Fprintf(&line, " [%d%s]", slot, moves[slot])
		}
	}
	return line.String()
}

func clusterNodes(c *executor.Call) error {
	r := reportCluster(c)
	var lines strings.Builder
	for _, member := range r.view.SortedMembers() {
		lines.WriteString(r.nodeLine(member) + "\n")
	}
	c.Out.Text(lines.String())
	return nil
}

func (r clusterReport) namedMember() (*cluster.Member, error) {
	if member := r.view.Members[string(r.Args[2])]; member != nil {
		return member, nil
	}
	return nil, command.Errorf("ERR Unknown node %s", r.Args[2])
}

func clusterReplicas(c *executor.Call) error {
	r := reportCluster(c)
	primary, err := r.namedMember()
	if err != nil {
		return err
	}
	if r.view.PrimaryOf(primary) != primary {
		return command.Error("ERR The specified node is not a master")
	}
	replicas := r.view.Replicas(r.view.ShardOf(primary))
	c.Out.Array(len(replicas))
	for _, replica := range replicas {
		c.Out.BulkString(r.nodeLine(replica))
	}
	return nil
}

func countFailureReports(c *executor.Call) error {
	member, err := reportCluster(c).namedMember()
	if err == nil {
		c.Out.Flag(member.Failed)
	}
	return err
}

func clusterSlots(c *executor.Call) error {
	r := reportCluster(c)
	type served struct {
		cluster.SlotRange
		nodes []*cluster.Member
	}
	var ranges []served
	for _, shard := range r.view.Shards {
		usable := slices.DeleteFunc(r.view.Replicas(shard), func(m *cluster.Member) bool { return m.Failed || m.LacksData })
		nodes := append([]*cluster.Member{r.view.Members[shard.Primary]}, usable...)
		for _, slots := range shard.Slots {
			ranges = append(ranges, served{slots, nodes})
		}
	}
	slices.SortFunc(ranges, func(a, b served) int { return a.First - b.First })
	c.Out.Array(len(ranges))
	for _, slots := range ranges {
		c.Out.Array(2 + len(slots.nodes))
		c.Out.Int(slots.First)
		c.Out.Int(slots.Last)
		for _, member := range slots.nodes {
			r.writeSlotNode(member)
		}
	}
	return nil
}

func (r clusterReport) writeSlotNode(member *cluster.Member) {
	r.Out.Array(4)
	r.Out.BulkOrNull([]byte(member.Endpoint(r.preferred)), r.preferred != "unknown-endpoint")
	r.Out.Int(member.ClientPort(r.secure))
	r.Out.BulkString(member.ID)
	withIP, withHostname := r.preferred != "ip", r.preferred != "hostname" && member.Hostname != ""
	r.Out.Map(int(status.OneIf(withIP) + status.OneIf(withHostname)))
	if withIP {
		r.Out.TextField("ip", member.IP)
	}
	if withHostname {
		r.Out.TextField("hostname", member.Hostname)
	}
}

func clusterShards(c *executor.Call) error {
	r := reportCluster(c)
	c.Out.Array(len(r.view.Shards))
	for _, shard := range r.view.SortedShards() {
		c.Out.Map(2)
		c.Out.BulkString("slots")
		c.Out.Array(2 * len(shard.Slots))
		for _, slots := range shard.Slots {
			c.Out.Int(slots.First)
			c.Out.Int(slots.Last)
		}
		replicas := r.view.Replicas(shard)
		c.Out.BulkString("nodes")
		c.Out.Array(1 + len(replicas))
		r.writeShardNode(r.view.Members[shard.Primary], "master")
		for _, replica := range replicas {
			r.writeShardNode(replica, "replica")
		}
	}
	return nil
}

func (r clusterReport) writeShardNode(member *cluster.Member, role string) {
	r.Out.Map(6 + int(status.OneIf(member.Port != 0)+status.OneIf(member.TLSPort != 0)+status.OneIf(member.Hostname != "")))
	r.Out.TextField("id", member.ID)
	if member.Port != 0 {
		r.Out.IntField("port", int64(member.Port))
	}
	if member.TLSPort != 0 {
		r.Out.IntField("tls-port", int64(member.TLSPort))
	}
	r.Out.TextField("ip", member.IP)
	r.Out.TextField("endpoint", member.Endpoint(r.preferred))
	if member.Hostname != "" {
		r.Out.TextField("hostname", member.Hostname)
	}
	r.Out.TextField("role", role)
	offset, health := int64(r.status.Positions[member.ID]), "online"
	if member == r.view.Self {
		offset = int64(r.Store.LogEnd())
	}
	if member.Failed {
		health = "fail"
	} else if member.LacksData {
		health = "loading"
	}
	r.Out.IntField("replication-offset", offset)
	r.Out.TextField("health", health)
}

func clusterLinks(c *executor.Call) error {
	links := c.Executor.Router.Node.Status().Links
	c.Out.Array(len(links))
	for _, link := range links {
		c.Out.Map(6)
		if link.Outgoing {
			c.Out.TextField("direction", "to")
		} else {
			c.Out.TextField("direction", "from")
		}
		c.Out.TextField("node", link.Node)
		c.Out.IntField("create-time", link.Since.UnixMilli())
		c.Out.TextField("events", "r")
		c.Out.IntField("send-buffer-allocated", int64(link.Queued))
		c.Out.IntField("send-buffer-used", int64(link.Queued))
	}
	return nil
}

package server

import (
	"crypto/tls"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cairn/replication/cluster"
	"cairn/server/metrics"
)

func init() {
	addInfo("Cluster", func(r *infoReport) { r.number("cluster_enabled", oneIf(r.server.cluster != nil)) })
}

// clusterReport is the cluster as one client is told of it.
type clusterReport struct {
	*call
	view      *cluster.View
	status    cluster.Status
	secure    bool
	preferred string
}

func (c *call) reportCluster() clusterReport {
	_, secure := c.client.conn.(*tls.Conn)
	return clusterReport{c, c.server.cluster.View(), c.server.cluster.Status(), secure, c.server.config.Load().Cluster.PreferredEndpoint}
}

// clusterTotals are the counts of CLUSTER INFO and the metrics.
type clusterTotals struct{ assigned, served, size, failed, unprotected int64 }

func totalsOf(view *cluster.View) (t clusterTotals) {
	for _, shard := range view.Shards {
		slots := int64(shard.Slots.Count())
		t.assigned += slots
		t.served += slots * oneIf(view.IsServed(shard))
		t.size += oneIf(slots > 0)
		t.unprotected += oneIf(slots > 0 && len(shard.InSync) == 0)
	}
	for _, member := range view.Members {
		t.failed += oneIf(member.Failed)
	}
	return t
}

func clusterInfo(c *call) error {
	view, status := c.server.cluster.View(), c.server.cluster.Status()
	totals, state := totalsOf(view), "fail"
	if view.Up {
		state = "ok"
	}
	var r infoReport
	r.text("cluster_state", state)
	r.number("cluster_slots_assigned", totals.assigned)
	r.number("cluster_slots_ok", totals.served)
	r.number("cluster_slots_pfail", 0)
	r.number("cluster_slots_fail", totals.assigned-totals.served)
	r.number("cluster_known_nodes", int64(len(view.Members)))
	r.number("cluster_size", totals.size)
	r.textf("cluster_current_epoch", "%d", view.CurrentEpoch)
	r.textf("cluster_my_epoch", "%d", view.Shard().ConfigEpoch)
	r.number("cluster_stats_messages_sent", status.Sent)
	r.number("cluster_stats_messages_received", status.Received)
	r.number("total_cluster_links_buffer_limit_exceeded", status.DroppedMessages)
	r.text("cluster_leader", status.Leader)
	r.text("cluster_voters", strings.Join(status.Voters, ","))
	r.textf("cluster_map_version", "%d", view.Version)
	r.text("cluster_in_sync_replicas", strings.Join(view.Shard().InSync, ","))
	r.number("cluster_shards_without_in_sync_replica", totals.unprotected)
	if problem := c.server.clusterProblem(); problem != nil {
		r.text("cluster_problem", problem.Error())
	}
	c.out.Text(r.lines.String())
	return nil
}

func (s *Server) measureCluster(r metrics.Report) {
	if s.cluster == nil {
		return
	}
	view, status := s.cluster.View(), s.cluster.Status()
	totals := totalsOf(view)
	for _, m := range []struct {
		name, help string
		value      int64
	}{
		{"up", "Whether the node serves keys.", oneIf(view.Up)},
		{"has_leader", "Whether the node is in touch with the voters' leader.", oneIf(status.Leader != "")},
		{"is_leader", "Whether the node leads the voters.", oneIf(status.Leader == view.Self.ID)},
		{"voters", "Nodes that vote.", int64(len(status.Voters))},
		{"known_nodes", "Members of the cluster.", int64(len(view.Members))},
		{"failed_nodes", "Members that have failed.", totals.failed},
		{"slots_assigned", "Slots that have an owner.", totals.assigned},
		{"slots_ok", "Slots whose primary works.", totals.served},
		{"shards_without_in_sync_replica", "Shards with slots that could not fail over.", totals.unprotected},
		{"current_epoch", "Grows with each failover and each move of a slot.", int64(view.CurrentEpoch)},
		{"calls_sent_total", "Calls to other nodes.", status.Sent},
		{"calls_received_total", "Calls from other nodes.", status.Received},
		{"dropped_messages_total", "Published messages that another node missed.", status.DroppedMessages},
	} {
		r.Value("cluster_"+m.name, m.help, float64(m.value))
	}
}

func clusterMyID(c *call) error {
	c.out.BulkString(c.server.cluster.View().Self.ID)
	return nil
}

func clusterMyShardID(c *call) error {
	c.out.BulkString(c.server.cluster.View().Self.Shard)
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

func clusterNodes(c *call) error {
	r := c.reportCluster()
	var lines strings.Builder
	for _, member := range r.view.SortedMembers() {
		lines.WriteString(r.nodeLine(member) + "\n")
	}
	c.out.Text(lines.String())
	return nil
}

func (r clusterReport) namedMember() (*cluster.Member, error) {
	if member := r.view.Members[string(r.args[2])]; member != nil {
		return member, nil
	}
	return nil, errorf("ERR Unknown node %s", r.args[2])
}

func clusterReplicas(c *call) error {
	r := c.reportCluster()
	primary, err := r.namedMember()
	if err != nil {
		return err
	}
	if r.view.PrimaryOf(primary) != primary {
		return replyError("ERR The specified node is not a master")
	}
	replicas := r.view.Replicas(r.view.ShardOf(primary))
	c.out.Array(len(replicas))
	for _, replica := range replicas {
		c.out.BulkString(r.nodeLine(replica))
	}
	return nil
}

func countFailureReports(c *call) error {
	member, err := c.reportCluster().namedMember()
	if err == nil {
		c.out.Flag(member.Failed)
	}
	return err
}

func clusterSlots(c *call) error {
	r := c.reportCluster()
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
	c.out.Array(len(ranges))
	for _, slots := range ranges {
		c.out.Array(2 + len(slots.nodes))
		c.out.Int(slots.First)
		c.out.Int(slots.Last)
		for _, member := range slots.nodes {
			r.writeSlotNode(member)
		}
	}
	return nil
}

func (r clusterReport) writeSlotNode(member *cluster.Member) {
	r.out.Array(4)
	r.out.BulkOrNull([]byte(member.Endpoint(r.preferred)), r.preferred != "unknown-endpoint")
	r.out.Int(member.ClientPort(r.secure))
	r.out.BulkString(member.ID)
	withIP, withHostname := r.preferred != "ip", r.preferred != "hostname" && member.Hostname != ""
	r.out.Map(int(oneIf(withIP) + oneIf(withHostname)))
	if withIP {
		r.textField("ip", member.IP)
	}
	if withHostname {
		r.textField("hostname", member.Hostname)
	}
}

func clusterShards(c *call) error {
	r := c.reportCluster()
	c.out.Array(len(r.view.Shards))
	for _, shard := range r.view.SortedShards() {
		c.out.Map(2)
		c.out.BulkString("slots")
		c.out.Array(2 * len(shard.Slots))
		for _, slots := range shard.Slots {
			c.out.Int(slots.First)
			c.out.Int(slots.Last)
		}
		replicas := r.view.Replicas(shard)
		c.out.BulkString("nodes")
		c.out.Array(1 + len(replicas))
		r.writeShardNode(r.view.Members[shard.Primary], "master")
		for _, replica := range replicas {
			r.writeShardNode(replica, "replica")
		}
	}
	return nil
}

func (r clusterReport) writeShardNode(member *cluster.Member, role string) {
	r.out.Map(6 + int(oneIf(member.Port != 0)+oneIf(member.TLSPort != 0)+oneIf(member.Hostname != "")))
	r.textField("id", member.ID)
	if member.Port != 0 {
		r.intField("port", int64(member.Port))
	}
	if member.TLSPort != 0 {
		r.intField("tls-port", int64(member.TLSPort))
	}
	r.textField("ip", member.IP)
	r.textField("endpoint", member.Endpoint(r.preferred))
	if member.Hostname != "" {
		r.textField("hostname", member.Hostname)
	}
	r.textField("role", role)
	offset, health := int64(r.status.Positions[member.ID]), "online"
	if member == r.view.Self {
		offset = int64(r.server.store.LogEnd())
	}
	if member.Failed {
		health = "fail"
	} else if member.LacksData {
		health = "loading"
	}
	r.intField("replication-offset", offset)
	r.textField("health", health)
}

func clusterLinks(c *call) error {
	links := c.server.cluster.Status().Links
	c.out.Array(len(links))
	for _, link := range links {
		c.out.Map(6)
		if link.Outgoing {
			c.textField("direction", "to")
		} else {
			c.textField("direction", "from")
		}
		c.textField("node", link.Node)
		c.intField("create-time", link.Since.UnixMilli())
		c.textField("events", "r")
		c.intField("send-buffer-allocated", int64(link.Queued))
		c.intField("send-buffer-used", int64(link.Queued))
	}
	return nil
}

package status

import (
	"cairn/replication/cluster"
	"cairn/server/metrics"
)

// ClusterTotals are the counts of CLUSTER INFO and the metrics.
type ClusterTotals struct{ Assigned, Served, Size, failed, Unprotected int64 }

// TotalsOf counts them in a view.
func TotalsOf(view *cluster.View) (t ClusterTotals) {
	for _, shard := range view.Shards {
		slots := int64(shard.Slots.Count())
		t.Assigned += slots
		t.Served += slots * OneIf(view.IsServed(shard))
		t.Size += OneIf(slots > 0)
		t.Unprotected += OneIf(slots > 0 && len(shard.InSync) == 0)
	}
	for _, member := range view.Members {
		t.failed += OneIf(member.Failed)
	}
	return t
}

func (s *Reporter) measureCluster(r metrics.Report) {
	if s.Executor.Router == nil {
		return
	}
	view, status := s.Executor.Router.Node.View(), s.Executor.Router.Node.Status()
	totals := TotalsOf(view)
	for _, m := range []struct {
		name, help string
		value      int64
	}{
		{"up", "Whether the node serves keys.", OneIf(view.Up)},
		{"has_leader", "Whether the node is in touch with the voters' leader.", OneIf(status.Leader != "")},
		{"is_leader", "Whether the node leads the voters.", OneIf(status.Leader == view.Self.ID)},
		{"voters", "Nodes that vote.", int64(len(status.Voters))},
		{"known_nodes", "Members of the cluster.", int64(len(view.Members))},
		{"failed_nodes", "Members that have failed.", totals.failed},
		{"slots_assigned", "Slots that have an owner.", totals.Assigned},
		{"slots_ok", "Slots whose primary works.", totals.Served},
		{"shards_without_in_sync_replica", "Shards with slots that could not fail over.", totals.Unprotected},
		{"current_epoch", "Grows with each failover and each move of a slot.", int64(view.CurrentEpoch)},
		{"calls_sent_total", "Calls to other nodes.", status.Sent},
		{"calls_received_total", "Calls from other nodes.", status.Received},
		{"dropped_messages_total", "Published messages that another node missed.", status.DroppedMessages},
	} {
		r.Value("cluster_"+m.name, m.help, float64(m.value))
	}
}

func clusterInfo(r *report) { r.Number("cluster_enabled", OneIf(r.Executor.Router != nil)) }

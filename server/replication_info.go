package server

import (
	"math"
	"strconv"
	"strings"
	"time"

	"cairn/replication"
	"cairn/server/metrics"
)

func init() {
	addInfo("Replication", replicationInfo)
	addInfo("Stats", func(r *infoReport) {
		status := r.server.replication.node.Status()
		r.number("total_net_repl_input_bytes", status.BytesIn)
		r.number("total_net_repl_output_bytes", status.BytesOut)
		r.number("sync_full", status.FullSyncs)
		r.number("sync_partial_ok", status.Resumes)
		r.number("sync_partial_err", status.FailedResumes)
	})
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

func wholeSeconds(d time.Duration) int64 { return int64(d / time.Second) }

func replicationInfo(r *infoReport) {
	s := r.server
	status, config := s.replication.node.Status(), s.config.Load()
	if status.Role == replication.Primary {
		r.text("role", "master")
	} else {
		r.text("role", "slave")
		upstreamInfo(r, status.Upstream)
	}
	r.number("connected_slaves", int64(len(status.Replicas)))
	if config.Replication.MinReplicas > 0 && config.Replication.MaxLag > 0 {
		r.number("min_slaves_good_slaves", int64(status.GoodReplicas))
	}
	for i, replica := range status.Replicas {
		state := "send_bulk"
		if replica.Online {
			state = "online"
		}
		r.textf("slave"+strconv.Itoa(i), "ip=%s,port=%d,state=%s,offset=%d,lag=%d,in_sync=%d",
			replica.Host, replica.Port, state, replica.Acked, wholeSeconds(replica.Lag), oneIf(replica.InSync))
	}
	r.number("in_sync_replicas", int64(status.InSync))
	r.number("in_sync_drops", status.Drops)
	r.number("watched_by_sentinel", oneIf(status.Watched))
	r.text("master_failover_state", s.replication.failover.state())

	histories := s.store.Histories()
	current, previous, forkedAt := histories[len(histories)-1], strings.Repeat("0", 40), int64(-1)
	if len(histories) > 1 {
		previous, forkedAt = histories[len(histories)-2].ID, int64(current.Start)+1
	}
	start := min(s.store.LogStart(), status.Offset)
	r.text("master_replid", current.ID)
	r.text("master_replid2", previous)
	r.number("master_repl_offset", int64(status.Offset))
	r.number("second_repl_offset", forkedAt)
	r.number("repl_backlog_active", 1)
	r.number("repl_backlog_size", config.ReplBacklogSize)
	r.number("repl_backlog_first_byte_offset", int64(start))
	r.number("repl_backlog_histlen", int64(status.Offset-start))
}

func upstreamInfo(r *infoReport, u replication.UpstreamStatus) {
	settings := r.server.config.Load().Replication
	host, port := splitAddress(u.Address)
	r.text("master_host", host)
	r.number("master_port", port)
	if u.State == replication.Connected {
		r.text("master_link_status", "up")
		r.number("master_last_io_seconds_ago", wholeSeconds(u.Silence))
	} else {
		r.text("master_link_status", "down")
		r.number("master_last_io_seconds_ago", -1)
	}
	r.number("master_sync_in_progress", oneIf(u.State == replication.Syncing))
	r.number("slave_read_repl_offset", u.Offset)
	if u.Damaged { // Among its last choices, Sentinel takes the one that is furthest.
		u.Offset = 0
	}
	r.number("slave_repl_offset", u.Offset)
	if u.State == replication.Syncing && !u.Foreign {
		r.number("master_sync_total_bytes", u.SyncBytes)
		r.number("master_sync_read_bytes", u.SyncReadBytes)
		r.number("master_sync_left_bytes", u.SyncBytes-u.SyncReadBytes)
		r.textf("master_sync_perc", "%.2f", 100*float64(u.SyncReadBytes)/float64(max(1, u.SyncBytes)))
		r.number("master_sync_last_io_seconds_ago", wholeSeconds(u.Silence))
	}
	if u.State != replication.Connected {
		downFor := int64(-1)
		if u.DownFor >= 0 {
			downFor = wholeSeconds(u.DownFor)
		}
		r.number("master_link_down_since_seconds", downFor)
		r.text("master_link_error", u.Failure)
		r.number("master_sync_refused", oneIf(u.KeepsData))
	}
	r.number("slave_priority", reportedPriority(settings.Priority, u))
	r.number("slave_read_only", 1)
	r.number("replica_announced", oneIf(settings.Announced))
}

// reportedPriority has Sentinel take a replica that is damaged, or may have been dropped, only
// as the last choice. Among several such, it then takes the one whose log goes furthest.
func reportedPriority(configured int, u replication.UpstreamStatus) int64 {
	switch {
	case configured == 0 || !u.Promotable:
		return 0
	case u.Doubtful || u.Damaged:
		return math.MaxInt32
	}
	return int64(configured)
}

func (s *Server) measureReplication(r metrics.Report) {
	status := s.replication.node.Status()
	for _, m := range []struct {
		name, help string
		value      int64
	}{
		{"primary", "1 on a primary, 0 on a replica.", oneIf(status.Role == replication.Primary)},
		{"replication_offset_bytes", "Where the log ends.", int64(status.Offset)},
		{"replication_link_up", "1 on a replica that follows its primary's log.", oneIf(status.Upstream.State == replication.Connected)},
		{"replication_sync_refused", "1 on a replica that keeps its data from a primary that has lost it.", oneIf(status.Upstream.KeepsData)},
		{"connected_replicas", "Replicas that this server feeds.", int64(len(status.Replicas))},
		{"in_sync_replicas", "Replicas in the in-sync set.", int64(status.InSync)},
		{"in_sync_drops_total", "Times that a replica left the in-sync set.", status.Drops},
		{"refusing_writes", "1 while writes get NOREPLICAS.", oneIf(status.Refusing)},
		{"full_syncs_total", "Full syncs served.", status.FullSyncs},
		{"resumed_syncs_total", "Links that went on without a full sync.", status.Resumes},
	} {
		r.Value(m.name, m.help, float64(m.value))
	}
	// Two replicas may announce one address, so the label has their ids.
	for _, replica := range status.Replicas {
		r.Value("replica_lag_bytes", "Log that a replica has yet to acknowledge.", float64(status.Offset-min(status.Offset, replica.Acked)),
			metrics.Label{Name: "address", Value: addressOf(replica)}, metrics.Label{Name: "id", Value: replica.ID})
	}
}

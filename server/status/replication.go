package status

import (
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"cairn/replication"
	"cairn/server/feed"
	"cairn/server/metrics"
	"cairn/server/role"
)

// SplitAddress gives "" and 0 for a node that follows none.
func SplitAddress(address string) (host string, port int64) {
	host, text, _ := net.SplitHostPort(address)
	port, _ = strconv.ParseInt(text, 10, 64)
	return host, port
}

func wholeSeconds(d time.Duration) int64 { return int64(d / time.Second) }

func replicationInfo(r *report) {
	s := r.Reporter
	status, config := s.Executor.Node.Status(), s.Executor.Config.Load()
	if status.Role == replication.Primary {
		r.Text("role", "master")
	} else {
		r.Text("role", "slave")
		upstreamInfo(r, status.Upstream)
	}
	r.Number("connected_slaves", int64(len(status.Replicas)))
	if config.Replication.MinReplicas > 0 && config.Replication.MaxLag > 0 {
		r.Number("min_slaves_good_slaves", int64(status.GoodReplicas))
	}
	for i, replica := range status.Replicas {
		r.Textf("slave"+strconv.Itoa(i), "ip=%s,port=%d,state=%s,offset=%d,lag=%d,in_sync=%d",
			replica.Host, replica.Port, replicaStates[replica.Online], replica.Acked, wholeSeconds(replica.Lag), OneIf(replica.InSync))
	}
	r.Number("in_sync_replicas", int64(status.InSync))
	r.Number("in_sync_drops", status.Drops)
	r.Number("watched_by_sentinel", OneIf(status.Watched))
	r.Text("master_failover_state", s.Role.FailoverState())

	histories := s.Executor.Store.Histories()
	current, previous, forkedAt := histories[len(histories)-1], strings.Repeat("0", 40), int64(-1)
	if len(histories) > 1 {
		previous, forkedAt = histories[len(histories)-2].ID, int64(current.Start)+1
	}
	start := min(s.Executor.Store.LogStart(), status.Offset)
	r.Text("master_replid", current.ID)
	r.Text("master_replid2", previous)
	r.Number("master_repl_offset", int64(status.Offset))
	r.Number("second_repl_offset", forkedAt)
	r.Number("repl_backlog_active", 1)
	r.Number("repl_backlog_size", config.ReplBacklogSize)
	r.Number("repl_backlog_first_byte_offset", int64(start))
	r.Number("repl_backlog_histlen", int64(status.Offset-start))
	feedsInfo(r, s.Role.Feeds().Status())
}

// feedsInfo lists the replicas that are Redis or Valkey apart from the others, so that Sentinel never promotes one.
func feedsInfo(r *report, feeds feed.Status) {
	r.Number("connected_redis_replicas", int64(len(feeds.Replicas)))
	for i, replica := range feeds.Replicas {
		r.Textf("redis_replica"+strconv.Itoa(i), "ip=%s,port=%d,state=%s,offset=%d,lag=%d,behind=%d", strings.ReplaceAll(replica.Host, ",", "_"), replica.Port,
			replicaStates[replica.Online], replica.Acked, wholeSeconds(replica.Lag), feeds.End.Offset-replica.Acked)
	}
	if feeds.End.ID != "" {
		r.Text("redis_feed_replid", feeds.End.ID)
		r.Number("redis_feed_offset", feeds.End.Offset)
		r.Number("redis_feed_backlog_bytes", feeds.BacklogBytes)
	}
}

var replicaStates = map[bool]string{false: "send_bulk", true: "online"}

func upstreamInfo(r *report, u replication.UpstreamStatus) {
	settings := r.Executor.Config.Load().Replication
	host, port := SplitAddress(u.Address)
	r.Text("master_host", host)
	r.Number("master_port", port)
	if u.State == replication.Connected {
		r.Text("master_link_status", "up")
		r.Number("master_last_io_seconds_ago", wholeSeconds(u.Silence))
	} else {
		r.Text("master_link_status", "down")
		r.Number("master_last_io_seconds_ago", -1)
	}
	r.Number("master_sync_in_progress", OneIf(u.State == replication.Syncing))
	r.Number("slave_read_repl_offset", u.Offset)
	if u.Damaged { // Among its last choices, Sentinel takes the one that is furthest.
		u.Offset = 0
	}
	r.Number("slave_repl_offset", u.Offset)
	if u.State == replication.Syncing && !u.Foreign {
		r.Number("master_sync_total_bytes", u.SyncBytes)
		r.Number("master_sync_read_bytes", u.SyncReadBytes)
		r.Number("master_sync_left_bytes", u.SyncBytes-u.SyncReadBytes)
		r.Textf("master_sync_perc", "%.2f", 100*float64(u.SyncReadBytes)/float64(max(1, u.SyncBytes)))
		r.Number("master_sync_last_io_seconds_ago", wholeSeconds(u.Silence))
	}
	if u.State != replication.Connected {
		downFor := int64(-1)
		if u.DownFor >= 0 {
			downFor = wholeSeconds(u.DownFor)
		}
		r.Number("master_link_down_since_seconds", downFor)
		r.Text("master_link_error", u.Failure)
		r.Number("master_sync_refused", OneIf(u.KeepsData))
	}
	r.Number("slave_priority", reportedPriority(settings.Priority, u))
	r.Number("slave_read_only", 1)
	r.Number("replica_announced", OneIf(settings.Announced))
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

func (s *Reporter) measureReplication(r metrics.Report) {
	status := s.Executor.Node.Status()
	for _, m := range []struct {
		name, help string
		value      int64
	}{
		{"primary", "1 on a primary, 0 on a replica.", OneIf(status.Role == replication.Primary)},
		{"replication_offset_bytes", "Where the log ends.", int64(status.Offset)},
		{"replication_link_up", "1 on a replica that follows its primary's log.", OneIf(status.Upstream.State == replication.Connected)},
		{"replication_sync_refused", "1 on a replica that keeps its data from a primary that has lost it.", OneIf(status.Upstream.KeepsData)},
		{"connected_replicas", "Replicas that this server feeds.", int64(len(status.Replicas))},
		{"connected_redis_replicas", "Replicas that are Redis or Valkey.", int64(len(s.Role.Feeds().Status().Replicas))},
		{"in_sync_replicas", "Replicas in the in-sync set.", int64(status.InSync)},
		{"in_sync_drops_total", "Times that a replica left the in-sync set.", status.Drops},
		{"refusing_writes", "1 while writes get NOREPLICAS.", OneIf(status.Refusing)},
		{"full_syncs_total", "Full syncs served.", status.FullSyncs},
		{"resumed_syncs_total", "Links that went on without a full sync.", status.Resumes},
	} {
		r.Value(m.name, m.help, float64(m.value))
	}
	// Two replicas may announce one address, so the label has their ids.
	for _, replica := range status.Replicas {
		r.Value("replica_lag_bytes", "Log that a replica has yet to acknowledge.", float64(status.Offset-min(status.Offset, replica.Acked)),
			metrics.Label{Name: "address", Value: role.AddressOf(replica)}, metrics.Label{Name: "id", Value: replica.ID})
	}
}

func syncsInfo(r *report) {
	status, feeds := r.Executor.Node.Status(), r.Role.Feeds().Status()
	r.Number("total_net_repl_input_bytes", status.BytesIn)
	r.Number("total_net_repl_output_bytes", status.BytesOut+feeds.SentBytes)
	r.Number("sync_full", status.FullSyncs+feeds.FullSyncs)
	r.Number("sync_partial_ok", status.Resumes+feeds.Resumes)
	r.Number("sync_partial_err", status.FailedResumes+feeds.FailedResumes)
}

// followerInfo has the fields of a server that follows a Redis.
func followerInfo(r *report) {
	f, upstream := r.Role.Follower(), r.Executor.Node.Status().Upstream
	if f == nil || !upstream.Foreign {
		return
	}
	if id := f.Progress.ID.Load(); id != nil {
		r.Text("redis_replid", *id)
	}
	r.Number("redis_received_bytes", f.Progress.Received.Load())
	r.Number("redis_spooled_bytes", f.Progress.Spooled.Load())
	if upstream.Halted != "" {
		r.Text("master_link_stopped", upstream.Halted)
	}
}

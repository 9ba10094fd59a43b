package status

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"cairn/server/acl"
	"cairn/server/pubsub"
)

func clientsInfo(r *report) {
	r.Number("connected_clients", int64(r.Executor.Sessions.Count()))
	r.Number("maxclients", int64(r.Executor.Config.Load().MaxClients))
	memory := r.MeasureClients()
	r.Number("client_recent_max_input_buffer", memory.largestInput)
	r.Number("client_recent_max_output_buffer", memory.largestOutput)
	r.Number("blocked_clients", r.Executor.BlockedClients())
	r.Number("tracking_clients", r.Executor.Tracking.Clients())
	r.Number("active_clients", r.countActiveClients())
	r.Number("pubsub_clients", r.Executor.Hub.Subscribers())
	awaited, onAnyChange := r.Executor.Waiters.CountKeys()
	r.Number("total_blocking_keys", awaited)
	r.Number("total_blocking_keys_on_nokey", onAnyChange)
	watchers, watched := r.Executor.Watches.Sizes()
	r.Number("watching_clients", watchers)
	r.Number("total_watched_keys", watched)
}

// countActiveClients counts those that have sent something within Redis's span of time.
func (s *Reporter) countActiveClients() (active int64) {
	const span = 512 * time.Millisecond
	for _, client := range s.Executor.Sessions.All() {
		active += OneIf(client.Conn.Idle() < span)
	}
	return active
}

func denialsInfo(r *report) {
	counts := r.Executor.Access.Denials.Counts()
	r.Number("acl_access_denied_auth", counts[acl.DeniedAuth])
	r.Number("acl_access_denied_cmd", counts[acl.DeniedCommand])
	r.Number("acl_access_denied_key", counts[acl.DeniedKey])
	r.Number("acl_access_denied_channel", counts[acl.DeniedChannel])
	r.Number("acl_access_denied_tls_cert", counts[acl.DeniedCertificate])
}

func messagingInfo(r *report) {
	hub := &r.Executor.Hub
	r.Number("pubsub_channels", int64(hub.CountNames(pubsub.Channel)))
	r.Number("pubsub_patterns", int64(hub.CountNames(pubsub.Pattern)))
	r.Number("pubsubshard_channels", int64(hub.CountNames(pubsub.ShardChannel)))
	keys, items, prefixes := r.Executor.Tracking.Sizes()
	r.Number("tracking_total_keys", int64(keys))
	r.Number("tracking_total_items", int64(items))
	r.Number("tracking_total_prefixes", int64(prefixes))
	r.Number("client_output_buffer_limit_disconnections", r.Network.SlowReaders.Load())
}

func statsInfo(r *report) {
	stats := r.Executor.Stats
	errors, _ := stats.Errors()
	r.Number("total_connections_received", stats.Connections.Load())
	r.Number("total_commands_processed", stats.TotalCalls())
	gauges, slow := r.Gauges(), r.Executor.Stats.SlowLog.TotalsOf(nil)
	r.Number("instantaneous_ops_per_sec", int64(gauges.commandRate))
	r.Number("total_net_input_bytes", r.Network.BytesIn.Load())
	r.Number("total_net_output_bytes", r.Network.BytesOut.Load())
	r.Textf("instantaneous_input_kbps", "%.2f", gauges.inputRate/1024)
	r.Textf("instantaneous_output_kbps", "%.2f", gauges.outputRate/1024)
	r.Number("rejected_connections", r.Network.Rejected.Load())
	r.Number("expired_subkeys", stats.ExpiredFields.Load())
	r.Number("expired_subkeys_active", stats.SweptFields.Load())
	r.Number("expired_keys", stats.ExpiredKeys.Load())
	r.Number("expired_keys_active", stats.SweptKeys.Load())
	r.Number("evicted_keys", 0)
	r.Number("evicted_clients", r.Executor.Stats.EvictedClients.Load())
	r.Number("latest_fork_usec", 0)
	r.Number("total_forks", 0)
	r.Number("keyspace_hits", stats.KeyspaceHits.Load())
	r.Number("keyspace_misses", stats.KeyspaceMisses.Load())
	r.Number("total_error_replies", errors)
	r.Number("client_query_buffer_limit_disconnections", stats.OversizedRequests.Load())
	r.Number("slowlog_commands_count", slow.Count)
	r.Text("slowlog_commands_time_ms_max", formatMilliseconds(slow.Longest))
	r.Text("slowlog_commands_time_ms_sum", formatMilliseconds(slow.Sum))
	r.Number("migrate_cached_sockets", r.MigrateSockets())
	r.Number("evicted_scripts", r.Scripts.Stats().Evictions)
}

func formatMilliseconds(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()*1000) }

func commandStatsInfo(r *report) {
	for _, spec := range r.Executor.Table.All() {
		counters := r.Executor.Stats.Of(spec)
		if !counters.IsUsed() {
			continue
		}
		calls, microseconds := counters.Calls.Load(), counters.Nanoseconds.Load()/1000
		line := fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
			calls, microseconds, float64(microseconds)/float64(max(1, calls)), counters.Rejected.Load(), counters.Failed.Load())
		if slow := r.Executor.Stats.SlowLog.TotalsOf(spec); slow.Count > 0 {
			line += fmt.Sprintf(",slowlog_count=%d,slowlog_time_ms_sum=%s,slowlog_time_ms_max=%s",
				slow.Count, formatMilliseconds(slow.Sum), formatMilliseconds(slow.Longest))
		}
		r.Text("cmdstat_"+spec.FullName, line)
	}
}

// infoSyntax hides the characters that would break a field's name.
var infoSyntax = strings.NewReplacer("#", "_", ":", "_", "\r", "_", "\n", "_")

func errorStatsInfo(r *report) {
	_, byCode := r.Executor.Stats.Errors()
	for _, code := range slices.Sorted(maps.Keys(byCode)) {
		r.Textf("errorstat_"+infoSyntax.Replace(code), "count=%d", byCode[code])
	}
}

func latencyStatsInfo(r *report) {
	config := r.Executor.Config.Load()
	for _, spec := range r.Executor.Table.All() {
		totals := r.Executor.Stats.Of(spec).Durations.RunningTotals()
		if !config.LatencyTracking || totals.Count() == 0 {
			continue
		}
		var fields []string
		for word := range strings.FieldsSeq(config.LatencyPercentiles) {
			percent, _ := strconv.ParseFloat(word, 64) // The setting has been validated.
			fields = append(fields, fmt.Sprintf("p%s=%.3f", word, float64(totals.Percentile(percent))/float64(time.Microsecond)))
		}
		r.Text("latency_percentiles_usec_"+spec.FullName, strings.Join(fields, ","))
	}
}

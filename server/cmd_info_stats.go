package server

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

func init() {
	addInfo("Clients", clientsInfo)
	addInfo("Stats", statsInfo)
	addInfo("Commandstats", commandStatsInfo)
	addInfo("Errorstats", errorStatsInfo)
}

func clientsInfo(r *infoReport) {
	r.number("connected_clients", int64(r.server.clients.count()))
	r.number("maxclients", int64(r.server.config.Load().MaxClients))
	memory := r.server.measureClients()
	r.number("client_recent_max_input_buffer", memory.largestInput)
	r.number("client_recent_max_output_buffer", memory.largestOutput)
	r.number("blocked_clients", r.server.blockedClients())
}

func statsInfo(r *infoReport) {
	stats := &r.server.stats
	errors, _ := stats.errorCounts()
	r.number("total_connections_received", stats.connections.Load())
	r.number("total_commands_processed", stats.totalCalls())
	gauges, slow := r.server.operations.gauges.values(), r.server.operations.slowLog.totalsOf(nil)
	r.number("instantaneous_ops_per_sec", int64(gauges.commandRate))
	r.number("total_net_input_bytes", stats.bytesIn.Load())
	r.number("total_net_output_bytes", stats.bytesOut.Load())
	r.textf("instantaneous_input_kbps", "%.2f", gauges.inputRate/1024)
	r.textf("instantaneous_output_kbps", "%.2f", gauges.outputRate/1024)
	r.number("rejected_connections", stats.rejectedConnections.Load())
	r.number("expired_subkeys", stats.expiredFields.Load())
	r.number("expired_keys", stats.expiredKeys.Load())
	r.number("evicted_keys", 0)
	r.number("evicted_clients", r.server.eviction.evicted.Load())
	r.number("latest_fork_usec", 0)
	r.number("total_forks", 0)
	r.number("keyspace_hits", stats.keyspaceHits.Load())
	r.number("keyspace_misses", stats.keyspaceMisses.Load())
	r.number("total_error_replies", errors)
	r.number("client_query_buffer_limit_disconnections", stats.oversizedRequests.Load())
	r.number("slowlog_commands_count", slow.count)
	r.text("slowlog_commands_time_ms_max", formatMilliseconds(slow.longest))
	r.text("slowlog_commands_time_ms_sum", formatMilliseconds(slow.sum))
}

func formatMilliseconds(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()*1000) }

func commandStatsInfo(r *infoReport) {
	for _, command := range allCommands {
		counters := &r.server.stats.commands[command.index]
		if !counters.isUsed() {
			continue
		}
		calls, microseconds := counters.calls.Load(), counters.nanoseconds.Load()/1000
		line := fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
			calls, microseconds, float64(microseconds)/float64(max(1, calls)), counters.rejected.Load(), counters.failed.Load())
		if slow := r.server.operations.slowLog.totalsOf(command); slow.count > 0 {
			line += fmt.Sprintf(",slowlog_count=%d,slowlog_time_ms_sum=%s,slowlog_time_ms_max=%s",
				slow.count, formatMilliseconds(slow.sum), formatMilliseconds(slow.longest))
		}
		r.text("cmdstat_"+command.fullName, line)
	}
}

// infoSyntax hides the characters that would break a field's name.
var infoSyntax = strings.NewReplacer("#", "_", ":", "_", "\r", "_", "\n", "_")

func errorStatsInfo(r *infoReport) {
	_, byCode := r.server.stats.errorCounts()
	for _, code := range slices.Sorted(maps.Keys(byCode)) {
		r.textf("errorstat_"+infoSyntax.Replace(code), "count=%d", byCode[code])
	}
}

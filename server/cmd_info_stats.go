package server

import (
	"maps"
	"slices"
	"strings"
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
}

func statsInfo(r *infoReport) {
	stats := &r.server.stats
	errors, _ := stats.errorCounts()
	r.number("total_connections_received", stats.connections.Load())
	r.number("total_commands_processed", stats.totalCalls())
	r.number("total_net_input_bytes", stats.bytesIn.Load())
	r.number("total_net_output_bytes", stats.bytesOut.Load())
	r.number("rejected_connections", stats.rejectedConnections.Load())
	r.number("expired_subkeys", stats.expiredFields.Load())
	r.number("expired_keys", stats.expiredKeys.Load())
	r.number("evicted_keys", 0)
	r.number("keyspace_hits", stats.keyspaceHits.Load())
	r.number("keyspace_misses", stats.keyspaceMisses.Load())
	r.number("total_error_replies", errors)
	r.number("client_query_buffer_limit_disconnections", stats.oversizedRequests.Load())
}

func commandStatsInfo(r *infoReport) {
	for _, command := range allCommands {
		counters := &r.server.stats.commands[command.index]
		calls, rejected, failed := counters.calls.Load(), counters.rejected.Load(), counters.failed.Load()
		if calls+rejected+failed == 0 {
			continue
		}
		microseconds := counters.nanoseconds.Load() / 1000
		r.textf("cmdstat_"+command.fullName, "calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
			calls, microseconds, float64(microseconds)/float64(max(1, calls)), rejected, failed)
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

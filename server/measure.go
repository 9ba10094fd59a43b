package server

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"cairn/conf"
	"cairn/server/metrics"
)

// serveMetrics moves the metrics to config's addresses. The caller holds configMu.
func (s *Server) serveMetrics(config *conf.Config) error {
	s.stopMetrics()
	if config.MetricsPort == 0 || s.stopping.Err() != nil {
		return nil
	}
	listeners, err := bindPort(config.Bind, config.MetricsPort)
	if err != nil {
		return fmt.Errorf("metrics-port: %w", err)
	}
	s.operations.metrics = metrics.Serve(listeners, metrics.Source{Measure: s.measure, Illness: s.illness}, s.log)
	return nil
}

// moveMetrics follows CONFIG SET, or else stays at the addresses of previous. It needs configMu.
func (s *Server) moveMetrics(previous, next *conf.Config) error {
	if next.MetricsPort == previous.MetricsPort && slices.Equal(next.Bind, previous.Bind) {
		return nil
	}
	err := s.serveMetrics(next)
	if err == nil {
		return nil
	}
	s.log.Warn("serving metrics on the new addresses failed", "error", err)
	if err := s.serveMetrics(previous); err != nil {
		s.log.Error("serving metrics on the old addresses again failed", "error", err)
	}
	return conf.SetFailed("metrics-port", errListen)
}

// stopMetrics needs configMu. It returns once no scrape can touch the store.
func (s *Server) stopMetrics() {
	s.operations.metrics.Close()
	s.operations.metrics = nil
}

// measure reports the counters of INFO. Errors are not told apart, since scripts invent their codes.
func (s *Server) measure(r metrics.Report) {
	stats, store, config := &s.stats, s.store.Stats(), s.config.Load()
	errors, _ := stats.errorCounts()
	used, _ := s.measureMemory()
	s.measureDisk(r)
	s.measureDamage(r)
	r.Value("build_info", "Always 1.", 1, metrics.Label{Name: "version", Value: Version})
	for _, m := range []struct {
		name, help string
		value      int64
	}{
		{"uptime_seconds", "Time since the start.", int64(s.uptime() / time.Second)},
		{"connected_clients", "Open connections.", int64(s.clients.count())},
		{"blocked_clients", "Clients in a blocking command or a pause.", s.blockedClients()},
		{"connections_received_total", "Connections accepted.", stats.connections.Load()},
		{"connections_rejected_total", "Connections refused.", stats.rejectedConnections.Load()},
		{"clients_evicted_total", "Clients closed for what they held.", s.eviction.evicted.Load()},
		{"net_input_bytes_total", "Bytes read from clients.", stats.bytesIn.Load()},
		{"net_output_bytes_total", "Bytes sent to clients.", stats.bytesOut.Load()},
		{"error_replies_total", "Replies that were errors.", errors},
		{"slow_commands_total", "Commands that entered the slow log.", s.operations.slowLog.totalsOf(nil).count},
		{"keyspace_hits_total", "Keys that readers found.", stats.keyspaceHits.Load()},
		{"keyspace_misses_total", "Keys that readers did not find.", stats.keyspaceMisses.Load()},
		{"expired_keys_total", "Keys deleted by expiry.", stats.expiredKeys.Load()},
		{"memory_used_bytes", "Memory of the process.", used},
		{"memory_max_bytes", "The maxmemory setting.", config.MaxMemory},
		{"cache_bytes", "Size of the record cache.", store.CacheBytes},
		{"dirty_bytes", "Records that await a checkpoint.", store.DirtyBytes},
		{"log_bytes", "Size of the log on disk.", store.LogBytes},
		{"log_syncs_total", "Syncs of the log.", store.LogSyncs},
		{"checkpoints_total", "Checkpoints taken.", store.Checkpoints},
		{"checkpoint_failing", "1 if the last checkpoint failed.", oneIf(store.CheckpointErr != nil)},
		{"table_bytes", "Size of the tables on disk.", store.TableBytes},
		{"compaction_debt_bytes", "Bytes that await compaction.", store.CompactionDebtBytes},
	} {
		r.Value(m.name, m.help, float64(m.value))
	}
	s.measureReplication(r)
	s.measureCluster(r)
	for db, counts := range store.Databases {
		if label := (metrics.Label{Name: "db", Value: strconv.Itoa(db)}); db == 0 || counts.Keys > 0 {
			r.Value("keys", "Keys in a database.", float64(counts.Keys), label)
			r.Value("expiring_keys", "Keys with a deadline.", float64(counts.Expiring), label)
		}
	}
	for _, command := range allCommands {
		if counters := &stats.commands[command.index]; counters.isUsed() {
			counters.measure(r, metrics.Label{Name: "command", Value: command.fullName})
		}
	}
}

func (c *commandStats) measure(r metrics.Report, label metrics.Label) {
	r.Value("commands_total", "Commands run.", float64(c.calls.Load()), label)
	r.Value("commands_failed_total", "Commands that ran and gave an error.", float64(c.failed.Load()), label)
	r.Value("commands_rejected_total", "Commands refused before they ran.", float64(c.rejected.Load()), label)
	totals, buckets := c.durations.runningTotals(), map[float64]uint64{}
	for bucket := 0; bucket < bucketCount-1; bucket += 2 * octaveBuckets {
		buckets[bucketEnd(bucket).Seconds()] = uint64(totals[bucket])
	}
	r.Histogram("command_duration_seconds", "Time that commands ran, without the wait for the log.",
		uint64(totals.count()), time.Duration(c.nanoseconds.Load()).Seconds(), buckets, label)
}

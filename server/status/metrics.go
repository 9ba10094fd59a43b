package status

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"cairn/conf"
	"cairn/server/metrics"
	"cairn/server/stats"
	"cairn/server/transport"
	"cairn/server/version"
)

// ServeMetrics moves the metrics to config's addresses. The caller holds Config.Changing.
func (s *Reporter) ServeMetrics(config *conf.Config) error {
	s.StopMetrics()
	if config.MetricsPort == 0 || s.Executor.Life.Stopping.Err() != nil {
		return nil
	}
	listeners, err := transport.BindPort(config.Bind, config.MetricsPort)
	if err != nil {
		return fmt.Errorf("metrics-port: %w", err)
	}
	s.metrics = metrics.Serve(listeners, metrics.Source{Measure: s.measure, Illness: s.illness}, s.Executor.Log)
	return nil
}

// MoveMetrics follows CONFIG SET, or else stays at the addresses of previous. It needs Config.Changing.
func (s *Reporter) MoveMetrics(previous, next *conf.Config) error {
	if next.MetricsPort == previous.MetricsPort && slices.Equal(next.Bind, previous.Bind) {
		return nil
	}
	err := s.ServeMetrics(next)
	if err == nil {
		return nil
	}
	s.Executor.Log.Warn("serving metrics on the new addresses failed", "error", err)
	if err := s.ServeMetrics(previous); err != nil {
		s.Executor.Log.Error("serving metrics on the old addresses again failed", "error", err)
	}
	return conf.SetFailed("metrics-port", transport.ListenFailed)
}

// StopMetrics needs Config.Changing. It returns once no scrape can touch the store.
func (s *Reporter) StopMetrics() {
	s.metrics.Close()
	s.metrics = nil
}

// measure reports the counters of INFO. Errors are not told apart, since scripts invent their codes.
func (s *Reporter) measure(r metrics.Report) {
	counts, store, config := s.Executor.Stats, s.Executor.Store.Stats(), s.Executor.Config.Load()
	errors, _ := counts.Errors()
	used, _ := s.MeasureMemory()
	s.measureDisk(r)
	s.measureDamage(r)
	r.Value("build_info", "Always 1.", 1, metrics.Label{Name: "version", Value: version.Cairn})
	for _, m := range []struct {
		name, help string
		value      int64
	}{
		{"uptime_seconds", "Time since the start.", int64(s.Executor.Life.Uptime() / time.Second)},
		{"connected_clients", "Open connections.", int64(s.Executor.Sessions.Count())},
		{"blocked_clients", "Clients in a blocking command or a pause.", s.Executor.BlockedClients()},
		{"connections_received_total", "Connections accepted.", counts.Connections.Load()},
		{"connections_rejected_total", "Connections refused.", s.Network.Rejected.Load()},
		{"clients_evicted_total", "Clients closed for what they held.", s.Executor.Stats.EvictedClients.Load()},
		{"net_input_bytes_total", "Bytes read from clients.", s.Network.BytesIn.Load()},
		{"net_output_bytes_total", "Bytes sent to clients.", s.Network.BytesOut.Load()},
		{"error_replies_total", "Replies that were errors.", errors},
		{"slow_commands_total", "Commands that entered the slow log.", s.Executor.Stats.SlowLog.TotalsOf(nil).Count},
		{"keyspace_hits_total", "Keys that readers found.", counts.KeyspaceHits.Load()},
		{"keyspace_misses_total", "Keys that readers did not find.", counts.KeyspaceMisses.Load()},
		{"expired_keys_total", "Keys deleted by expiry.", counts.ExpiredKeys.Load()},
		{"memory_used_bytes", "Memory of the process.", used},
		{"memory_max_bytes", "The maxmemory setting.", config.StatedMemory()},
		{"cache_bytes", "Size of the record cache.", store.CacheBytes},
		{"dirty_bytes", "Records that await a checkpoint.", store.DirtyBytes},
		{"log_bytes", "Size of the log on disk.", store.LogBytes},
		{"log_syncs_total", "Syncs of the log.", store.LogSyncs},
		{"checkpoints_total", "Checkpoints taken.", store.Checkpoints},
		{"checkpoint_failing", "1 if the last checkpoint failed.", OneIf(store.CheckpointErr != nil)},
		{"table_bytes", "Size of the tables on disk.", store.TableBytes},
		{"compaction_debt_bytes", "Bytes that await compaction.", store.CompactionDebtBytes},
	} {
		r.Value(m.name, m.help, float64(m.value))
	}
	s.measureReplication(r)
	s.measureCluster(r)
	for db, keys := range store.Databases {
		if label := (metrics.Label{Name: "db", Value: strconv.Itoa(db)}); db == 0 || keys.Keys > 0 {
			r.Value("keys", "Keys in a database.", float64(keys.Keys), label)
			r.Value("expiring_keys", "Keys with a deadline.", float64(keys.Expiring), label)
		}
	}
	for _, spec := range s.Executor.Table.All() {
		if counters := counts.Of(spec); counters.IsUsed() {
			measureCommand(counters, r, metrics.Label{Name: "command", Value: spec.FullName})
		}
	}
}

func measureCommand(c *stats.Command, r metrics.Report, label metrics.Label) {
	r.Value("commands_total", "Commands run.", float64(c.Calls.Load()), label)
	r.Value("commands_failed_total", "Commands that ran and gave an error.", float64(c.Failed.Load()), label)
	r.Value("commands_rejected_total", "Commands refused before they ran.", float64(c.Rejected.Load()), label)
	totals, buckets := c.Durations.RunningTotals(), map[float64]uint64{}
	for bucket := 0; bucket < stats.BucketCount-1; bucket += 2 * stats.OctaveBuckets {
		buckets[stats.BucketEnd(bucket).Seconds()] = uint64(totals[bucket])
	}
	r.Histogram("command_duration_seconds", "Time that commands ran, without the wait for the log.",
		uint64(totals.Count()), time.Duration(c.Nanoseconds.Load()).Seconds(), buckets, label)
}

package server

import "strconv"

func init() {
	addInfo("Persistence", persistenceInfo)
	addInfo("Storage", storageInfo)
	addInfo("Replication", replicationInfo)
	addInfo("Cluster", func(r *infoReport) { r.number("cluster_enabled", 0) })
	addInfo("Keyspace", keyspaceInfo)
}

// persistenceInfo describes the log by the names of Redis's append-only file, whose job it does.
func persistenceInfo(r *infoReport) {
	r.number("loading", 0) // Nothing listens until the log has been replayed.
	r.number("async_loading", 0)
	r.number("aof_enabled", 1)
	r.number("aof_rewrite_scheduled", 0)
	r.status("aof_last_write_status", r.server.store.Err())
	r.number("aof_current_size", r.storeStats().LogBytes)
}

func storageInfo(r *infoReport) {
	stats := r.storeStats()
	r.number("cache_records", int64(stats.CacheRecords))
	r.number("cache_bytes", stats.CacheBytes)
	r.number("dirty_bytes", stats.DirtyBytes)
	r.number("block_cache_bytes", stats.BlockCacheBytes)
	r.number("log_start", int64(stats.LogStart))
	r.number("log_end", int64(stats.LogEnd))
	r.number("log_synced", int64(stats.LogSynced))
	r.number("log_bytes", stats.LogBytes)
	r.number("log_syncs", stats.LogSyncs)
	r.number("checkpoints", stats.Checkpoints)
	r.number("checkpoint_position", int64(stats.CheckpointPosition))
	r.status("checkpoint_last_status", stats.CheckpointErr)
	r.number("table_bytes", stats.TableBytes)
	r.number("compactions", stats.Compactions)
	r.number("compaction_debt_bytes", stats.CompactionDebtBytes)
}

func replicationInfo(r *infoReport) {
	stats, histories := r.storeStats(), r.server.store.Histories()
	r.text("role", "master")
	r.number("connected_slaves", 0)
	r.text("master_failover_state", "no-failover")
	r.text("master_replid", histories[len(histories)-1].ID)
	r.number("master_repl_offset", int64(stats.LogEnd))
	r.number("repl_backlog_active", 1)
	r.number("repl_backlog_size", r.server.config.Load().ReplBacklogSize)
	r.number("repl_backlog_first_byte_offset", int64(stats.LogStart))
	r.number("repl_backlog_histlen", int64(stats.LogEnd-stats.LogStart))
}

// keyspaceInfo has no avg_ttl, since nothing estimates one.
func keyspaceInfo(r *infoReport) {
	for db, counts := range r.storeStats().Databases {
		if counts.Keys > 0 {
			r.textf("db"+strconv.Itoa(db), "keys=%d,expires=%d", counts.Keys, counts.Expiring)
		}
	}
}

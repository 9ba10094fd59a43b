package server

func init() {
	addInfo("Persistence", persistenceInfo)
	addInfo("Storage", storageInfo)
	addInfo("Keyspace", reportKeyspace)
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

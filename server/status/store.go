package status

import (
	"strings"

	"cairn/server/metrics"
	"cairn/storage"
)

// persistenceInfo describes the log by the names of Redis's append-only file, whose job it does.
func persistenceInfo(r *report) {
	r.Number("aof_enabled", 1)
	r.Number("aof_rewrite_scheduled", 0)
	r.status("aof_last_write_status", r.Executor.Store.Err())
	r.Number("aof_current_size", r.storeStats().LogBytes)
}

func storageInfo(r *report) {
	stats := r.storeStats()
	r.Number("storage_format", int64(r.Executor.Store.Format()))
	r.Text("storage_format_waits_for", strings.Join(r.Executor.Node.Status().FormatWaitsFor, ","))
	r.Number("cache_records", int64(stats.CacheRecords))
	r.Number("cache_bytes", stats.CacheBytes)
	r.Number("dirty_bytes", stats.DirtyBytes)
	r.Number("block_cache_bytes", stats.BlockCacheBytes)
	r.Number("loose_member_writes", stats.MemberWrites)
	r.Number("log_start", int64(stats.LogStart))
	r.Number("log_end", int64(stats.LogEnd))
	r.Number("log_synced", int64(stats.LogSynced))
	r.Number("log_bytes", stats.LogBytes)
	r.Number("log_syncs", stats.LogSyncs)
	r.Number("checkpoints", stats.Checkpoints)
	r.Number("checkpoint_position", int64(stats.CheckpointPosition))
	r.status("checkpoint_last_status", stats.CheckpointErr)
	r.Number("table_bytes", stats.TableBytes)
	r.Number("compactions", stats.Compactions)
	r.Number("compaction_debt_bytes", stats.CompactionDebtBytes)
}

func diskStatus(space storage.Space) string {
	switch {
	case space.Exhausted:
		return "full"
	case space.Low:
		return "low"
	}
	return "ok"
}

func (s *Reporter) measureDisk(r metrics.Report) {
	space := s.Executor.Store.Space()
	r.Value("disk_low", "1 while writes that add data are refused.", float64(OneIf(space.Low)))
	r.Value("disk_free_bytes", "Free space of the data's file system.", float64(space.FreeBytes))
	r.Value("disk_reserve_bytes", "Free space below which writes that add data are refused.", float64(space.ReserveBytes))
}

func diskInfo(r *report) {
	space := r.Executor.Store.Space()
	r.Text("disk_status", diskStatus(space))
	r.Number("disk_free_bytes", space.FreeBytes)
	r.Number("disk_reserve_bytes", space.ReserveBytes)
	r.Number("reply_file_bytes", r.Executor.Replies.FileBytes.Load())
}

func savesInfo(r *report) {
	saved := r.Saves.Report()
	r.Number("current_save_keys_processed", saved.Keys)
	r.Number("current_save_keys_total", saved.TotalKeys)
	r.Number("rdb_changes_since_last_save", saved.UnsavedChanges)
	r.Number("rdb_bgsave_in_progress", OneIf(saved.Saving))
	r.Number("rdb_last_save_time", saved.LastSave.Unix())
	r.status("rdb_last_bgsave_status", saved.LastErr)
	r.Number("rdb_last_bgsave_time_sec", wholeSeconds(saved.LastTook))
	r.Number("rdb_current_bgsave_time_sec", wholeSeconds(saved.Took))
	r.Number("rdb_saves", saved.Count)
	r.Number("rdb_saves_consecutive_failures", saved.FailedInARow)
	r.Number("rdb_last_load_keys_expired", r.Import.Dropped.Load())
	r.Number("rdb_last_load_keys_loaded", r.Import.Keys.Load())
	r.Number("aof_rewrite_in_progress", OneIf(saved.Rewriting))
	r.status("aof_last_bgrewrite_status", saved.RewriteErr)
}

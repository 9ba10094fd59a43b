package storage

import "cairn/storage/format"

// Stats is a store's state at one moment, for INFO.
type Stats struct {
	Databases []format.Counts

	CacheRecords           int
	CacheBytes, DirtyBytes int64
	BlockCacheBytes        int64
	// MemberWrites counts the elements that were written as records of their own.
	MemberWrites int64

	LogStart, LogEnd, LogSynced Position
	LogBytes, LogSyncs          int64

	Checkpoints        int64
	CheckpointPosition Position
	CheckpointErr      error // Of the last attempt.

	TableBytes, Compactions, CompactionDebtBytes int64
}

// Stats reports sizes and counters.
func (s *Store) Stats() Stats {
	s.role.contents.RLock()
	defer s.role.contents.RUnlock()
	usage := s.tables.Usage(s.disk.IsStalled())
	stats := Stats{
		BlockCacheBytes: usage.CacheBytes,
		LogSynced:       s.wal.Synced(), LogSyncs: s.wal.Syncs(),
		TableBytes:  usage.DiskBytes,
		Compactions: usage.Compactions, CompactionDebtBytes: usage.DebtBytes,
	}
	stats.CacheRecords, stats.CacheBytes = s.cache.Size()
	stats.LogStart, stats.LogBytes = s.wal.Extent()

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, namespace := range s.catalog.Namespaces[:s.Databases()] {
		stats.Databases = append(stats.Databases, s.catalog.Counts(namespace))
	}
	stats.LogEnd, stats.Checkpoints, stats.CheckpointErr = s.catalog.Position, s.checkpoints.count, s.checkpoints.err
	stats.MemberWrites = s.memberWrites
	for _, p := range s.epochs() {
		stats.DirtyBytes, stats.CheckpointPosition = stats.DirtyBytes+p.Bytes, p.Start
	}
	return stats
}

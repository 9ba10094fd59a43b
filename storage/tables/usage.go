package tables

import (
	"slices"

	"cairn/storage/format"
)

// Usage measures the tables. While a write is stalled for space it repeats the last
// measurement, since Pebble would wait for its manifest.
func (t *Tables) Usage(isStalled bool) Usage {
	if last := t.lastUsage.Load(); last != nil && isStalled {
		return *last
	}
	m := t.db.Metrics()
	usage := Usage{
		DiskBytes: int64(m.DiskSpaceUsage()), PassingBytes: m.Compact.InProgressBytes + int64(m.Table.ObsoleteSize),
		CacheBytes:  m.BlockCache.Size + t.points.MemoryBytes(),
		Compactions: m.Compact.Count, DebtBytes: int64(m.Compact.EstimatedDebt), HasUnmerged: m.Levels[0].TablesCount > 0,
	}
	t.lastUsage.Store(&usage)
	return usage
}

// IndexBytes is the memory that the tables' indexes and filters take.
func (t *Tables) IndexBytes() int64 { return t.points.MemoryBytes() }

// LongestBound is the length of the longest key with which a table begins or ends.
func (t *Tables) LongestBound() (bytes int) {
	levels, _ := t.shape() // It fails only when asked for more than the bounds.
	for _, table := range slices.Concat(levels...) {
		bytes = max(bytes, len(table.Smallest.UserKey), len(table.Largest.UserKey))
	}
	return bytes
}

// IsBehind reports whether so many checkpoints are unmerged that the next must wait.
// Pebble itself holds back only writes to its memtable.
func (t *Tables) IsBehind() bool {
	metrics := t.db.Metrics() // There is no point in waiting for compactions that fail.
	return int(metrics.Levels[0].Sublevels) > t.options.L0StopWritesThreshold && metrics.Compact.NumInProgress > 0
}

// DiskBytes estimates the space that keys take. It is a guide, so a failure counts as none.
func (t *Tables) DiskBytes(keys format.Span) int64 {
	size, _ := t.db.EstimateDiskUsage(keys.Start, keys.End)
	return int64(size)
}

// Usage is the space and the memory that the tables take.
type Usage struct {
	// DiskBytes includes PassingBytes, which running compactions are going to give back.
	DiskBytes, PassingBytes int64
	CacheBytes              int64
	// Compactions counts those since Open, and DebtBytes estimates what they have yet to rewrite.
	Compactions, DebtBytes int64
	// HasUnmerged says that some checkpoint has yet to be merged with older tables.
	HasUnmerged bool
}

package storage

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"cairn/storage/lookup"
)

const (
	tableBytes, bottomTableBytes = 16 << 20, 64 << 20
	// So many overlapping checkpoints are merged at once. Each costs a read a probe
	// of its filter, and spares compactions a share of their rewriting.
	mergedCheckpoints = 16
	// baseLevelBytes is about three such merges.
	baseLevelBytes = 1 << 30
)

// tables is Pebble, used as a store of sorted runs. Only ingest writes to it,
// so its own log is off and its memtable stays empty.
type tables struct {
	db      *pebble.DB
	points  *lookup.Reader
	options *pebble.Options
	dir     directory
}

func openTables(dir directory, limits *limits, readOnly bool, log *slog.Logger) (*tables, error) {
	if err := dir.checkManifest(); err != nil {
		return nil, err
	}
	var points atomic.Pointer[lookup.Reader]
	options := &pebble.Options{
		FS:                 bufferingFS{markerOrderFS{dir.fs}},
		ReadOnly:           readOnly,
		ErrorIfNotExists:   !dir.isNew,
		DisableWAL:         true,
		FormatMajorVersion: pebble.FormatValueSeparation,
		CacheSize:          limits.blockCacheBytes,
		MaxOpenFiles:       tableDescriptors(),
		MemTableSize:       256 << 10,
		LBaseMaxBytes:      baseLevelBytes,
		Logger:             pebbleLogger{log},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { noteFailedMaintenance(log, err) },
			TableDeleted: func(pebble.TableDeleteInfo) {
				if reader := points.Load(); reader != nil {
					reader.RefreshSoon()
				}
			},
			// The read that met it fails. Pebble's default would end the process.
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				log.Error("a table is corrupt", "file", info.Path, "error", info.Details)
			},
		},
	}
	options.L0CompactionThreshold = 2 * mergedCheckpoints // Pebble acts at half its threshold.
	options.L0StopWritesThreshold = 3 * mergedCheckpoints
	options.Experimental.SpanPolicyFunc = splitByKind
	options.Experimental.ReadSamplingMultiplier = -1
	options.Experimental.EnableColumnarBlocks = func() bool { return true }
	for level := range options.Levels {
		options.Levels[level].FilterPolicy = lookup.FilterPolicy{}
		options.TargetFileSizes[level] = min(int64(tableBytes)<<max(0, level-1), bottomTableBytes)
	}
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	options.EnsureDefaults()
	db, err := pebble.Open(dir.path(tablesFolder), options)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir.path(tablesFolder), err)
	}
	reader, err := lookup.New(db, options, dir.path(tablesFolder), lookup.Limits{MemoryBytes: limits.indexBytes, OpenFiles: lookupDescriptors()})
	if err != nil {
		return nil, cmp.Or(err, db.Close())
	}
	points.Store(reader)
	return &tables{db: db, points: reader, options: options, dir: dir}, nil
}

// splitByKind keeps pages in tables of their own, so that compacting other records does not rewrite them.
func splitByKind(start []byte) (policy pebble.SpanPolicy, end []byte, err error) {
	if start[0] < tagRoot {
		end = []byte{max(tagPage, start[0]+1)}
	}
	return policy, end, nil
}

// get returns a record that does not exist for a missing key.
func (t *tables) get(key []byte) (*record, error) { return t.getFor(nil, key) }

// getFor is get within a memory budget.
func (t *tables) getFor(budget lookup.Budget, key []byte) (r *record, err error) {
	err = t.lend(budget, key, 0, func(value []byte, exists bool) { r = newRecord(key, value, exists, 0) })
	return r, err
}

// lend calls use with a value that is valid only during the call. Wanted is the
// size of the values from this one on that will be read next.
func (t *tables) lend(budget lookup.Budget, key []byte, wanted int, use func(value []byte, exists bool)) error {
	found := false
	err := t.points.Get(budget, key, wanted, func(value []byte) {
		found = true
		use(value, true)
	})
	if err == nil && !found {
		use(nil, false)
	}
	return describeReadError(err)
}

func seekRecord(reader *pebble.Iterator, key []byte) (r *record, err error) {
	var value []byte
	exists := reader.SeekPrefixGE(key)
	if exists {
		value, err = reader.ValueAndErr()
	}
	if err = cmp.Or(err, reader.Error()); err != nil {
		return nil, describeReadError(err)
	}
	return newRecord(key, value, exists, 0), nil
}

func describeReadError(err error) error {
	if err == nil {
		return nil
	}
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return corruptf("%s: %v", info.Path, err)
	}
	if failure, ok := errors.AsType[*lookup.Error](err); ok && pebble.IsCorruptionError(failure.Err) {
		return corruptf("%v", err)
	}
	return err
}

func (t *tables) iterate(keys span) (*pebble.Iterator, error) {
	return t.db.NewIter(&pebble.IterOptions{LowerBound: keys.start, UpperBound: keys.end})
}

// behind reports whether so many checkpoints are unmerged that the next must wait.
// Pebble itself holds back only writes to its memtable.
func (t *tables) behind() bool {
	metrics := t.db.Metrics() // There is no point in waiting for compactions that fail.
	return int(metrics.Levels[0].Sublevels) > t.options.L0StopWritesThreshold && metrics.Compact.NumInProgress > 0
}

// diskBytes estimates the space that keys take. It is a guide, so a failure counts as none.
func (t *tables) diskBytes(keys span) int64 {
	size, _ := t.db.EstimateDiskUsage(keys.start, keys.end)
	return int64(size)
}

func (t *tables) close() error {
	t.points.Close()
	return t.db.Close()
}

type pebbleLogger struct{ log *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

// Fatalf must not return: Pebble would carry on as if the write had worked.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	os.Exit(1)
}

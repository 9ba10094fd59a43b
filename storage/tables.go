package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"cairn/storage/cache"
	"cairn/storage/datadir"
	"cairn/storage/disk"
	"cairn/storage/fault"
	"cairn/storage/format"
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
	db         *pebble.DB
	points     *lookup.Reader
	options    *pebble.Options
	dir        datadir.Dir
	manifest   *keptManifest
	losses     *lossBook
	noteDamage func(error)
}

func tableOptions(files FS, limits *limits, log *slog.Logger) *pebble.Options {
	options := &pebble.Options{
		FS:                  bufferingFS{files},
		ErrorIfNotExists:    true,
		DisableWAL:          true,
		FormatMajorVersion:  tablesFormat,
		CacheSize:           limits.blockCacheBytes,
		MaxOpenFiles:        disk.TableDescriptors(),
		MaxManifestFileSize: 4 << 20, // Scrubs and bases read it whole.
		MemTableSize:        256 << 10,
		LBaseMaxBytes:       baseLevelBytes,
		Logger:              pebbleLogger{log},
		// It would refuse a table that was rewritten after damage, for its size.
		DisableConsistencyCheck: true,
	}
	options.L0CompactionThreshold = 2 * mergedCheckpoints // Pebble acts at half its threshold.
	options.L0StopWritesThreshold = 3 * mergedCheckpoints
	options.Experimental.SpanPolicyFunc = splitByKind
	options.Experimental.ReadSamplingMultiplier = -1
	lookup.Require(options)
	for level := range options.Levels {
		options.TargetFileSizes[level] = min(int64(tableBytes)<<max(0, level-1), bottomTableBytes)
	}
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	return options
}

func (s *Store) openTables(readOnly bool) (*tables, error) {
	kept, err := s.openManifest(readOnly)
	if err != nil {
		return nil, err
	}
	options, folder := tableOptions(kept, s.limits(), s.log), s.dir.TablesDir()
	t := &tables{options: options, dir: s.dir, manifest: kept, losses: &s.losses, noteDamage: s.NoteDamage}
	var points atomic.Pointer[lookup.Reader]
	options.ReadOnly, options.ErrorIfNotExists = readOnly, !s.dir.IsNew
	options.EventListener = &pebble.EventListener{
		BackgroundError: func(err error) { noteFailedMaintenance(s.log, t.explain(err)) },
		TableDeleted: func(pebble.TableDeleteInfo) {
			if reader := points.Load(); reader != nil {
				reader.RefreshSoon()
			}
		},
		// The read that met it fails. Pebble's default would end the process.
		DataCorruption: func(info pebble.DataCorruptionInfo) {
			s.NoteDamage(&fault.DamageError{Path: info.Path, Err: info.Details})
		},
	}
	options.EnsureDefaults()
	if t.db, err = pebble.Open(folder, options); err != nil {
		return nil, fmt.Errorf("open %s: %w", folder, err)
	}
	if t.points, err = lookup.New(t.db, options, folder, lookup.Limits{MemoryBytes: s.limits().indexBytes, OpenFiles: disk.LookupDescriptors()}); err != nil {
		return nil, cmp.Or(err, t.db.Close())
	}
	points.Store(t.points)
	return t, nil
}

// splitByKind keeps pages in tables of their own, so that compacting other records does not rewrite them.
func splitByKind(start []byte) (policy pebble.SpanPolicy, end []byte, err error) {
	if start[0] < format.TagRoot {
		end = []byte{max(format.TagPage, start[0]+1)}
	}
	return policy, end, nil
}

// get returns a record that does not exist for a missing key.
func (t *tables) get(key []byte) (*cache.Record, error) { return t.getFor(nil, key) }

// getFor is get within a memory budget.
func (t *tables) getFor(budget lookup.Budget, key []byte) (r *cache.Record, err error) {
	err = t.lend(budget, key, 0, func(value []byte, exists bool) { r = cache.NewRecord(key, value, exists) })
	return r, err
}

// lend calls use with a value that is valid only during the call. Wanted is the
// size of the values from this one on that will be read next.
func (t *tables) lend(budget lookup.Budget, key []byte, wanted int, use func(value []byte, exists bool)) error {
	if err := t.doubt(key); err != nil {
		return err
	}
	found := false
	err := t.points.Get(budget, key, wanted, func(value []byte) {
		found = true
		use(value, true)
	})
	if err == nil && !found {
		use(nil, false)
	}
	return t.explain(err)
}

// explain makes a failed read a DamageError if it is one, and has the store deal with it.
func (t *tables) explain(err error) error {
	if err == nil || errors.Is(err, fault.ErrCorrupt) || !isDamage(err) {
		return err
	}
	damage := &fault.DamageError{Path: t.dir.TablesDir(), Err: err}
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		damage.Path, damage.Err = info.Path, info.Details
	} else if failure, ok := errors.AsType[*lookup.Error](err); ok {
		damage.Path, damage.Err = failure.Path, failure.Err
	} else if failure, ok := errors.AsType[*fs.PathError](err); ok {
		if failure.Op != "read" {
			return err
		}
		damage.Path = failure.Path
	}
	t.noteDamage(damage)
	return damage
}

// names lists the files of the current tables, in order.
func (t *tables) names() (names []string, err error) {
	levels, err := t.shape()
	for _, table := range slices.Concat(levels...) {
		names = append(names, table.BackingSSTNum.String()+".sst")
	}
	slices.SortFunc(names, compareTableNames)
	return names, err
}

// behind reports whether so many checkpoints are unmerged that the next must wait.
// Pebble itself holds back only writes to its memtable.
func (t *tables) behind() bool {
	metrics := t.db.Metrics() // There is no point in waiting for compactions that fail.
	return int(metrics.Levels[0].Sublevels) > t.options.L0StopWritesThreshold && metrics.Compact.NumInProgress > 0
}

// diskBytes estimates the space that keys take. It is a guide, so a failure counts as none.
func (t *tables) diskBytes(keys format.Span) int64 {
	size, _ := t.db.EstimateDiskUsage(keys.Start, keys.End)
	return int64(size)
}

func (t *tables) close() error {
	t.points.Close()
	return t.db.Close()
}

type pebbleLogger struct{ log *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) { l.log.Debug(fmt.Sprintf(format, args...)) }

func (l pebbleLogger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

// Fatalf must not return: Pebble would carry on as if the write had worked.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	os.Exit(1)
}

// noteFailedMaintenance also holds Pebble back, which would at once try again what met a damaged table.
func noteFailedMaintenance(log *slog.Logger, err error) {
	if errors.Is(err, fault.ErrCorrupt) { // The damage has been logged.
		time.Sleep(100 * time.Millisecond) // Not longer, since checkpoints and INFO wait meanwhile.
	} else {
		log.Error("table maintenance failed", "error", err)
	}
}

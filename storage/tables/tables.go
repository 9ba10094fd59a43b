// Package tables keeps a store's records in Pebble's sorted files. It takes checkpoints whole, reads
// and walks them, compacts them to get space back, and checks and rewrites a file that is damaged.
package tables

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
	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/cache"
	"cairn/storage/datadir"
	"cairn/storage/disk"
	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/lookup"
	"cairn/storage/loss"
)

const (
	tableBytes, bottomTableBytes = 16 << 20, 64 << 20
	// MergedCheckpoints is how many overlapping checkpoints are merged at once. Each costs a read a probe
	// of its filter, and spares compactions a share of their rewriting.
	MergedCheckpoints = 32
	// BaseLevelBytes bounds the level into which they are merged.
	BaseLevelBytes = 1 << 30
)

// Config is what the tables of a store are opened with.
type Config struct {
	Dir datadir.Dir
	// BlockCacheBytes is for the blocks that scans read, and IndexBytes for the tables' indexes and filters.
	BlockCacheBytes, IndexBytes int64
	Log                         *slog.Logger
	// Losses says which records the tables must not be asked for.
	Losses *loss.Book
	// NoteDamage hears of each damaged file that is met. It must not wait.
	NoteDamage func(error)
}

// Tables is Pebble, used as a store of sorted runs. Only Ingest writes to it,
// so its own log is off and its memtable stays empty.
type Tables struct {
	db         *pebble.DB
	points     *lookup.Reader
	options    *pebble.Options
	dir        datadir.Dir
	manifest   *keptManifest
	losses     *loss.Book
	noteDamage func(error)
	width      mergeWidth
	spares     spareIterators
	lastUsage  atomic.Pointer[Usage]
}

func pebbleOptions(files vfs.FS, blockCacheBytes int64, log *slog.Logger) *pebble.Options {
	options := &pebble.Options{
		FS:                  bufferingFS{files},
		ErrorIfNotExists:    true,
		DisableWAL:          true,
		FormatMajorVersion:  tablesFormat,
		CacheSize:           blockCacheBytes,
		MaxOpenFiles:        disk.TableDescriptors(),
		MaxManifestFileSize: 4 << 20, // Scrubs and bases read it whole.
		MemTableSize:        256 << 10,
		LBaseMaxBytes:       BaseLevelBytes,
		Logger:              Logger{log},
		// It would refuse a table that was rewritten after damage, for its size.
		DisableConsistencyCheck: true,
	}
	options.L0CompactionThreshold = 2 * MergedCheckpoints // Pebble acts at half its threshold.
	options.L0StopWritesThreshold = 2 * MergedCheckpoints
	options.Experimental.SpanPolicyFunc = splitByKind
	options.Experimental.ReadSamplingMultiplier = -1
	// Pebble would merge each checkpoint with many deletions at once, and all below it. The Reclaimer weighs that against the gain.
	options.Experimental.TombstoneDenseCompactionThreshold = -1
	lookup.Require(options)
	for level := range options.Levels {
		options.TargetFileSizes[level] = min(int64(tableBytes)<<max(0, level-1), bottomTableBytes)
	}
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	return options
}

// Open opens the tables, or creates them in a new folder. It checks that they are all there.
// Unless readOnly, it first mends the manifest from its copy, or the reverse.
func Open(c Config, readOnly bool) (*Tables, error) {
	kept, err := openManifest(c, readOnly)
	if err != nil {
		return nil, err
	}
	options, folder := pebbleOptions(kept, c.BlockCacheBytes, c.Log), c.Dir.TablesDir()
	t := &Tables{options: options, dir: c.Dir, manifest: kept, losses: c.Losses, noteDamage: c.NoteDamage}
	var points atomic.Pointer[lookup.Reader]
	options.ReadOnly, options.ErrorIfNotExists = readOnly, !c.Dir.IsNew
	options.EventListener = &pebble.EventListener{
		BackgroundError: func(err error) { noteFailedMaintenance(c.Log, t.explain(err)) },
		TableDeleted: func(pebble.TableDeleteInfo) {
			if reader := points.Load(); reader != nil {
				reader.RefreshSoon()
			}
		},
		// The read that met it fails. Pebble's default would end the process.
		DataCorruption: func(info pebble.DataCorruptionInfo) {
			c.NoteDamage(&fault.DamageError{Path: info.Path, Err: info.Details})
		},
	}
	options.EnsureDefaults()
	if t.db, err = pebble.Open(folder, options); err != nil {
		return nil, fmt.Errorf("open %s: %w", folder, err)
	}
	if t.points, err = lookup.New(t.db, options, folder, lookup.Limits{MemoryBytes: c.IndexBytes, OpenFiles: disk.LookupDescriptors()}); err != nil {
		return nil, cmp.Or(err, t.db.Close())
	}
	points.Store(t.points)
	t.Usage(false) // So that there is a last measurement.
	return t, nil
}

// splitByKind keeps pages and members in tables of their own, so that compacting other records does not rewrite them.
func splitByKind(start []byte) (policy pebble.SpanPolicy, end []byte, err error) {
	if start[0] < format.TagRoot {
		end = []byte{max(format.TagPage, start[0]+1)}
	} else if start[0] < format.TagMember {
		end = []byte{format.TagMember}
	}
	return policy, end, nil
}

// Get reads a record. For a missing key it returns one that does not exist.
func (t *Tables) Get(key []byte) (*cache.Record, error) { return t.GetFor(nil, key) }

// GetFor is Get, but tells budget before it takes memory for a large block. Budget may be nil.
func (t *Tables) GetFor(budget lookup.Budget, key []byte) (r *cache.Record, err error) {
	err = t.Lend(budget, key, 0, func(value []byte, exists bool) { r = cache.NewRecord(key, value, exists) })
	return r, err
}

// Lend calls use with a value that is valid only during the call. Wanted is the
// size of the values from this one on that will be read next.
func (t *Tables) Lend(budget lookup.Budget, key []byte, wanted int, use func(value []byte, exists bool)) error {
	if err := t.Doubt(key); err != nil {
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
func (t *Tables) explain(err error) error {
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

// Names lists the files of the current tables, in order.
func (t *Tables) Names() (names []string, err error) {
	levels, err := t.shape()
	for _, table := range slices.Concat(levels...) {
		names = append(names, table.BackingSSTNum.String()+".sst")
	}
	slices.SortFunc(names, CompareNames)
	return names, err
}

// Close closes Pebble. No walk may be open.
func (t *Tables) Close() error {
	t.spares.discard()
	t.points.Close()
	return t.db.Close()
}

// Logger passes Pebble's messages on to a log.
type Logger struct{ Log *slog.Logger }

// Infof logs at the level of debugging, since Pebble says much.
func (l Logger) Infof(format string, args ...any) { l.Log.Debug(fmt.Sprintf(format, args...)) }

// Errorf logs an error.
func (l Logger) Errorf(format string, args ...any) { l.Log.Error(fmt.Sprintf(format, args...)) }

// Fatalf logs an error and ends the process. If it returned, Pebble would carry on as if its write had worked.
func (l Logger) Fatalf(format string, args ...any) {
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

// CompareNames orders them by their numbers.
func CompareNames(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }

// Doubt returns an error that wraps loss.ErrLost if the tables cannot be trusted about a record.
func (t *Tables) Doubt(key []byte) error {
	all := t.losses.Load()
	if len(all) == 0 {
		return nil
	}
	return t.refusal(all.Doubt(key, func(mark []byte) (found bool, err error) {
		err = t.points.Get(nil, mark, 0, func([]byte) { found = true })
		return found, err
	}))
}

func (t *Tables) refusal(l *loss.Loss, err error) error {
	if l == nil || err != nil {
		return t.explain(err)
	}
	return fmt.Errorf("%w: %s: %w", fault.ErrCorrupt, t.dir.TablePath(l.File()), loss.ErrLost)
}

// IsReadOnly reports how the tables were opened.
func (t *Tables) IsReadOnly() bool { return t.options.ReadOnly }

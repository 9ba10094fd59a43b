package storage

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	ingestedTableBytes = 16 << 20
	maxIdleReaders     = 16
	// So many overlapping checkpoints are merged at once. More make reads search
	// longer and compactions rewrite less; a store that is being built is hardly read.
	mergedCheckpoints, mergedCheckpointsInBuild = 4, 16
)

// tables is Pebble, used as a store of sorted runs. Only ingest writes to it,
// so its own log is off and its memtable stays empty.
type tables struct {
	db      *pebble.DB
	options *pebble.Options
	dir     directory

	mu sync.Mutex
	// readers are idle iterators. Using one again saves opening its tables, which
	// is most of a look-up. They see the tables as of when they were made.
	readers       []*pebble.Iterator
	readerVersion uint64
}

func openTables(dir directory, blockCacheBytes int64, readOnly bool, log *slog.Logger) (*tables, error) {
	options := &pebble.Options{
		FS:                 bufferingFS{markerOrderFS{dir.fs}},
		ReadOnly:           readOnly,
		ErrorIfNotExists:   !dir.isNew,
		DisableWAL:         true,
		FormatMajorVersion: pebble.FormatValueSeparation,
		CacheSize:          blockCacheBytes,
		MemTableSize:       256 << 10,
		LBaseMaxBytes:      256 << 20,
		Logger:             pebbleLogger{log},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { log.Error("table maintenance failed", "error", err) },
			// The read that met it fails. Pebble's default would end the process.
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				log.Error("a table is corrupt", "file", info.Path, "error", info.Details)
			},
		},
	}
	options.L0CompactionThreshold = 2 * mergedCheckpoints // Pebble acts at half its threshold.
	if dir.has(buildingFile) {
		options.L0CompactionThreshold = 2 * mergedCheckpointsInBuild
	}
	options.L0StopWritesThreshold = 2 * options.L0CompactionThreshold
	options.TargetFileSizes[0] = ingestedTableBytes
	options.Experimental.ReadSamplingMultiplier = -1
	options.Experimental.EnableColumnarBlocks = func() bool { return true }
	for level := range options.Levels {
		options.Levels[level].FilterPolicy = bloom.FilterPolicy(10)
		options.Levels[level].IndexBlockSize = 64 << 10
	}
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	options.EnsureDefaults()
	db, err := pebble.Open(dir.path(tablesFolder), options)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir.path(tablesFolder), err)
	}
	return &tables{db: db, options: options, dir: dir}, nil
}

// get returns a record that does not exist for a missing key.
func (t *tables) get(key []byte) (*record, error) {
	reader, version, err := t.takeReader()
	if err != nil {
		return nil, err
	}
	r, err := seekRecord(reader, key)
	if err != nil {
		_ = reader.Close() // It repeats err.
		return nil, err
	}
	return r, t.returnReader(reader, version)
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
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return corruptf("%s: %v", info.Path, err)
	}
	return err
}

func (t *tables) takeReader() (*pebble.Iterator, uint64, error) {
	t.mu.Lock()
	version := t.readerVersion
	if last := len(t.readers) - 1; last >= 0 {
		reader := t.readers[last]
		t.readers = t.readers[:last]
		t.mu.Unlock()
		return reader, version, nil
	}
	t.mu.Unlock()
	reader, err := t.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	return reader, version, err
}

func (t *tables) returnReader(reader *pebble.Iterator, version uint64) error {
	t.mu.Lock()
	keep := version == t.readerVersion && len(t.readers) < maxIdleReaders
	if keep {
		t.readers = append(t.readers, reader)
	}
	t.mu.Unlock()
	if keep {
		return nil
	}
	return reader.Close()
}

// closeIdleReaders makes later reads see the newest tables, and frees those that
// compactions have replaced.
func (t *tables) closeIdleReaders() {
	t.mu.Lock()
	readers := t.readers
	t.readers = nil
	t.readerVersion++
	t.mu.Unlock()
	for _, reader := range readers {
		_ = reader.Close() // A reader that failed is never kept.
	}
}

func (t *tables) iterate(keys span) (*pebble.Iterator, error) {
	return t.db.NewIter(&pebble.IterOptions{LowerBound: keys.start, UpperBound: keys.end})
}

// ingest adds sorted records and range deletions: durably, and all or none.
// No record may lie within a deleted range.
func (t *tables) ingest(records []*record, drops spanSet) error {
	var paths []string
	for len(records)+len(drops) > 0 {
		path := t.dir.fs.PathJoin(t.dir.path(scratchFolder), fmt.Sprintf("checkpoint-%d.sst", len(paths)))
		paths = append(paths, path)
		var err error
		if records, drops, err = t.writeTable(path, records, drops); err != nil {
			return err
		}
	}
	defer t.closeIdleReaders()
	return t.db.Ingest(context.Background(), paths)
}

// writeTable fills one table, and returns what is left for the next.
func (t *tables) writeTable(path string, records []*record, drops spanSet) ([]*record, spanSet, error) {
	file, err := t.options.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, nil, err
	}
	// Syncing as it goes keeps the log's syncs from queueing behind a whole table.
	file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: t.options.BytesPerSync})
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(file), t.options.MakeWriterOptions(0, t.db.TableFormat()))
	for size := int64(0); err == nil && size < ingestedTableBytes && len(records)+len(drops) > 0; {
		if len(records) == 0 || len(drops) > 0 && bytes.Compare(drops[0].start, records[0].key()) < 0 {
			err, drops = w.DeleteRange(drops[0].start, drops[0].end), drops[1:]
			continue
		}
		r := records[0]
		if r.exists() {
			err = w.Set(r.key(), r.value())
		} else {
			err = w.Delete(r.key())
		}
		records, size = records[1:], size+int64(len(r.key())+len(r.value()))
	}
	return records, drops, cmp.Or(err, w.Close())
}

// behind reports whether so many checkpoints are unmerged that the next must wait.
// Pebble itself holds back only writes to its memtable.
func (t *tables) behind() bool {
	return int(t.db.Metrics().Levels[0].Sublevels) > t.options.L0StopWritesThreshold
}

// diskBytes estimates the space that keys take. It is a guide, so a failure counts as none.
func (t *tables) diskBytes(keys span) int64 {
	size, _ := t.db.EstimateDiskUsage(keys.start, keys.end)
	return int64(size)
}

func (t *tables) close() error {
	t.closeIdleReaders()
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

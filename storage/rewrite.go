package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/zeebo/xxh3"

	"cairn/storage/datadir"
	"cairn/storage/format"
	"cairn/storage/salvage"
	"cairn/storage/wal"
)

// A damaged table is rewritten under its own name from what can be read of it, while
// Pebble is closed. Pebble then reads and compacts it like any other. What is missing
// from it is recorded as a loss first.

// listedTable is a table as the manifest has it.
type listedTable struct {
	pebble.TableInfo
	name  string
	level int
}

func (t listedTable) bounds() format.Span {
	if t.Largest.IsExclusiveSentinel() {
		return format.Span{Start: t.Smallest.UserKey, End: t.Largest.UserKey}
	}
	return format.Span{Start: t.Smallest.UserKey, End: format.KeyAfter(t.Largest.UserKey)}
}

// survey is the tables of a closed database.
type survey struct {
	dir     *datadir.Dir
	options *pebble.Options
	format  sstable.TableFormat
	tables  []listedTable // Level by level. Level 0 is in the order of age.
}

func surveyTables(dir *datadir.Dir, options *pebble.Options) (*survey, error) {
	options = options.Clone()
	options.ReadOnly, options.EventListener = true, nil
	db, err := pebble.Open(dir.TablesDir(), options)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir.TablesDir(), err)
	}
	v := &survey{dir: dir, options: options, format: db.TableFormat()}
	for level, tables := range db.DebugCurrentVersion().Levels { // SSTables fails if a file is missing.
		for table := range tables.All() {
			v.tables = append(v.tables, listedTable{table.TableInfo(), table.TableBacking.DiskFileNum.String() + ".sst", level})
		}
	}
	return v, db.Close()
}

// checkEnd finds a table that is missing or cut short. One that was rewritten has another size too.
func (v *survey) checkEnd(table listedTable) error {
	path := v.dir.TablePath(table.name)
	if info, err := v.dir.FS.Stat(path); err == nil && uint64(info.Size()) == table.Size {
		return nil
	}
	return blame(path, salvage.CheckEnd(v.dir.FS, path))
}

func (v *survey) checkEnds() error {
	for _, table := range v.tables {
		if err := v.checkEnd(table); err != nil {
			return err
		}
	}
	return nil
}

// hasUnlisted reports whether the folder has tables that the manifest lacks.
func (v *survey) hasUnlisted() (bool, error) {
	names, err := v.dir.FS.List(v.dir.TablesDir())
	return slices.ContainsFunc(names, func(name string) bool {
		return datadir.IsTable(name) && !slices.ContainsFunc(v.tables, func(t listedTable) bool { return t.name == name })
	}), err
}

// rewrite replaces a table, if the manifest still has it. With needsCatalog it
// changes nothing, and returns errCatalogLost, rather than lose the catalog.
func (v *survey) rewrite(name string, needsCatalog bool, log *slog.Logger) error {
	d, index := v.dir, slices.IndexFunc(v.tables, func(t listedTable) bool { return t.name == name })
	if index < 0 {
		return nil
	}
	table, err := salvage.Open(d.FS, d.TablePath(name))
	if err != nil {
		return err
	}
	defer table.Close()
	l, err := v.lossOf(index, table)
	if err != nil {
		return err
	}
	if l != nil && needsCatalog && l.covers(format.CatalogKey) {
		return errCatalogLost
	}
	earlier, err := readLosses(d)
	if err = cmp.Or(err, makeLostFolder(d)); err != nil {
		return err
	}
	rewritten := lostPath(d, name+rewrittenSuffix)
	if err := v.writeReadable(rewritten, table); err != nil {
		return errors.Join(err, d.FS.RemoveAll(rewritten))
	}
	if l == nil {
		log.Warn("a damaged table was mended, and nothing is lost", "file", d.TablePath(name))
	} else {
		// A crash after this leaves the damaged table in place, to be found and rewritten again.
		if err := writeLosses(d, append(earlier, l)); err != nil {
			return err
		}
		if err := d.FS.Link(d.TablePath(name), lostPath(d, name)); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			log.Warn("the damaged table could not be kept", "file", d.TablePath(name), "error", err)
		}
		log.Error("a damaged table was rewritten without what could not be read; CAIRN.DAMAGE KEYS lists the keys concerned", "file", d.TablePath(name))
	}
	return cmp.Or(d.FS.Rename(rewritten, d.TablePath(name)), wal.SyncDir(d.FS, d.TablesDir()))
}

var errCatalogLost = errors.New("it held the state of the last checkpoint")

// lossOf returns nil if all of a table can be read. A loss without spans is of range deletions, and so of space alone.
func (v *survey) lossOf(index int, table *salvage.Table) (*loss, error) {
	gaps, err := table.Records(nil, func(sstable.InternalKey, []byte) bool { return true })
	if err != nil {
		return nil, err
	}
	damaged := v.tables[index]
	var spans []format.Span
	for _, gap := range gaps {
		keys := damaged.bounds()
		if gap.After != nil {
			keys.Start = format.KeyAfter(gap.After)
		}
		if gap.Before != nil {
			keys.End = gap.Before
		}
		if !keys.IsEmpty() {
			spans = append(spans, keys)
		}
	}
	if len(spans) == 0 && table.HasAllRangeDeletions {
		return nil, nil
	}
	l := newLoss(damaged.name, spans)
	l.filter = table.Filter
	var newer []uint64
	for i, other := range v.tables {
		if other.level < damaged.level || other.level == 0 && i > index || other.SmallestSeqNum > damaged.LargestSeqNum {
			if newer, err = v.appendCovered(newer, other, l); err != nil {
				return nil, err
			}
		}
	}
	slices.Sort(newer)
	l.newer = slices.Compact(newer)
	return l, nil
}

// appendCovered appends the hashes of a table's keys that a loss covers.
func (v *survey) appendCovered(hashes []uint64, listed listedTable, l *loss) ([]uint64, error) {
	parts := losses{l}.within(listed.bounds())
	if len(parts) == 0 {
		return hashes, nil
	}
	table, err := salvage.Open(v.dir.FS, v.dir.TablePath(listed.name))
	if err != nil {
		return nil, err
	}
	defer table.Close()
	for _, keys := range parts {
		_, err = table.Records(keys.Start, func(key sstable.InternalKey, _ []byte) bool {
			if l.covers(key.UserKey) {
				hashes = append(hashes, xxh3.Hash(key.UserKey))
			}
			return bytes.Compare(key.UserKey, keys.End) < 0
		})
		if err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

// writeReadable keeps the sequence numbers, which place the records among those of other tables.
func (v *survey) writeReadable(path string, table *salvage.Table) error {
	file, err := v.dir.FS.Create(path, wal.Optional)
	if err != nil {
		return err
	}
	file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: v.options.BytesPerSync})
	w := sstable.NewRawWriter(objstorageprovider.NewFileWritable(file), v.options.MakeWriterOptions(0, v.format))
	var writeErr error
	_, err = table.Records(nil, func(key sstable.InternalKey, value []byte) bool {
		writeErr = w.Add(key, value, false)
		return writeErr == nil
	})
	for _, deletion := range table.RangeDeletions {
		writeErr = cmp.Or(writeErr, w.EncodeSpan(deletion))
	}
	return cmp.Or(err, writeErr, w.Close())
}

package tables

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/loss"
	"cairn/storage/salvage"
	"cairn/storage/wal"
)

// A damaged table is rewritten under its own name from what can be read of it, while
// Pebble is closed. Pebble then reads and compacts it like any other. What is missing
// from it is recorded as a loss first.

// Rewrite replaces a table, if the manifest still has it. With needsCatalog it
// changes nothing, and returns errCatalogLost, rather than lose the catalog.
func (v *Survey) Rewrite(name string, needsCatalog bool, log *slog.Logger) error {
	d, index := v.dir, slices.IndexFunc(v.tables, func(t listedTable) bool { return t.name == name })
	if index < 0 {
		return nil
	}
	table, err := salvage.Open(d.FS, d.TablePath(name))
	if err != nil {
		return err
	}
	defer table.Close()
	l, err := v.LossOf(index, table)
	if err != nil {
		return err
	}
	if l != nil && needsCatalog && l.Covers(format.CatalogKey) {
		return ErrCatalogLost
	}
	earlier, err := loss.Read(d)
	if err = cmp.Or(err, d.AllowDamage(), loss.MakeFolder(d)); err != nil {
		return err
	}
	rewritten := loss.Path(d, name+rewrittenSuffix)
	if err := v.writeReadable(rewritten, table); err != nil {
		return errors.Join(err, d.FS.RemoveAll(rewritten))
	}
	if l == nil {
		log.Warn("a damaged table was mended, and nothing is lost", "file", d.TablePath(name))
	} else {
		// A crash after this leaves the damaged table in place, to be found and rewritten again.
		if err := loss.Write(d, append(earlier, l)); err != nil {
			return err
		}
		if err := d.FS.Link(d.TablePath(name), loss.Path(d, name)); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			log.Warn("the damaged table could not be kept", "file", d.TablePath(name), "error", err)
		}
		log.Error("a damaged table was rewritten without what could not be read; CAIRN.DAMAGE KEYS lists the keys concerned", "file", d.TablePath(name))
	}
	return cmp.Or(d.FS.Rename(rewritten, d.TablePath(name)), wal.SyncDir(d.FS, d.TablesDir()))
}

// ErrCatalogLost says that a damaged table cannot be rewritten, since it held the catalog.
var ErrCatalogLost = errors.New("it held the state of the last checkpoint")

// LossOf returns nil if all of a table can be read. A loss without spans is of range deletions, and so of space alone.
func (v *Survey) LossOf(index int, table *salvage.Table) (*loss.Loss, error) {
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
	l := loss.New(damaged.name, spans, table.Filter)
	err = l.Exempt(func(offer func(key []byte)) error {
		for i, other := range v.tables {
			if other.level < damaged.level || other.level == 0 && i > index || other.SmallestSeqNum > damaged.LargestSeqNum {
				if err := v.visitKeys(other, loss.List{l}.Within(other.bounds()), offer); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return l, nil
}

// visitKeys visits the readable keys of a table that lie in the spans, and perhaps one after each.
func (v *Survey) visitKeys(listed listedTable, spans format.SpanSet, visit func(key []byte)) error {
	if len(spans) == 0 {
		return nil
	}
	table, err := salvage.Open(v.dir.FS, v.dir.TablePath(listed.name))
	if err != nil {
		return err
	}
	defer table.Close()
	for _, keys := range spans {
		_, err = table.Records(keys.Start, func(key sstable.InternalKey, _ []byte) bool {
			visit(key.UserKey)
			return bytes.Compare(key.UserKey, keys.End) < 0
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// writeReadable keeps the sequence numbers, which place the records among those of other tables.
func (v *Survey) writeReadable(path string, table *salvage.Table) error {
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

// RewriteCutShort rewrites the tables that are missing or cut short, which would keep Pebble
// from opening, except for the one named. It reports each.
func (v *Survey) RewriteCutShort(except string, report func(error), log *slog.Logger) error {
	for _, table := range v.tables {
		if damage := v.checkEnd(table); table.name != except && errors.Is(damage, fault.ErrCorrupt) {
			report(damage)
			if err := v.Rewrite(table.name, false, log); err != nil {
				return err
			}
		}
	}
	return nil
}

// A table's readable part waits under its name and this suffix until it takes the table's place.
const rewrittenSuffix = ".rewritten"

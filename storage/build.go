package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"cairn/storage/datadir"
	"cairn/storage/fault"
	"cairn/storage/tables"
	"cairn/storage/wal"
)

// ErrHasData is returned for building a store where there is one.
var ErrHasData = errors.New("it already holds cairn data")

// HasData reports whether options.Dir holds a store, however damaged. A failed Build is none.
func HasData(options Options) bool {
	d := datadir.In(options.withDefaults().FS, options.Dir)
	return d.HoldsStore()
}

// Build makes a new store from what fill writes. It writes no log, so that an
// import is fast. If fill fails or the process dies, there is no store at all.
func Build(options Options, fill func(*Store) error) error {
	return build(options, nil, thenBeginHistory(func(s *Store) error {
		s.catalog.Format = s.dir.Format
		s.format.Store(int64(s.dir.Format))
		return fill(s)
	}))
}

// BaseFiles is a source of the files of a Base. It calls add with each.
type BaseFiles func(add func(name string, content io.Reader) error) error

// Copy is Build from the files of a Base alone, whose tables it checks. The store is at the base's place, in its history.
func Copy(options Options, base BaseFiles) error {
	return build(options, func(d *datadir.Dir) error { return addTableFiles(d, base, true) }, func(s *Store) error {
		if len(s.catalog.Histories) == 0 {
			return fault.Corruptf("the base has no checkpoint")
		}
		return nil
	})
}

func thenBeginHistory(fill func(*Store) error) func(*Store) error {
	return func(s *Store) error {
		if err := fill(s); err != nil {
			return err
		}
		return s.NewTx().commitNewHistory()
	}
}

func build(options Options, addBase func(*datadir.Dir) error, fill func(*Store) error) (err error) {
	options = options.withDefaults()
	dir, err := datadir.Open(options.FS, options.Dir, options.Mode, true)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, dir.Unlock()) }()
	if !dir.IsNew {
		return fmt.Errorf("%s: %w", options.Dir, ErrHasData)
	}
	dir.Format = options.Format
	if err := dir.BeginBuild(); err != nil {
		return err
	}
	if err = dir.Begin(); err == nil && addBase != nil {
		err = addBase(&dir)
	}
	if err == nil {
		err = fillDirectory(dir, options, fill)
	}
	if err != nil {
		return errors.Join(err, dir.Wipe())
	}
	return dir.FinishBuild()
}

func fillDirectory(dir datadir.Dir, options Options, fill func(*Store) error) error {
	s, err := newStore(dir, options, false)
	if err != nil {
		return err
	}
	if err = s.loadCatalog(); err == nil {
		s.workers.Repeat("checkpoint", s.checkpoints.due, retryInterval, s.checkpointIfDue)
		err = fill(s)
	}
	s.stopWorkers()
	if err == nil {
		err = cmp.Or(s.Checkpoint(), s.dir.SetFormat(s.Format()))
	}
	if err == nil { // A store whose log has no segment counts as damaged.
		s.wal, err = wal.Open(dir.FS, dir.LogDir(), s.catalog.Position, s.limits().segmentBytes)
	}
	return cmp.Or(err, s.closeFiles())
}

// addTableFiles has the disk work on each file while the next ones arrive.
func addTableFiles(d *datadir.Dir, base BaseFiles, check bool) error {
	const unsyncedFiles = 4
	syncs, ctx := errgroup.WithContext(context.Background())
	syncs.SetLimit(unsyncedFiles)
	err := base(func(name string, content io.Reader) error {
		if name != d.FS.PathBase(name) || name == ".." {
			return fault.Corruptf("%q is not the name of a table file", name)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		file, err := d.FS.Create(d.TablePath(name), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		if _, err = io.CopyBuffer(file, content, make([]byte, 256<<10)); err != nil {
			return cmp.Or(err, file.Close())
		}
		syncs.Go(func() error {
			err := file.Sync()
			if err == nil && check && datadir.IsTable(name) {
				err = tables.CheckFile(ctx, d.FS, d.TablePath(name))
			}
			wal.Uncache(file) // A replica goes on serving its old data meanwhile.
			return cmp.Or(err, file.Close())
		})
		return nil
	})
	return cmp.Or(err, syncs.Wait(), wal.SyncDir(d.FS, d.TablesDir()))
}

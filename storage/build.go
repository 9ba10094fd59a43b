package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"cairn/storage/wal"
)

// ErrHasData is returned for building a store where there is one.
var ErrHasData = errors.New("it already holds cairn data")

// HasData reports whether options.Dir holds a store, however damaged. A failed Build is none.
func HasData(options Options) bool {
	d := directoryIn(options.withDefaults().FS, options.Dir)
	return d.holdsStore()
}

// Build makes a new store from what fill writes. It writes no log, so that an
// import is fast. If fill fails or the process dies, there is no store at all.
func Build(options Options, fill func(*Store) error) error {
	return build(options, nil, thenBeginHistory(fill))
}

// BaseFiles gives each file of a Base to add.
type BaseFiles func(add func(name string, content io.Reader) error) error

// Copy is Build from the files of a Base alone, whose tables it checks. The store is at the base's place, in its history.
func Copy(options Options, base BaseFiles) error {
	return build(options, func(d *directory) error { return d.addTableFiles(base, true) }, func(s *Store) error {
		if len(s.catalog.histories) == 0 {
			return corruptf("the base has no checkpoint")
		}
		return nil
	})
}

func thenBeginHistory(fill func(*Store) error) func(*Store) error {
	return func(s *Store) error {
		if err := fill(s); err != nil {
			return err
		}
		return s.beginHistory()
	}
}

func build(options Options, addBase func(*directory) error, fill func(*Store) error) (err error) {
	options = options.withDefaults()
	dir, err := openDirectory(options.FS, options.Dir, options.Mode, true)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, dir.lock.Close()) }()
	if !dir.isNew {
		return fmt.Errorf("%s: %w", options.Dir, ErrHasData)
	}
	if err := dir.wipe(); err != nil {
		return err
	}
	if err := dir.writeFile(buildingFile, ""); err != nil {
		return err
	}
	if err = dir.begin(); err == nil && addBase != nil {
		err = addBase(&dir)
	}
	if err == nil {
		err = fillDirectory(dir, options, fill)
	}
	if err != nil {
		return errors.Join(err, dir.wipe())
	}
	if err := dir.writeFile(cleanFile, ""); err != nil {
		return err
	}
	return dir.remove(buildingFile)
}

func fillDirectory(dir directory, options Options, fill func(*Store) error) error {
	s, err := newStore(dir, options, false)
	if err != nil {
		return err
	}
	if err = s.loadCatalog(); err == nil {
		s.start("checkpoint", s.checkpointer, retryInterval, s.checkpointIfDue)
		err = fill(s)
	}
	s.stopWorkers()
	if err == nil {
		err = s.Checkpoint()
	}
	if err == nil { // A store whose log has no segment counts as damaged.
		s.wal, err = wal.Open(dir.fs, dir.path(logFolder), s.catalog.position, s.limits().segmentBytes)
	}
	return cmp.Or(err, s.closeFiles())
}

// addTableFiles has the disk work on each file while the next ones arrive.
func (d *directory) addTableFiles(base BaseFiles, check bool) error {
	const unsyncedFiles = 4
	syncs, ctx := errgroup.WithContext(context.Background())
	syncs.SetLimit(unsyncedFiles)
	err := base(func(name string, content io.Reader) error {
		if name != d.fs.PathBase(name) || name == ".." {
			return corruptf("%q is not the name of a table file", name)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		file, err := d.fs.Create(d.tablePath(name), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		if _, err = io.CopyBuffer(file, content, make([]byte, tableBufferBytes)); err != nil {
			return cmp.Or(err, file.Close())
		}
		syncs.Go(func() error {
			err := file.Sync()
			if err == nil && check && IsTable(name) {
				err = CheckTableFile(ctx, d.fs, d.tablePath(name))
			}
			wal.Uncache(file) // A replica goes on serving its old data meanwhile.
			return cmp.Or(err, file.Close())
		})
		return nil
	})
	return cmp.Or(err, syncs.Wait(), wal.SyncDir(d.fs, d.path(tablesFolder)))
}

// wipe removes what an unfinished build left. Its mark goes last.
func (d *directory) wipe() error {
	for _, name := range []string{formatFile, logFolder, tablesFolder, scratchFolder} {
		if err := d.fs.RemoveAll(d.path(name)); err != nil {
			return err
		}
	}
	if err := d.create(d.fs.PathDir(d.root)); err != nil {
		return err
	}
	return d.remove(buildingFile)
}

func (d *directory) remove(name string) error {
	return cmp.Or(d.fs.RemoveAll(d.path(name)), wal.SyncDir(d.fs, d.root))
}

func (d *directory) has(name string) bool {
	_, err := d.fs.Stat(d.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

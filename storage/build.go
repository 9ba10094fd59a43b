package storage

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"cairn/storage/wal"
)

// ErrHasData is returned for building a store where there is one.
var ErrHasData = errors.New("it already holds cairn data")

// HasData reports whether options.Dir holds a store, which a failed Build is not.
func HasData(options Options) bool {
	d := directoryIn(options.withDefaults().FS, options.Dir)
	return d.has(formatFile) && !d.has(buildingFile)
}

// Build makes a new store from what fill writes. It writes no log, so that an
// import is fast. If fill fails or the process dies, there is no store at all.
func Build(options Options, fill func(*Store) error) error {
	return build(options, nil, thenBeginHistory(fill))
}

// Copy is Build from the files of a Base alone. The store is at the base's place, in its history.
func Copy(options Options, base func(add func(name string, content io.Reader) error) error) error {
	return build(options, base, func(s *Store) error {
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

// Restoration is where Restore gets its data.
type Restoration struct {
	// Base gives each file of a Base to add.
	Base func(add func(name string, content io.Reader) error) error
	// Log is what a LogReader gave from Start on, which is the base's position.
	Log   io.Reader
	Start Position
	// Until is the last Unix millisecond whose records are applied.
	Until int64
}

// Restore is Build from a base and a log. The store begins a history of its own.
func Restore(options Options, from Restoration) error {
	return build(options, from.Base, thenBeginHistory(from.replay))
}

func (from Restoration) replay(s *Store) error {
	if from.Start != s.catalog.position {
		return corruptf("the log goes on at position %d, not %d", from.Start, s.catalog.position)
	}
	r, log := replayer{tx: s.NewTx()}, bufio.NewReader(from.Log)
	var record bytes.Buffer
	var header [binary.MaxVarintLen64]byte
	for position := from.Start; ; {
		length, err := binary.ReadUvarint(log)
		if err == io.EOF { //nolint:errorlint // A wrapped one is a broken connection, not the log's end.
			return nil
		}
		if record.Reset(); err == nil {
			_, err = io.CopyN(&record, log, int64(min(length, math.MaxInt64)))
		}
		if err != nil {
			return fmt.Errorf("read the log record at position %d: %w", position, err)
		}
		if time, _ := binary.Uvarint(record.Bytes()); int64(time) > from.Until {
			return nil
		}
		position += Position(binary.PutUvarint(header[:], length) + record.Len())
		if err := cmp.Or(s.admitWrite(), r.apply(record.Bytes(), position)); err != nil {
			return err
		}
	}
}

func build(options Options, base func(add func(string, io.Reader) error) error, fill func(*Store) error) (err error) {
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
	if _, err = dir.begin(); err == nil && base != nil {
		err = dir.addTableFiles(base)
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
func (d *directory) addTableFiles(base func(add func(string, io.Reader) error) error) error {
	const unsyncedFiles = 4
	var syncs errgroup.Group
	syncs.SetLimit(unsyncedFiles)
	err := base(func(name string, content io.Reader) error {
		if name != d.fs.PathBase(name) || name == ".." {
			return corruptf("%q is not the name of a table file", name)
		}
		file, err := d.fs.Create(d.fs.PathJoin(d.path(tablesFolder), name), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		if _, err = io.CopyBuffer(file, content, make([]byte, tableBufferBytes)); err != nil {
			return cmp.Or(err, file.Close())
		}
		syncs.Go(func() error {
			err := file.Sync()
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

package tables

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/catalog"
	"cairn/storage/fault"
	"cairn/storage/format"
)

// StoredBase is the files of a Base by name, wherever they are kept. Its checks need no disk, and little memory.
//
// They fail with ErrCorrupt also if a file cannot be read, so its reader must keep track of that.
type StoredBase map[string]*io.SectionReader

// CheckTable verifies the checksum of every block of one table.
func (b StoredBase) CheckTable(ctx context.Context, name string) error {
	files, err := StoredBase{name: b[name]}.mount()
	if err != nil {
		return err
	}
	if err = CheckFile(ctx, files, name); err != nil && ctx.Err() == nil && !errors.Is(err, fault.ErrCorrupt) {
		return &fault.DamageError{Path: name, Err: err}
	}
	return err
}

// CheckPlace verifies that the base opens, has all its tables, and holds the state of a place.
func (b StoredBase) CheckPlace(place catalog.Place) error {
	files, err := b.mount()
	if err == nil {
		err = CheckPlace(files, "/", place)
	}
	if err != nil && !errors.Is(err, fault.ErrCorrupt) {
		return fault.Corruptf("the base does not open: %v", err)
	}
	return err
}

// checkCacheBytes is the block cache of tables that are opened only to be checked.
const checkCacheBytes = 4 << 20

// CheckPlace verifies that a folder of tables opens, has them all, and holds the state of a place. It changes nothing.
func CheckPlace(files vfs.FS, dir string, place catalog.Place) (err error) {
	options := pebbleOptions(unlockedFS{files}, checkCacheBytes, slog.New(slog.DiscardHandler))
	options.ReadOnly = true
	// The read that met it fails. Pebble's default would end the process.
	options.EventListener = &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}}
	db, err := pebble.Open(dir, options)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, db.Close()) }()
	levels, err := db.SSTables()
	if err != nil {
		return err
	}
	for _, table := range slices.Concat(levels...) {
		if _, err := files.Stat(files.PathJoin(dir, table.BackingSSTNum.String()+".sst")); err != nil {
			return err
		}
	}
	stored, release, err := db.Get(format.CatalogKey)
	if err != nil {
		return err
	}
	defer release.Close() //nolint:errcheck // It only lets go of the value.
	return fault.Catch(func() error {
		c := catalog.Decode(stored)
		if found := c.PlaceOf(c.Position); found != place {
			return fault.Corruptf("the base holds the state of %s, not of %s", found, place)
		}
		return nil
	})
}

// unlockedFS spares a folder that nobody else has open its lock file.
type unlockedFS struct{ vfs.FS }

func (unlockedFS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

// mountedBase is a folder of empty files, which give the base's content when they are read.
type mountedBase struct {
	vfs.FS
	base StoredBase
}

func (b StoredBase) mount() (vfs.FS, error) {
	folder := vfs.NewMem()
	for name := range b {
		file, err := folder.Create(name, vfs.WriteCategoryUnspecified)
		if err != nil {
			return nil, err
		}
		if err := file.Close(); err != nil {
			return nil, err
		}
	}
	return mountedBase{folder, b}, nil
}

func (m mountedBase) Open(path string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := m.FS.Open(path, options...)
	if content := m.base[m.PathBase(path)]; err == nil && content != nil {
		return mountedFile{file, io.NewSectionReader(content, 0, content.Size())}, nil
	}
	return file, err
}

func (m mountedBase) Stat(path string) (vfs.FileInfo, error) {
	file, err := m.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	return info, cmp.Or(err, file.Close())
}

type mountedFile struct {
	vfs.File
	content *io.SectionReader
}

func (f mountedFile) Read(p []byte) (int, error) { return f.content.Read(p) }

func (f mountedFile) ReadAt(p []byte, at int64) (int, error) { return f.content.ReadAt(p, at) }

func (f mountedFile) Stat() (vfs.FileInfo, error) {
	info, err := f.File.Stat()
	return resizedInfo{info, f.content.Size()}, err
}

type resizedInfo struct {
	vfs.FileInfo
	size int64
}

func (i resizedInfo) Size() int64 { return i.size }

package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/fault"
	"cairn/storage/format"
)

// parts says where the tables and the log of a store in any state lie. They are in
// different folders if a crash has cut a move short.
type parts struct {
	Tables, Log Dir
	// Mode is that of the format file, or AnyMode if that is damaged.
	Mode format.Mode
	// Format is that of the format file, or the newest if that is damaged.
	Format format.Version
	// Lock keeps servers out until it is closed.
	Lock io.Closer
}

// FindParts locks the folder under parent for a repair. It changes nothing.
func FindParts(files vfs.FS, parent string) (parts, error) {
	root := In(files, parent)
	root.Format = format.Newest
	found := parts{Tables: root.holderOf(TablesFolder), Log: root.holderOf(logFolder)}
	if root.IsUnfinished() {
		return parts{}, fmt.Errorf("%s: %w", root.Root, ErrUnfinished)
	}
	if !found.Tables.has(TablesFolder) && !found.Log.has(logFolder) {
		return parts{}, fmt.Errorf("no cairn data in %s", parent)
	}
	lock, err := files.Lock(root.Path(lockFile))
	if err != nil {
		return parts{}, fmt.Errorf("lock %s (is a server using it?): %w", root.Root, err)
	}
	if err := root.checkFormat(); err != nil && !errors.Is(err, fault.ErrCorrupt) {
		return parts{}, cmp.Or(err, lock.Close())
	}
	found.Mode, found.Format, found.Lock = root.Mode, root.Format, lock
	return found, nil
}

// holderOf returns the folder that has the real log or tables, which may have been set aside, or be moving.
func (d *Dir) holderOf(name string) Dir {
	holder := Dir{FS: d.FS, Root: d.damagedPath(movingFolder)}
	if d.has(replacingFile) {
		holder = In(d.FS, d.SidePath())
	} else if aside := d.damagedPath(d.setAsideName()); d.has(standInFile) && Exists(d.FS, aside) {
		return Dir{FS: d.FS, Root: aside}
	}
	if holder.has(name) {
		return holder
	}
	return *d
}

// setAsideName falls back on the first folder if the stand-in's file is damaged.
func (d *Dir) setAsideName() string {
	number := 1
	if file, err := d.FS.Open(d.Path(standInFile)); err == nil {
		_, _ = fmt.Fscan(file, &number)
		_ = file.Close() // It was only read.
	}
	return strconv.Itoa(number)
}

package storage

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"cairn/storage/wal"
)

// A stand-in is an empty store in the place of data that is too damaged to open.
// It lets a node run, and so take a full sync. The data waits in damaged/N until then.
const (
	// standInFile holds that N, and exists until a full sync has moved in.
	standInFile   = "STAND-IN"
	damagedFolder = "damaged"
	// movingFolder, within that, gathers the data. While it exists, a start finishes the move.
	movingFolder = "moving"
)

// ErrSetAside is what a stand-in answers to every use of its data.
var ErrSetAside = fmt.Errorf("%w: it has been set aside, and this node awaits a copy from another", ErrCorrupt)

func (d *directory) refuseStandIn() error {
	if d.standIn {
		return ErrSetAside
	}
	return nil
}

func (d *directory) damagedPath(name string) string {
	return d.fs.PathJoin(d.path(damagedFolder), name)
}

// setAside makes way for a stand-in. The notes stay.
func (d *directory) setAside() error {
	err := d.fs.MkdirAll(d.damagedPath(movingFolder), 0o700)
	if err = cmp.Or(err, wal.SyncDir(d.fs, d.path(damagedFolder)), wal.SyncDir(d.fs, d.root)); err != nil {
		return err
	}
	return d.finishSettingAside()
}

func (d *directory) isMovingAside() bool { return exists(d.fs, d.damagedPath(movingFolder)) }

// finishSettingAside can be repeated.
func (d *directory) finishSettingAside() error {
	moving, number := d.damagedPath(movingFolder), 1
	for exists(d.fs, d.damagedPath(strconv.Itoa(number))) {
		number++
	}
	if !d.has(standInFile) { // Otherwise what moves is only a stand-in that was damaged in its turn.
		if err := d.writeFile(standInFile, strconv.Itoa(number)); err != nil {
			return err
		}
	}
	for _, name := range []string{cleanFile, logFolder, tablesFolder} {
		to := d.fs.PathJoin(moving, name)
		if !d.has(name) || exists(d.fs, to) {
			continue
		}
		if err := cmp.Or(d.fs.Rename(d.path(name), to), wal.SyncDir(d.fs, moving), wal.SyncDir(d.fs, d.root)); err != nil {
			return err
		}
	}
	// A crash can leave a folder under both its names.
	if err := cmp.Or(d.remove(cleanFile), d.remove(logFolder), d.remove(tablesFolder)); err != nil {
		return err
	}
	return cmp.Or(d.fs.Rename(moving, d.damagedPath(strconv.Itoa(number))), wal.SyncDir(d.fs, d.path(damagedFolder)))
}

// admitStandIn readies the folder of a stand-in for a start, or says why it must not serve.
func (d *directory) admitStandIn(hasCopyElsewhere bool) error {
	if !hasCopyElsewhere {
		return &DamageError{d.path(damagedFolder), errors.New(
			"the data was damaged and lies here, awaiting a copy from another node: start as a replica if there is one")}
	}
	if d.isMovingAside() {
		if err := d.finishSettingAside(); err != nil {
			return err
		}
	}
	d.standIn, d.isNew = true, true
	return d.create(d.fs.PathDir(d.root))
}

// endStandIn removes the data that was set aside. A full sync must have moved in.
func (d *directory) endStandIn() error {
	if d.standIn = false; !d.has(standInFile) {
		return nil
	}
	if err := d.remove(damagedFolder); err != nil {
		return err
	}
	return d.remove(standInFile)
}

// holderOf returns the folder that has the real log or tables, which may have been set aside, or be moving.
func (d *directory) holderOf(name string) directory {
	holder := directory{fs: d.fs, root: d.damagedPath(movingFolder)}
	if d.has(replacingFile) {
		holder = directoryIn(d.fs, d.sidePath())
	} else if aside := d.damagedPath(d.setAsideName()); d.has(standInFile) && exists(d.fs, aside) {
		return directory{fs: d.fs, root: aside}
	}
	if holder.has(name) {
		return holder
	}
	return *d
}

// setAsideName falls back on the first folder if the stand-in's file is damaged.
func (d *directory) setAsideName() string {
	number := 1
	if file, err := d.fs.Open(d.path(standInFile)); err == nil {
		_, _ = fmt.Fscan(file, &number)
		_ = file.Close() // It was only read.
	}
	return strconv.Itoa(number)
}

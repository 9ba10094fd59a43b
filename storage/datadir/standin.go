package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"cairn/storage/fault"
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
var ErrSetAside = fmt.Errorf("%w: it has been set aside, and this node awaits a copy from another", fault.ErrCorrupt)

// RefuseStandIn returns ErrSetAside if the folder holds only a stand-in, and otherwise nil.
func (d *Dir) RefuseStandIn() error {
	if d.StandIn {
		return ErrSetAside
	}
	return nil
}

func (d *Dir) damagedPath(name string) string {
	return d.FS.PathJoin(d.Path(damagedFolder), name)
}

// SetAside makes way for a stand-in. The notes stay.
func (d *Dir) SetAside() error {
	if err := d.AllowDamage(); err != nil {
		return err
	}
	err := d.FS.MkdirAll(d.damagedPath(movingFolder), 0o700)
	if err = cmp.Or(err, wal.SyncDir(d.FS, d.Path(damagedFolder)), wal.SyncDir(d.FS, d.Root)); err != nil {
		return err
	}
	return d.finishSettingAside()
}

func (d *Dir) isMovingAside() bool { return Exists(d.FS, d.damagedPath(movingFolder)) }

// finishSettingAside can be repeated.
func (d *Dir) finishSettingAside() error {
	moving, number := d.damagedPath(movingFolder), 1
	for Exists(d.FS, d.damagedPath(strconv.Itoa(number))) {
		number++
	}
	if !d.has(standInFile) { // Otherwise what moves is only a stand-in that was damaged in its turn.
		if err := d.WriteFile(standInFile, strconv.Itoa(number)); err != nil {
			return err
		}
	}
	for _, name := range []string{CleanFile, logFolder, TablesFolder} {
		to := d.FS.PathJoin(moving, name)
		if !d.has(name) || Exists(d.FS, to) {
			continue
		}
		if err := cmp.Or(d.FS.Rename(d.Path(name), to), wal.SyncDir(d.FS, moving), wal.SyncDir(d.FS, d.Root)); err != nil {
			return err
		}
	}
	// A crash can leave a folder under both its names.
	if err := cmp.Or(d.remove(CleanFile), d.remove(logFolder), d.remove(TablesFolder)); err != nil {
		return err
	}
	return cmp.Or(d.FS.Rename(moving, d.damagedPath(strconv.Itoa(number))), wal.SyncDir(d.FS, d.Path(damagedFolder)))
}

// admitStandIn readies the folder of a stand-in for a start, or says why it must not serve.
func (d *Dir) admitStandIn(hasCopyElsewhere bool) error {
	if !hasCopyElsewhere {
		return &fault.DamageError{Path: d.Path(damagedFolder), Err: errors.New(
			"the data was damaged and lies here, awaiting a copy from another node: start as a replica if there is one")}
	}
	if d.isMovingAside() {
		if err := d.finishSettingAside(); err != nil {
			return err
		}
	}
	d.StandIn, d.IsNew = true, true
	return d.MakeFolders()
}

// endStandIn removes the data that was set aside. A full sync must have moved in.
func (d *Dir) endStandIn() error {
	d.StandIn = false
	if !d.has(standInFile) {
		return nil
	}
	if err := d.remove(damagedFolder); err != nil {
		return err
	}
	return d.remove(standInFile)
}

// DamagedDir is the path of the folder in which data is set aside.
func (d *Dir) DamagedDir() string { return d.Path(damagedFolder) }

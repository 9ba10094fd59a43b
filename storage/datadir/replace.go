package datadir

import (
	"cmp"
	"fmt"
	"slices"

	"cairn/storage/wal"
)

const (
	// replacingFile exists from when the side folder's store is the valid one until it has moved in.
	replacingFile = "REPLACING"
	// sideFolder lies in the scratch folder.
	sideFolder = "incoming"
)

// SidePath is the directory in which a full sync builds the store that is to replace this one.
func (d *Dir) SidePath() string { return d.FS.PathJoin(d.ScratchDir(), sideFolder) }

// BeginReplacing durably decides that the store in SidePath is the valid one. FinishReplacing then moves it in.
func (d *Dir) BeginReplacing() error {
	if err := cmp.Or(d.allowSideFormat(), wal.SyncDir(d.FS, d.ScratchDir())); err != nil {
		return err
	}
	return d.WriteFile(replacingFile, "")
}

// FinishReplacing moves the side folder's data in, if that has been decided. It can be repeated.
func (d *Dir) FinishReplacing() error {
	if !d.has(replacingFile) {
		return nil
	}
	side := In(d.FS, d.SidePath())
	names, err := d.FS.List(side.Root)
	if err != nil {
		return fmt.Errorf("finish a full sync: %w", err)
	}
	for _, name := range names {
		if slices.Contains([]string{FormatFile, lockFile, CleanFile, ScratchFolder}, name) {
			continue
		}
		err := d.remove(name)
		if err == nil {
			err = d.FS.Rename(side.Path(name), d.Path(name))
		}
		if err = cmp.Or(err, wal.SyncDir(d.FS, d.Root), wal.SyncDir(d.FS, side.Root)); err != nil {
			return fmt.Errorf("finish a full sync: %w", err)
		}
	}
	if err := d.endStandIn(); err != nil {
		return err
	}
	if err := d.remove(replacingFile); err != nil {
		return err
	}
	return d.FS.RemoveAll(d.SidePath())
}

// CancelReplacing undoes a BeginReplacing that failed, and so may have taken effect.
func (d *Dir) CancelReplacing() error { return d.remove(replacingFile) }

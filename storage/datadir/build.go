package datadir

import "errors"

// ErrUnfinished is returned for what an import or a restore left when its process died.
var ErrUnfinished = errors.New("an import or a restore did not finish: run it again, or remove this folder to start empty")

// BeginBuild empties the folder, and marks it as holding no store until FinishBuild.
func (d *Dir) BeginBuild() error {
	if err := d.Wipe(); err != nil {
		return err
	}
	return d.WriteFile(buildingFile, "")
}

// FinishBuild makes what was built the folder's store.
func (d *Dir) FinishBuild() error {
	if err := d.MarkClean(); err != nil {
		return err
	}
	return d.EndBuild()
}

// EndBuild is FinishBuild for a store that is still open.
func (d *Dir) EndBuild() error { return d.remove(buildingFile) }

// AdmitUnfinished is Admit, but starts afresh after an unfinished build. It marks a folder without data as BeginBuild does.
func (d *Dir) AdmitUnfinished(hasCopyElsewhere bool) error {
	if d.IsUnfinished() {
		if err := d.Wipe(); err != nil {
			return err
		}
	}
	if err := d.Admit(hasCopyElsewhere); err != nil || !d.IsNew || d.StandIn {
		return err
	}
	return d.WriteFile(buildingFile, "")
}

// IsUnfinished reports whether a build has begun, and not ended.
func (d *Dir) IsUnfinished() bool { return d.has(buildingFile) }

// Wipe removes what an unfinished build left. Its mark goes last.
func (d *Dir) Wipe() error {
	for _, name := range []string{replacingFile, FormatFile, logFolder, TablesFolder, ScratchFolder} {
		if err := d.FS.RemoveAll(d.Path(name)); err != nil {
			return err
		}
	}
	if err := d.MakeFolders(); err != nil {
		return err
	}
	return d.remove(buildingFile)
}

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
	return d.remove(buildingFile)
}

func (d *Dir) isUnfinished() bool { return d.has(buildingFile) }

// Wipe removes what an unfinished build left. Its mark goes last.
func (d *Dir) Wipe() error {
	for _, name := range []string{FormatFile, logFolder, TablesFolder, ScratchFolder} {
		if err := d.FS.RemoveAll(d.Path(name)); err != nil {
			return err
		}
	}
	if err := d.MakeFolders(); err != nil {
		return err
	}
	return d.remove(buildingFile)
}

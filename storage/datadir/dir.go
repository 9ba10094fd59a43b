// Package datadir is a store's folder: its lock, its format file, and the marker files that let a
// start finish a build, a full sync or a setting aside that a crash has cut short.
package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/fault"
	"cairn/storage/format"
	"cairn/storage/wal"
)

// Folder holds all of cairn's files, under the configured directory.
const Folder = "cairn-data"

// The names within the store's folder.
const (
	FormatFile    = "FORMAT"
	lockFile      = "LOCK"
	CleanFile     = "CLEAN"    // Exists only between a clean stop and the next start.
	buildingFile  = "BUILDING" // Exists until an import or a restore is complete.
	logFolder     = "log"
	TablesFolder  = "tables"
	ScratchFolder = "scratch"
)

// Dir is cairn's folder, locked against other processes.
type Dir struct {
	FS   vfs.FS
	Root string
	lock io.Closer
	Mode format.Mode
	// Format is what the format file said when the folder was opened. If that said nothing, it is what Begin is to write.
	Format format.Version
	IsNew  bool // It has no data: no format file yet, or only an unfinished build.
	// StandIn says that the data has been set aside. Once the store is open it
	// changes only while all transactions and checkpoints are locked out.
	StandIn bool
}

// In names the store's folder under parent, without locking it or looking at it.
func In(files vfs.FS, parent string) Dir {
	return Dir{FS: files, Root: files.PathJoin(parent, Folder)}
}

// Lock locks the folder under parent without checking its format. If it holds no store, it is made if create is set, and
// otherwise refused.
func Lock(files vfs.FS, parent string, mode format.Mode, create bool) (d Dir, err error) {
	d = In(files, parent)
	d.Mode, d.Format = mode, format.Newest
	if !d.HoldsStore() {
		if !create {
			return d, fmt.Errorf("no cairn data in %s", parent)
		}
		if err := d.create(parent); err != nil {
			return d, fmt.Errorf("create %s: %w", d.Root, err)
		}
	}
	if d.lock, err = files.Lock(d.Path(lockFile)); err != nil {
		return d, fmt.Errorf("lock %s (is another cairn using it?): %w", d.Root, err)
	}
	return d, nil
}

// Open is Lock, and also checks the format and the mode of the store that the folder holds, if any.
func Open(files vfs.FS, parent string, mode format.Mode, create bool) (Dir, error) {
	d, err := Lock(files, parent, mode, create)
	if err != nil {
		return d, err
	}
	d.IsNew = d.IsUnfinished()
	if d.IsNew {
		return d, nil
	}
	if err := d.checkFormat(); err != nil {
		return d, cmp.Or(err, d.Unlock())
	}
	return d, nil
}

// Exists reports whether there may be a file: it is false only if the file system says that there is none.
func Exists(files vfs.FS, path string) bool {
	_, err := files.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Path is the path of a file in the folder.
func (d *Dir) Path(name string) string { return d.FS.PathJoin(d.Root, name) }

func (d *Dir) create(parent string) error {
	// Each folder that is made must be synced in the one above it.
	folders := []string{d.Root, parent}
	for folder := parent; d.FS.PathDir(folder) != folder; folder = d.FS.PathDir(folder) {
		if _, err := d.FS.Stat(folder); err == nil {
			break
		}
		folders = append(folders, d.FS.PathDir(folder))
	}
	for _, folder := range []string{logFolder, TablesFolder} {
		if err := d.FS.MkdirAll(d.Path(folder), 0o700); err != nil {
			return err
		}
	}
	if d.FS == vfs.Default { // A folder that was copied or made by hand may be open to others.
		if err := os.Chmod(d.Root, 0o700); err != nil {
			return err
		}
	}
	for _, folder := range folders {
		if err := wal.SyncDir(d.FS, folder); err != nil {
			return err
		}
	}
	return nil
}

// HoldsStore reports whether there is a store, however damaged. An unfinished build is none.
func (d *Dir) HoldsStore() bool {
	if d.IsUnfinished() {
		return false
	}
	used, _ := d.hasLogOrTables() // checkFormat reports a folder that cannot be listed.
	return used || d.has(FormatFile)
}

func (d *Dir) hasLogOrTables() (bool, error) {
	logs, logsErr := d.FS.List(d.LogDir())
	tables, tablesErr := d.FS.List(d.TablesDir())
	for _, err := range []error{logsErr, tablesErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	return len(logs) > 0 || slices.ContainsFunc(tables, IsTable), nil
}

// WriteFile makes a small file appear whole and durably.
func (d *Dir) WriteFile(name, content string) error {
	temporary := d.Path(name + ".tmp")
	file, err := d.FS.Create(temporary, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, content)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := d.FS.Rename(temporary, d.Path(name)); err != nil {
		return err
	}
	return wal.SyncDir(d.FS, d.Root)
}

// WasClean reports whether the store was last stopped with everything in its tables.
func (d *Dir) WasClean() bool { return !d.IsNew && d.has(CleanFile) }

// Begin readies the folder for writing.
func (d *Dir) Begin() error {
	if d.IsNew && !d.StandIn {
		if err := d.remove(StampNote); err != nil {
			return err
		}
	}
	if d.IsNew {
		if err := d.writeFormat(d.Format); err != nil {
			return err
		}
	}
	if err := cmp.Or(d.FS.RemoveAll(d.ScratchDir()), d.FS.MkdirAll(d.ScratchDir(), 0o700)); err != nil {
		return err
	}
	if err := d.FS.Remove(d.Path(CleanFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return wal.SyncDir(d.FS, d.Root)
}

// LogDir is the path of the log's folder.
func (d *Dir) LogDir() string { return d.Path(logFolder) }

// TablesDir is the path of the tables' folder.
func (d *Dir) TablesDir() string { return d.Path(TablesFolder) }

// ScratchDir is the path of the folder for temporary files, which Begin empties.
func (d *Dir) ScratchDir() string { return d.Path(ScratchFolder) }

// MakeFolders creates those of the log and the tables, if they are missing.
func (d *Dir) MakeFolders() error { return d.create(d.FS.PathDir(d.Root)) }

// MarkClean records that the store has stopped with everything in its tables.
func (d *Dir) MarkClean() error { return d.WriteFile(CleanFile, "") }

// CreatedAt is when the format file was written.
func (d *Dir) CreatedAt() (time.Time, error) {
	info, err := d.FS.Stat(d.Path(FormatFile))
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// Unlock lets other processes use the folder.
func (d *Dir) Unlock() error { return d.lock.Close() }

func (d *Dir) remove(name string) error {
	return cmp.Or(d.FS.RemoveAll(d.Path(name)), wal.SyncDir(d.FS, d.Root))
}

func (d *Dir) has(name string) bool {
	return Exists(d.FS, d.Path(name))
}

// TablePath is the path of a file in the tables' folder.
func (d *Dir) TablePath(name string) string { return d.FS.PathJoin(d.TablesDir(), name) }

// Note returns the text of a small file in the folder, or "" if there is none.
func (d *Dir) Note(name string) (string, error) {
	file, err := d.FS.Open(d.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	text, err := io.ReadAll(file)
	return string(text), cmp.Or(err, file.Close())
}

// IsTable tells the files of a base that hold its records from the few that describe them.
func IsTable(name string) bool { return strings.HasSuffix(name, ".sst") }

// Notes are small files in the store's folder about this copy of the data. They
// are neither replicated nor backed up, and outlast Replace.

// StampNote vouches for the data beside it, so it is removed whenever a folder is begun anew.
const StampNote = "STAMP"

// Admit finishes what a crash cut short, and refuses a folder that must not be served.
func (d *Dir) Admit(hasCopyElsewhere bool) error {
	if d.IsUnfinished() { // Starting empty would pass for the data that was meant to be here.
		return fmt.Errorf("%s: %w", d.Root, ErrUnfinished)
	}
	formatErr := d.checkFormat()
	if formatErr != nil && !errors.Is(formatErr, fault.ErrCorrupt) {
		return formatErr
	}
	if err := d.FinishReplacing(); err != nil {
		return err
	}
	if d.has(standInFile) || d.isMovingAside() { // It gets a new format file.
		return d.admitStandIn(hasCopyElsewhere)
	}
	return formatErr
}

package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/wal"
)

// FormatVersion is the newest storage format that this binary can open.
const FormatVersion = 1

// Folder holds all of cairn's files, under the configured directory.
const Folder = "cairn-data"

const (
	formatFile    = "FORMAT"
	lockFile      = "LOCK"
	cleanFile     = "CLEAN"    // Exists only between a clean stop and the next start.
	buildingFile  = "BUILDING" // Exists until an import or a restore is complete.
	logFolder     = "log"
	tablesFolder  = "tables"
	scratchFolder = "scratch"
)

// directory is cairn's folder, locked against other processes.
type directory struct {
	fs    vfs.FS
	root  string
	lock  io.Closer
	mode  Mode
	isNew bool // It has no data: no format file yet, or only an unfinished build.
	// standIn says that the data has been set aside. Once the store is open it
	// changes only with the gate and checkpointMu held.
	standIn bool
}

func directoryIn(files vfs.FS, parent string) directory {
	return directory{fs: files, root: files.PathJoin(parent, Folder)}
}

// lockDirectory does not look at what the folder holds.
func lockDirectory(files vfs.FS, parent string, mode Mode, create bool) (d directory, err error) {
	d = directoryIn(files, parent)
	d.mode = mode
	if !d.holdsStore() {
		if !create {
			return d, fmt.Errorf("no cairn data in %s", parent)
		}
		if err := d.create(parent); err != nil {
			return d, fmt.Errorf("create %s: %w", d.root, err)
		}
	}
	if d.lock, err = files.Lock(d.path(lockFile)); err != nil {
		return d, fmt.Errorf("lock %s (is another cairn using it?): %w", d.root, err)
	}
	return d, nil
}

func openDirectory(files vfs.FS, parent string, mode Mode, create bool) (directory, error) {
	d, err := lockDirectory(files, parent, mode, create)
	if err != nil {
		return d, err
	}
	if d.isNew = d.has(buildingFile); d.isNew {
		return d, nil
	}
	if err := d.checkFormat(); err != nil {
		return d, cmp.Or(err, d.lock.Close())
	}
	return d, nil
}

func exists(files vfs.FS, path string) bool {
	_, err := files.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (d *directory) path(name string) string { return d.fs.PathJoin(d.root, name) }

func (d *directory) create(parent string) error {
	// Each folder that is made must be synced in the one above it.
	folders := []string{d.root, parent}
	for folder := parent; d.fs.PathDir(folder) != folder; folder = d.fs.PathDir(folder) {
		if _, err := d.fs.Stat(folder); err == nil {
			break
		}
		folders = append(folders, d.fs.PathDir(folder))
	}
	for _, folder := range []string{logFolder, tablesFolder} {
		if err := d.fs.MkdirAll(d.path(folder), 0o700); err != nil {
			return err
		}
	}
	if d.fs == vfs.Default { // A folder that was copied or made by hand may be open to others.
		if err := os.Chmod(d.root, 0o700); err != nil {
			return err
		}
	}
	for _, folder := range folders {
		if err := wal.SyncDir(d.fs, folder); err != nil {
			return err
		}
	}
	return nil
}

func (d *directory) checkFormat() error {
	path := d.path(formatFile)
	file, err := d.fs.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		d.isNew = true
		if used, err := d.hasLogOrTables(); err != nil || used { // The format file is written before either.
			return cmp.Or(err, error(&DamageError{path, errors.New("it is missing")}))
		}
		return nil
	}
	if err != nil {
		return err
	}
	content, err := io.ReadAll(io.LimitReader(file, 256))
	if err = cmp.Or(err, file.Close()); err != nil {
		return err
	}
	text := strings.TrimSpace(string(content))
	mode := Standalone
	if strings.HasPrefix(text, Cluster.formatPrefix()) {
		mode = Cluster
	}
	number, known := strings.CutPrefix(text, mode.formatPrefix())
	version, err := strconv.Atoi(number)
	switch {
	case !known || err != nil || version < 1:
		return &DamageError{path, fmt.Errorf("it says %q, which is not a format that this cairn knows", text)}
	case version > FormatVersion:
		return fmt.Errorf("%s is in format %d, but this cairn reads only up to format %d: upgrade cairn", d.root, version, FormatVersion)
	}
	return d.adoptMode(mode)
}

// holdsStore is also true of one that has lost its format file.
func (d *directory) holdsStore() bool {
	if d.has(buildingFile) {
		return false
	}
	used, _ := d.hasLogOrTables() // checkFormat reports a folder that cannot be listed.
	return used || d.has(formatFile)
}

func (d *directory) hasLogOrTables() (bool, error) {
	logs, logsErr := d.fs.List(d.path(logFolder))
	tables, tablesErr := d.fs.List(d.path(tablesFolder))
	for _, err := range []error{logsErr, tablesErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	return len(logs) > 0 || slices.ContainsFunc(tables, IsTable), nil
}

// writeFile makes a small file appear whole and durably.
func (d *directory) writeFile(name, content string) error {
	temporary := d.path(name + ".tmp")
	file, err := d.fs.Create(temporary, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, content)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := d.fs.Rename(temporary, d.path(name)); err != nil {
		return err
	}
	return wal.SyncDir(d.fs, d.root)
}

func (d *directory) wasClean() bool { return !d.isNew && d.has(cleanFile) }

// begin readies the folder for writing.
func (d *directory) begin() error {
	if d.isNew && !d.standIn {
		if err := d.remove(StampNote); err != nil {
			return err
		}
	}
	if d.isNew {
		if err := d.writeFormat(); err != nil {
			return err
		}
	}
	if err := cmp.Or(d.fs.RemoveAll(d.path(scratchFolder)), d.fs.MkdirAll(d.path(scratchFolder), 0o700)); err != nil {
		return err
	}
	if err := d.fs.Remove(d.path(cleanFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return wal.SyncDir(d.fs, d.root)
}

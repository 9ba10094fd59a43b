package tables

import (
	"cmp"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/wal"
)

// markerOrderFS puts the steps by which Pebble moves to a new manifest in order.
// Pebble 2.1 creates the manifest, creates a marker file that names it, removes
// the old marker, and only then syncs the directory. A power cut that keeps just
// some of those leaves tables that cannot be opened (cockroachdb/pebble#5825).
type markerOrderFS struct{ vfs.FS }

func (fs markerOrderFS) Unwrap() vfs.FS { return fs.FS }

func (fs markerOrderFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !strings.HasPrefix(fs.PathBase(name), "marker.") {
		return fs.FS.Create(name, category)
	}
	dir := fs.PathDir(name)
	if err := wal.SyncDir(fs.FS, dir); err != nil {
		return nil, err
	}
	file, err := fs.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	if err := wal.SyncDir(fs.FS, dir); err != nil {
		return nil, cmp.Or(err, file.Close())
	}
	return file, nil
}

package disk

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"cairn/storage/datadir"
)

// Temporary is a scratch file that is removed when it is closed.
type Temporary struct {
	vfs.File
	files  vfs.FS
	path   string
	closed bool
}

// CreateTemporary makes an empty file at a path in the scratch folder.
func CreateTemporary(files vfs.FS, path string) (*Temporary, error) {
	file, err := files.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	return &Temporary{File: file, files: files, path: path}, nil
}

// Close may be repeated. It ignores errors, since the next start empties the scratch folder.
func (t *Temporary) Close() {
	if !t.closed {
		t.closed = true
		_ = t.File.Close()
		_ = t.files.Remove(t.path)
	}
}

// ScratchPath returns a new name in the scratch folder.
func (d *Disk) ScratchPath(purpose string) string {
	return d.PathJoin(d.root, datadir.ScratchFolder, fmt.Sprintf("%s-%d", purpose, d.scratchFiles.Add(1)))
}

package storage

import (
	"errors"
	"io"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// readingFS lets Check work on a read-only mount, such as a volume's snapshot.
type readingFS struct{ vfs.FS }

func (fs readingFS) Unwrap() vfs.FS { return fs.FS }

// Lock goes without a lock where no server could be writing.
func (fs readingFS) Lock(name string) (io.Closer, error) {
	lock, err := fs.FS.Lock(name)
	if errors.Is(err, syscall.EROFS) {
		return io.NopCloser(nil), nil
	}
	return lock, err
}

// OpenReadWrite serves the log's replay, which opens files that way only to sync them.
func (fs readingFS) OpenReadWrite(name string, _ vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := fs.Open(name, options...)
	return unsyncedFile{file}, err
}

type unsyncedFile struct{ vfs.File }

func (unsyncedFile) SyncData() error { return nil }

package disk

import (
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// readingFS lets a check work on a read-only mount, such as a volume's snapshot.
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

// untouchedFS is a readingFS that does not even open the lock's file for writing.
type untouchedFS struct{ readingFS }

// Lock is shared, which keeps a server out all the same.
func (fs untouchedFS) Lock(name string) (io.Closer, error) {
	file, err := fs.Open(name)
	if errors.Is(err, os.ErrNotExist) {
		return io.NopCloser(nil), nil
	} else if err != nil || file.Fd() == vfs.InvalidFd {
		return file, err
	}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_RDLCK}); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

type unsyncedFile struct{ vfs.File }

func (unsyncedFile) SyncData() error { return nil }

// ForReading returns a file system on which a store can be opened for reading, even if it is mounted read-only.
func ForReading(files vfs.FS) vfs.FS { return readingFS{files} }

// Untouched is like ForReading, but opens no file at all for writing.
func Untouched(files vfs.FS) vfs.FS { return untouchedFS{readingFS{files}} }

package disk

import (
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// BypassPageCache makes reads go to the disk. They must be of whole pages, into a
// buffer that begins on one, as Go's large allocations do.
func BypassPageCache(file vfs.File) {
	if fd := file.Fd(); fd != vfs.InvalidFd {
		_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_DIRECT) // A file system without a disk refuses.
	}
}

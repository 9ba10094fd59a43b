package lookup

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// readResident fills buffer if the page cache has all of it. It reports cold only
// if it lacks some, and not where the file system cannot tell.
func readResident(fd uintptr, buffer []byte, offset int64) (filled, cold bool) {
	vector := unix.Iovec{Base: unsafe.SliceData(buffer)}
	vector.SetLen(len(buffer))
	// The call never waits, so Go's scheduler need not know of it.
	n, _, errno := unix.RawSyscall6(unix.SYS_PREADV2, fd, uintptr(unsafe.Pointer(&vector)), 1, uintptr(offset), uintptr(offset>>32), unix.RWF_NOWAIT)
	filled = errno == 0 && int(n) == len(buffer)
	return filled, errno == unix.EAGAIN || errno == 0 && !filled
}

package transport

import (
	"net"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The calls here never wait, so they do not tell Go's scheduler of themselves. It would
// hand the processor to another thread whenever the kernel runs the woken peer first.

const pollHangUp = unix.POLLHUP | unix.POLLRDHUP

// sendAtOnce returns how much the socket took.
func sendAtOnce(fd uintptr, b []byte) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

// receiver reads a TCP socket that says with each read whether it holds more, or has
// ended. net.Conn learns that from a second read, which doubles the reads of a client
// that does not pipeline.
type receiver struct {
	enabled bool
	message unix.Msghdr
	vector  unix.Iovec
	control struct {
		header unix.Cmsghdr
		left   int32
	}
}

func (c *Conn) prepareReceiver() {
	if _, isTCP := c.socket.(*net.TCPConn); isTCP {
		c.withDescriptor(func(fd uintptr) {
			c.receiver.enabled = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_INQ, 1) == nil
		})
	}
}

func (r *receiver) read(fd uintptr, room []byte) (n int, more bool, errno unix.Errno) {
	r.vector.Base = unsafe.SliceData(room)
	r.vector.SetLen(len(room))
	r.control.left = 1
	r.message = unix.Msghdr{Iov: &r.vector, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&r.control))}
	r.message.SetControllen(int(unsafe.Sizeof(r.control)))
	got, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&r.message)), 0)
	r.vector.Base = nil
	return int(got), r.control.left > 0, errno
}

// converse is converseByReads with fewer reads. It stays within one call of Read, since each
// call forgets that the socket became readable.
func (c *Conn) converse() error {
	if !c.receiver.enabled {
		return c.converseByReads()
	}
	return c.raw.Read(func(fd uintptr) (done bool) {
		for !c.Interrupted() {
			n, more, errno := c.receiver.read(fd, c.handler.Room())
			if errno == unix.EAGAIN {
				return false
			}
			if errno != 0 || n == 0 || !c.feed(n) {
				break
			}
			if !more {
				c.handler.Room() // Gives up the buffer of a large request before the wait.
				return false
			}
		}
		return true
	})
}

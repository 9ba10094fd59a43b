package server

import (
	"crypto/tls"
	"syscall"

	"golang.org/x/sys/unix"
)

// hasHungUp asks the socket, which knows before the client's goroutine does.
// Unread bytes, such as TLS's farewell, do not hide the end from it.
func (c *client) hasHungUp() (closed bool) {
	raw := c.outbox.raw
	if secure, ok := c.conn.(*tls.Conn); ok {
		if conn, ok := secure.NetConn().(syscall.Conn); ok {
			raw, _ = conn.SyscallConn() // Without it, the client's goroutine finds out.
		}
	}
	if raw != nil {
		_ = raw.Control(func(fd uintptr) { // If this fails, the client was interrupted.
			socket := [1]unix.PollFd{{Fd: int32(fd), Events: pollHangUp}}
			n, _ := unix.Poll(socket[:], 0)
			closed = n > 0 && socket[0].Revents&(pollHangUp|unix.POLLERR) != 0
		})
	}
	return closed || c.interrupted.Load()
}

//go:build !linux

package transport

import "golang.org/x/sys/unix"

const pollHangUp = unix.POLLHUP

// sendAtOnce returns how much the socket took.
func sendAtOnce(fd uintptr, b []byte) int {
	n, _ := unix.Write(int(fd), b)
	return max(n, 0)
}

type receiver struct{}

func (c *Conn) prepareReceiver() {}

func (c *Conn) converse() error { return c.converseByReads() }

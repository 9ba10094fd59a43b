//go:build !linux

package transport

import (
	"net"

	"golang.org/x/sys/unix"
)

const pollHangUp = unix.POLLHUP

// loops exist only on Linux.
type loops struct{}

// Descriptors is how many files the transport opens besides its listeners and connections.
func Descriptors() int { return 0 }

func (*loops) adopt(net.Conn, *Conn) socket { return nil }

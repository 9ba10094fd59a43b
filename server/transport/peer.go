package transport

import (
	"net"

	"golang.org/x/sys/unix"
)

// IsLocal reports whether an address is on loopback or a Unix socket.
func IsLocal(peer net.Addr) bool {
	tcp, isTCP := peer.(*net.TCPAddr)
	return !isTCP || tcp.IP.IsLoopback()
}

// Peer is the client's address.
func (c *Conn) Peer() net.Addr { return c.remote }

// UnixPath is that of the Unix socket on which the client came, or "".
func (c *Conn) UnixPath() string {
	if c.local.Network() == "unix" {
		return c.local.String()
	}
	return ""
}

// Addresses are in Redis's form, which for a Unix socket is its path and port 0.
func (c *Conn) Addresses() (remote, local string) {
	if path := c.UnixPath(); path != "" {
		return path + ":0", path + ":0"
	}
	return c.Peer().String(), c.local.String()
}

// IsSecure reports whether the client speaks TLS.
func (c *Conn) IsSecure() bool { return c.secure != nil }

// CertifiedName is the common name in the client's verified certificate, or "".
func (c *Conn) CertifiedName() string {
	if c.IsSecure() {
		if chains := c.secure.ConnectionState().VerifiedChains; len(chains) > 0 {
			return chains[0][0].Subject.CommonName
		}
	}
	return ""
}

// Descriptor is -1 for a connection that has been closed.
func (c *Conn) Descriptor() int {
	number := -1
	c.current().withDescriptor(func(fd uintptr) { number = int(fd) })
	return number
}

// HasHungUp asks the socket, which knows before the handler does.
// Unread bytes, such as TLS's farewell, do not hide the end from it.
func (c *Conn) HasHungUp() (closed bool) {
	c.current().withDescriptor(func(fd uintptr) {
		socket := [1]unix.PollFd{{Fd: int32(fd), Events: pollHangUp}}
		n, _ := unix.Poll(socket[:], 0)
		closed = n > 0 && socket[0].Revents&(pollHangUp|unix.POLLERR) != 0
	})
	return closed || c.Interrupted()
}

package transport

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// stream is a socket that has a goroutine of its own. It serves what no loop can: TLS, and systems other than Linux.
type stream struct {
	net.Conn
	conn *Conn
	raw  syscall.RawConn // Of the socket itself, also under TLS. It may be nil.
}

func newStream(socket net.Conn, conn *Conn) *stream {
	s := &stream{Conn: socket, conn: conn}
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	if direct, ok := socket.(syscall.Conn); ok {
		s.raw, _ = direct.SyscallConn() // It fails only for a socket that is closed.
	}
	return s
}

func (s *stream) start() {
	go func() {
		for s.takeTurn() {
		}
		s.conn.end()
	}()
}

// takeTurn waits for input or a wake, and reports whether the connection goes on.
func (s *stream) takeTurn() bool {
	c := s.conn
	n, err := s.Read(c.handler.Room())
	woken := errors.Is(err, os.ErrDeadlineExceeded)
	if woken { // The deadline is cleared first, so that a later wake is not lost.
		err = s.SetReadDeadline(time.Time{})
	}
	if n == 0 && (err != nil || c.Interrupted()) {
		return false
	}
	return c.feed(n) && c.finishBatch() && err == nil && !c.Interrupted()
}

func (s *stream) wake() {
	_ = s.SetReadDeadline(time.Now()) // It fails only on a connection that has ended.
}

func (s *stream) sendNow(b []byte) (sent int) {
	if s.raw != nil && s.conn.secure == nil {
		_ = s.raw.Write(func(fd uintptr) bool { // An error comes again in Write.
			sent, _ = unix.Write(int(fd), b)
			return true
		})
	}
	return max(sent, 0)
}

func (s *stream) withDescriptor(use func(fd uintptr)) {
	if s.raw != nil {
		_ = s.raw.Control(use) // It fails once the socket is closed.
	}
}

func (s *stream) hijack() (net.Conn, error) { return s.Conn, s.SetReadDeadline(time.Time{}) }

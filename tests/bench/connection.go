package main

import (
	"cmp"
	"crypto/tls"
	"io"
	"net"
	"os"
	"syscall"

	"cairn/tests/harness"
)

// dialForLoad returns a connection that the server has accepted and answered on,
// so that neither that nor a handshake falls into a timed step.
func (n *node) dialForLoad() (*harness.Conn, error) {
	plain, err := harness.Dial(cmp.Or(n.tlsAddress, n.Address))
	if err != nil {
		return nil, err
	}
	socket, err := newRoundTripper(plain.Conn)
	if err == nil {
		if n.tlsAddress != "" {
			socket = tls.Client(socket, n.bench.certificate.client)
		}
		conn := harness.Wrap(socket)
		if _, err = conn.Do("PING"); err == nil {
			return conn, nil
		}
	}
	_ = plain.Close() // The first error tells more.
	return nil, err
}

// roundTripper is a connection on which a request costs one write and one read.
// Go's own Read first tries a read that finds nothing, and only then waits. That
// try cannot simply be left out, because Go forgets a readiness that came before
// the Read began. So Write holds the request back, and Read sends it and waits.
type roundTripper struct {
	net.Conn
	raw     syscall.RawConn
	advance func(fd uintptr) bool // The method step, bound once so that Read allocates nothing.
	request []byte

	// The argument and the results of the Read under way.
	into []byte
	read int
	err  error
}

func newRoundTripper(socket net.Conn) (net.Conn, error) {
	raw, err := socket.(syscall.Conn).SyscallConn()
	r := &roundTripper{Conn: socket, raw: raw}
	r.advance = r.step
	return r, err
}

func (r *roundTripper) Write(p []byte) (int, error) {
	const dearerToCopy = 32 << 10 // Than the read that it saves.
	if len(r.request) == 0 && len(p) > dearerToCopy {
		return r.Conn.Write(p)
	}
	r.request = append(r.request, p...)
	return len(p), nil
}

func (r *roundTripper) Read(p []byte) (int, error) {
	r.into, r.read, r.err = p, 0, nil
	if err := r.raw.Read(r.advance); err != nil {
		return 0, err
	}
	return r.read, r.err
}

// step reports whether the Read is over. If not, it is called again once the socket is readable.
func (r *roundTripper) step(fd uintptr) bool {
	if len(r.request) > 0 {
		_, r.err = r.Conn.Write(r.request)
		r.request = r.request[:0]
		return r.err != nil
	}
	n, err := syscall.Read(int(fd), r.into) // It never blocks, so no signal interrupts it.
	switch {
	case err == syscall.EAGAIN:
		return false
	case err != nil:
		r.err = os.NewSyscallError("read", err)
	case n == 0:
		r.err = io.EOF
	default:
		r.read = n
	}
	return true
}

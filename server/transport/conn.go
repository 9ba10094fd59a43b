package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"cairn/conf"
	"cairn/storage"
)

// Handler is the server's side of one connection. Only Confirm and OutputLimit may be called
// while another method runs.
type Handler interface {
	// Room returns where to put the next input.
	Room() []byte
	// Serve is told how much of that room was filled, which is nothing after Conn.Wake.
	// It reports false to end the connection.
	Serve(received int) bool
	// Release says that Serve will not be called again. The handler may still send.
	Release()
	// Finish says that all output has been sent, or cannot be. The handler must see to Conn.Close.
	Finish()

	// Confirm returns once the client may be told of everything up to p, or fails if it never may.
	Confirm(p storage.Position) error
	// OutputLimit is how much unsent output the client may have.
	OutputLimit() conf.BufferLimit
}

// Lease is a further condition of some output. It is checked last, just before the output leaves.
type Lease interface{ Holds(context.Context) bool }

// working is the value of Conn.idleSince during a batch.
const working = -1

// Conn is one client's connection. Unless a method says otherwise, any goroutine may call it, under any lock.
type Conn struct {
	*Network
	socket  net.Conn
	raw     syscall.RawConn // Nil if the socket cannot be used without waiting, as under TLS.
	handler Handler

	receiver receiver
	outbox   outbox
	mailbox  mailbox

	idleSince   atomic.Int64 // The server's uptime when the client last did something.
	sent        atomic.Int64
	interrupted atomic.Bool
}

// NewConn takes over a socket. Nothing is read before Serve.
func (n *Network) NewConn(socket net.Conn, handler Handler) *Conn {
	c := &Conn{Network: n, socket: socket, handler: handler}
	if direct, ok := socket.(syscall.Conn); ok {
		c.raw, _ = direct.SyscallConn() // Without it, everything goes through the queue.
	}
	c.prepareOutbox()
	c.MarkActive()
	return c
}

// Start feeds the handler, in the background, until the connection ends.
func (c *Conn) Start() { c.Life.Tasks.Go(c.serve) }

func (c *Conn) serve() {
	c.prepareReceiver()
	for {
		err := c.converse()
		// Wake and Interrupt both work through the deadline, so it is cleared before either is looked for.
		woken := errors.Is(err, os.ErrDeadlineExceeded)
		if c.socket.SetReadDeadline(time.Time{}) != nil || !woken || c.Interrupted() || !c.handler.Serve(0) {
			break
		}
	}
	c.handler.Release()
	c.Drain()
	c.handler.Finish()
}

// converseByReads feeds the handler until a read fails, or with a nil error until the handler has had enough.
func (c *Conn) converseByReads() error {
	for {
		n, err := c.socket.Read(c.handler.Room())
		if n > 0 && !c.feed(n) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (c *Conn) feed(received int) bool {
	c.BytesIn.Add(int64(received))
	return c.handler.Serve(received)
}

// Wake has the handler's Serve called, even if no input arrives.
func (c *Conn) Wake() {
	_ = c.socket.SetReadDeadline(time.Now()) // It fails only on a connection that has ended.
}

// Interrupt ends the connection, once the commands already read have run. Their replies have grace to be sent.
func (c *Conn) Interrupt(grace time.Duration) {
	c.interrupted.Store(true)
	c.Wake()
	_ = c.socket.SetWriteDeadline(time.Now().Add(grace)) // It fails only on a connection that has ended.
}

// Interrupted reports whether Interrupt has been called.
func (c *Conn) Interrupted() bool { return c.interrupted.Load() }

// Close closes the socket.
func (c *Conn) Close() { _ = c.socket.Close() } // There is no one left to tell of an error.

// Hijack gives the socket to a handler that speaks another protocol on it. It is for Handler.Finish.
func (c *Conn) Hijack() net.Conn { return c.socket }

// WriteWithin writes straight to the socket, for a handler that has called Drain. It fails if that takes longer than patience.
func (c *Conn) WriteWithin(b []byte, patience time.Duration) (int, error) {
	// An interruption works through the same deadline, so it is checked afterwards.
	if err := c.socket.SetWriteDeadline(time.Now().Add(patience)); err != nil || c.Interrupted() {
		return 0, cmp.Or(err, net.ErrClosed)
	}
	return socketWriter{c}.Write(b)
}

// MarkActive starts the client's idle time now. A batch calls it before it waits for other clients' batches.
func (c *Conn) MarkActive() { c.idleSince.Store(int64(c.Life.Uptime())) }

// MarkWorking undoes MarkActive within a batch.
func (c *Conn) MarkWorking() { c.idleSince.Store(working) }

// Working reports whether the handler is running a batch of commands.
func (c *Conn) Working() bool { return c.idleSince.Load() == working }

// Idle is how long the client has done nothing.
func (c *Conn) Idle() time.Duration {
	if since := c.idleSince.Load(); since != working {
		return c.Life.Uptime() - time.Duration(since)
	}
	return 0
}

// SentBytes counts what the socket has taken.
func (c *Conn) SentBytes() int64 { return c.sent.Load() }

func (c *Conn) countSent(bytes int) {
	c.BytesOut.Add(int64(bytes))
	c.sent.Add(int64(bytes))
}

// IsSecure reports whether the client speaks TLS.
func (c *Conn) IsSecure() bool {
	_, secure := c.socket.(*tls.Conn)
	return secure
}

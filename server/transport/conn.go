package transport

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync/atomic"
	"time"

	"cairn/conf"
	"cairn/storage"
)

// Handler is the server's side of one connection. The first four methods are called one at a time,
// though not always by the same goroutine. The others may be called at any time.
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
	// Confirmed reports whether Confirm would return at once.
	Confirmed(p storage.Position) bool
	// OutputLimit is how much unsent output the client may have.
	OutputLimit() conf.BufferLimit
}

// Lease is a further condition of some output. It is checked last, just before the output leaves.
type Lease interface {
	// Holds may wait for a lease that has lapsed to be renewed.
	Holds(context.Context) bool
	// IsCurrent reports whether Holds would not have to wait.
	IsCurrent() bool
}

// working is the value of Conn.idleSince during a batch.
const working = -1

// socket is what a Conn runs on: a polled one, or a stream.
type socket interface {
	// start begins to feed the handler. It calls Conn.end at last.
	start()
	// wake has the handler fed, even without input.
	wake()
	// sendNow returns how much the socket took without waiting.
	sendNow([]byte) int
	// withDescriptor does nothing once the socket is closed.
	withDescriptor(func(fd uintptr))
	hijack() (net.Conn, error)

	io.WriteCloser
	SetWriteDeadline(time.Time) error
}

// Conn is one client's connection. Unless a method says otherwise, any goroutine may call it, under any lock.
type Conn struct {
	*Network
	socket        socket
	handler       Handler
	remote, local net.Addr
	secure        *tls.Conn // Nil without TLS.

	batch   batch
	outbox  outbox
	mailbox mailbox

	idleSince   atomic.Int64 // The server's uptime when the client last did something.
	sent        atomic.Int64
	interrupted atomic.Bool
	hijacked    atomic.Pointer[stream]
}

// NewConn takes over a socket. Start or Refuse must follow.
func (n *Network) NewConn(socket net.Conn, handler Handler) *Conn {
	c := &Conn{Network: n, handler: handler, remote: socket.RemoteAddr(), local: socket.LocalAddr()}
	c.secure, _ = socket.(*tls.Conn)
	if c.socket = n.loops.adopt(socket, c); c.socket == nil {
		c.socket = newStream(socket, c)
	}
	c.outbox.changed.L = &c.outbox.mu
	c.MarkActive()
	return c
}

// Start feeds the handler, in the background, until the connection ends.
func (c *Conn) Start() {
	c.Life.Tasks.Add(1)
	c.socket.start()
}

// Refuse answers a new connection with an error, and closes it. Its empty
// buffer takes the text at once, and there is no one to tell of a failure.
func (c *Conn) Refuse(text string) {
	c.Rejected.Add(1)
	_ = c.socket.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = c.socket.Write([]byte("-" + text + "\r\n"))
	c.Close()
}

func (c *Conn) end() {
	defer c.Life.Tasks.Done()
	c.finishBatch()
	c.handler.Release()
	c.finishBatch()
	c.drain()
	c.handler.Finish()
}

func (c *Conn) feed(received int) bool {
	c.BytesIn.Add(int64(received))
	return c.handler.Serve(received)
}

// Wake has the handler's Serve called, even if no input arrives.
func (c *Conn) Wake() { c.socket.wake() }

// Interrupt ends the connection, once the commands already read have run. Their replies have grace to be sent.
func (c *Conn) Interrupt(grace time.Duration) {
	c.interrupted.Store(true)
	c.current().wake()
	_ = c.current().SetWriteDeadline(time.Now().Add(grace)) // It fails only on a connection that has ended.
}

// Interrupted reports whether Interrupt has been called.
func (c *Conn) Interrupted() bool { return c.interrupted.Load() }

// Close closes the socket.
func (c *Conn) Close() { _ = c.current().Close() } // There is no one left to tell of an error.

// Hijack lends the socket to a handler that speaks another protocol on it. It is for Handler.Finish.
// Interrupt then ends the socket's reads and writes through their deadlines.
func (c *Conn) Hijack(use func(net.Conn)) error {
	socket, err := c.socket.hijack()
	if err != nil {
		return err
	}
	keepAlive(socket, c.Config.Load().TCPKeepAlive) // Go gives its own default to a socket that comes back from a loop.
	c.hijacked.Store(newStream(socket, c))
	if !c.Interrupted() {
		use(addressed{socket, c.remote})
	}
	return nil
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

func (c *Conn) current() socket {
	if hijacked := c.hijacked.Load(); hijacked != nil {
		return hijacked
	}
	return c.socket
}

// addressed keeps a peer's address, which the system forgets once the peer has reset the connection.
type addressed struct {
	net.Conn
	remote net.Addr
}

func (a addressed) RemoteAddr() net.Addr { return a.remote }

package server

import (
	"errors"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"cairn/codec"
)

const (
	// flushBytes of replies are sent even though more commands are waiting.
	flushBytes = 48 << 10
	// working is the value of client.idleSince while commands run.
	working = -1
)

// client is one connection. Its own goroutine reads, runs the commands and,
// as long as the socket takes them at once, sends the replies.
type client struct {
	server   *Server
	id       int64
	conn     net.Conn
	parser   codec.RequestParser
	outbox   outbox
	receiver receiver

	idleSince   atomic.Int64 // The server's uptime when the client last did something.
	interrupted atomic.Bool
	waiter      atomic.Pointer[waiter] // Set while the client is blocked.

	access      clientAccess
	backup      clientBackup
	holdings    clientHoldings
	messaging   clientMessaging
	operations  clientOperations
	parts       payloadParts
	routing     clientRouting
	replication clientReplication
	sync        syncRequest
	transaction clientTransaction

	// Only the client's own goroutine uses these.
	db      int
	resp3   bool
	closing bool // Set to disconnect after the current reply.
	// awaitsStop keeps the socket open until the server has stopped. Its closing
	// tells the sender of SHUTDOWN that the data directory is free.
	awaitsStop bool

	name, libraryName, libraryVersion string
}

func newClient(s *Server, conn net.Conn) *client {
	c := &client{server: s, conn: conn}
	c.outbox.init(c)
	c.replication.ticket = s.replication.node.Ticket()
	c.resetAccess()
	c.markActive()
	c.operations.connected = s.uptime()
	return c
}

func (c *client) markActive() { c.idleSince.Store(int64(c.server.uptime())) }

func (c *client) idle() time.Duration {
	if since := c.idleSince.Load(); since != working {
		return c.server.uptime() - time.Duration(since)
	}
	return 0
}

// interrupt ends the connection from any goroutine, once the commands already
// read have run. Their replies have grace to be sent.
func (c *client) interrupt(grace time.Duration) {
	c.interrupted.Store(true)
	// These fail only on a connection that is closed already.
	_ = c.conn.SetReadDeadline(time.Now())
	_ = c.conn.SetWriteDeadline(time.Now().Add(grace))
}

func (c *client) serve() {
	c.prepareReceiver()
	for !c.closing {
		if w := c.waiter.Load(); w != nil {
			c.await(w)
			c.runBuffered()
			continue
		}
		if c.operations.postponed != nil {
			c.sitOutPause()
			c.runBuffered()
			continue
		}
		c.converse()
	}
	c.release()
	c.dropInput()
	c.operations.ended.Store(true)
	c.outbox.finish()
	c.feedIfReplica()
	c.server.clients.remove(c)
	if c.awaitsStop {
		go func() {
			<-c.server.stopped
			c.close()
		}()
	} else {
		c.close()
	}
}

// isReady reports whether the client's next command may run.
func (c *client) isReady() bool {
	return !c.closing && c.waiter.Load() == nil && c.operations.postponed == nil
}

func (c *client) runNextInput() {
	n, err := c.receive()
	if n > 0 {
		c.runBuffered()
	}
	c.closing = c.closing || err != nil
}

func (c *client) receive() (int, error) {
	n, err := c.conn.Read(c.inputRoom())
	c.countReceived(n)
	return n, err
}

func (c *client) countReceived(n int) {
	c.parser.Received(n)
	c.server.stats.bytesIn.Add(int64(n))
	c.operations.received += int64(n)
}

func (c *client) countSent(bytes int) {
	c.server.stats.bytesOut.Add(int64(bytes))
	c.operations.sent.Add(int64(bytes))
}

// release gives up everything that the client holds in the server, for RESET and at its end.
func (c *client) release() {
	if w := c.waiter.Swap(nil); w != nil {
		w.abandon()
	}
	c.endTransaction()
	c.releaseMessaging()
	c.releaseOperations()
	c.releaseBackup()
	c.releaseRouting()
}

func (c *client) close() { _ = c.conn.Close() } // There is no one left to tell of an error.

// runBuffered runs every command that has arrived, and then waits once for the log.
func (c *client) runBuffered() {
	c.idleSince.Store(working)
	call := c.server.calls.Get().(*call)
	call.attach(c)
	c.outbox.beginBatch()
	defer c.containPanic(call)
	if w := c.waiter.Swap(nil); w != nil {
		call.finishBlocked(w)
	}
	call.takePushes()
	o := &c.operations
	o.batches, o.inputBytes = o.batches+1, c.parser.Buffered()
	if postponed := o.postponed; postponed != nil && !c.closing {
		o.postponed = nil
		call.dispatch(postponed.args)
		call.takePushes()
	}
	for c.isReady() && !o.killed.Load() {
		config := c.server.config.Load()
		args, err := c.parser.Next(codec.Limits{
			BulkBytes: config.ProtoMaxBulkLen, RequestBytes: config.ClientQueryBufferLimit - c.transaction.bytes,
			Unauthenticated: c.mustAuthenticate(),
		})
		if err != nil {
			c.rejectInput(call, err)
		}
		if args == nil {
			break
		}
		call.dispatch(args)
		call.takePushes()
		if call.out.Mark() >= flushBytes {
			c.publish(o.inputBytes)
			call.flush()
		}
	}
	c.publish(c.parser.Buffered())
	call.flush()
	c.outbox.endBatch()
	call.detach()
	c.server.calls.Put(call)
	c.markActive()
}

// containPanic makes a bug outside a transaction cost one connection, not the server.
// The call is not used again, and its replies are dropped, since the last may be a part.
func (c *client) containPanic(call *call) {
	if cause := recover(); cause != nil {
		c.server.log.Error("closing a client whose command panicked", "cause", cause, "stack", string(debug.Stack()))
		c.closing = true
		call.out.Reset()
		call.flush()
		c.outbox.endBatch()
	}
}

func (c *client) rejectInput(call *call, err error) {
	c.closing = true
	if errors.Is(err, codec.ErrRequestTooLarge) {
		c.server.stats.oversizedRequests.Add(1)
		c.server.log.Warn("closing a client", "address", c.conn.RemoteAddr().String(), "cause", err)
	}
	call.fail(err)
}

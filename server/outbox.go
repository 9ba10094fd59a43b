package server

import (
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"cairn/server/reply"
	"cairn/storage"
)

const (
	// maxBacklogBytes of unsent replies stop a client's commands from being read.
	maxBacklogBytes = 4 << 30
	// maxParcels is the one being sent and one that gathers the rest. Each may
	// hold a file, so a client that does not read must not add more.
	maxParcels = 2
	// A client with pacedBytes of unsent replies is waited for, up to paceLimit.
	pacedBytes, paceLimit = 32 << 10, 20 * time.Millisecond
)

// outbox sends a client's output in order, and none of it before the log
// position that it depends on is durable.
//
// It never waits long for the socket on the client's own goroutine. Many clients
// write a whole pipeline before they read, and would deadlock with a server that
// stops reading while it writes.
type outbox struct {
	client *client
	raw    syscall.RawConn // Nil if the connection cannot be written without waiting.
	// The state of writeNow, kept here so that it allocates nothing.
	unsent  []byte
	attempt func(fd uintptr) bool

	// unanswered is the position of what the client has written or seen since its last
	// reply, as under CLIENT REPLY OFF. All later output waits for it, and so does the close.
	unanswered atomic.Uint64

	mu               sync.Mutex
	changed          sync.Cond
	queue            []parcel     // A goroutine is sending the first, or is about to.
	backlog          atomic.Int64 // The size of the queue.
	draining, broken bool
	lagging          bool // The client has outlasted keepPace.

	mailbox mailbox
}

type parcel struct {
	after  storage.Position
	output *reply.Writer
	sent   int // Of an output that is all in memory.
}

func (p parcel) unsentBytes() int64 { return int64(p.output.Mark()) - int64(p.sent) }

func (o *outbox) init(c *client) {
	o.client, o.changed.L = c, &o.mu
	if conn, ok := c.conn.(syscall.Conn); ok {
		o.raw, _ = conn.SyscallConn() // Without it, everything goes through the queue.
	}
	o.attempt = func(fd uintptr) bool {
		o.unsent = o.unsent[sendAtOnce(fd, o.unsent):] // An error comes again in the queue.
		return true
	}
}

// position is what the client's next output must wait for. Any goroutine may call it.
func (o *outbox) position() storage.Position { return storage.Position(o.unanswered.Load()) }

// dependOn makes all further output wait for p. Only the client's own goroutine may call it.
func (o *outbox) dependOn(p storage.Position) {
	if p > o.position() {
		o.unanswered.Store(uint64(p))
	}
}

// send takes over output, and returns an empty writer to use in its place. It
// reports false if the connection is of no more use.
func (o *outbox) send(output *reply.Writer) (empty *reply.Writer, ok bool) {
	s, after := o.client.server, o.position()
	if !o.admit(output.Mark()) || o.client.confirm(after) != nil || !o.client.leaveTenure() {
		output.Reset()
		return output, false
	}
	o.unanswered.Store(0)
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.backlog.Load() > maxBacklogBytes && !o.broken {
		o.changed.Wait()
	}
	p := parcel{after: after, output: output}
	bytes, inMemory := output.Bytes()
	switch {
	case o.broken:
	case inMemory && len(o.queue) == 0:
		if p.sent = o.writeNow(bytes); p.sent == len(bytes) {
			break
		}
		fallthrough
	case len(o.queue) < maxParcels:
		o.enqueue(p)
		o.keepPace()
		return s.spareWriter(), true
	default:
		o.extendLast(p)
	}
	output.Reset()
	return output, !o.broken
}

// keepPace gives a client that is reading a moment to take the queue, before its next commands
// pile up more. One that does not is not waited for again until it has caught up. It needs o.mu.
func (o *outbox) keepPace() {
	if o.lagging || o.backlog.Load() < pacedBytes {
		return
	}
	timer := time.AfterFunc(paceLimit, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.lagging = len(o.queue) > 0
		o.changed.Broadcast()
	})
	defer timer.Stop()
	for len(o.queue) > 0 && !o.lagging {
		o.changed.Wait()
	}
}

// writeNow returns how much the socket took.
func (o *outbox) writeNow(bytes []byte) (sent int) {
	if o.raw == nil {
		return 0
	}
	o.unsent = bytes
	_ = o.raw.Write(o.attempt) // An error comes again in the queue.
	sent, o.unsent = len(bytes)-len(o.unsent), nil
	o.client.countSent(sent)
	return sent
}

// extendLast copies p to the end of the queue. It needs o.mu.
func (o *outbox) extendLast(p parcel) {
	last := &o.queue[len(o.queue)-1]
	copied, err := p.output.WriteTo(last.output)
	last.after = max(last.after, p.after)
	o.backlog.Add(copied)
	if err != nil {
		o.client.server.log.Warn("closing a client whose replies cannot be kept", "error", err)
		o.broken = true
		o.client.interrupt(0)
	}
}

// enqueue needs o.mu.
func (o *outbox) enqueue(p parcel) {
	o.backlog.Add(p.unsentBytes())
	if o.queue = append(o.queue, p); len(o.queue) == 1 {
		go o.drain()
	}
}

// drain sends the queue and then the mail, unless another goroutine is at it.
func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.draining {
		return
	}
	o.draining = true
	for len(o.queue) > 0 || o.collectMail() {
		next, broken := o.queue[0], o.broken
		o.mu.Unlock()
		broken = broken || o.write(next) != nil
		o.mu.Lock()
		o.backlog.Add(-next.unsentBytes())
		o.client.server.recycleWriter(next.output)
		o.queue, o.broken = slices.Delete(o.queue, 0, 1), o.broken || broken || !o.admit(0)
		o.changed.Broadcast()
	}
	o.draining, o.lagging = false, false
}

func (o *outbox) write(p parcel) error {
	c := o.client
	err := c.confirm(p.after)
	if bytes, _ := p.output.Bytes(); err == nil && p.sent > 0 {
		_, err = o.Write(bytes[p.sent:])
	} else if err == nil {
		_, err = p.output.WriteTo(o)
	}
	if err != nil {
		c.interrupt(0)
	}
	return err
}

// Write sends straight to the socket. A client that is taking a long reply is not idle.
func (o *outbox) Write(b []byte) (int, error) {
	c := o.client
	n, err := c.conn.Write(b)
	c.countSent(n)
	if since := c.idleSince.Load(); since != working {
		c.idleSince.CompareAndSwap(since, int64(c.server.uptime()))
	}
	return n, err
}

// finish waits until everything has been sent, or cannot be. A client that gets no
// replies may take the close for one, so its writes are waited for too.
func (o *outbox) finish() {
	if !o.client.interrupted.Load() {
		_ = o.client.confirm(o.position()) // The connection ends either way.
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		o.changed.Wait()
	}
	o.mailbox.mu.Lock()
	defer o.mailbox.mu.Unlock()
	o.closeMailbox()
}

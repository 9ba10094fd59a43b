package transport

import (
	"slices"
	"sync"
	"sync/atomic"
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
// It never makes the handler wait long for the socket. Many clients write a whole pipeline
// before they read, and would deadlock with a server that stops reading while it writes.
type outbox struct {
	// unanswered is the position of what the client has written or seen since its last
	// reply, as under CLIENT REPLY OFF. All later output waits for it, and so does the close.
	unanswered atomic.Uint64
	discarded  bool // Some replies were not sent. It belongs to the handler.

	mu               sync.Mutex
	changed          sync.Cond
	queue            []parcel     // A goroutine is sending the first, or is about to.
	backlog          atomic.Int64 // The size of the queue.
	draining, broken bool
	lagging          bool // The client has outlasted keepPace.
}

type parcel struct {
	after  storage.Position
	output *reply.Writer
	sent   int // Of an output that is all in memory.
}

func (p parcel) unsentBytes() int64 { return int64(p.output.Mark()) - int64(p.sent) }

// Position is what the client's next output must wait for.
func (c *Conn) Position() storage.Position { return storage.Position(c.outbox.unanswered.Load()) }

// DependOn makes all further output wait for p. Only the handler may call it.
func (c *Conn) DependOn(p storage.Position) {
	if p > c.Position() {
		c.outbox.unanswered.Store(uint64(p))
	}
}

// Send takes over output, and returns an empty writer to use in its place. It reports false if
// the connection is of no more use. Lease may be nil. Only the handler may call it, holding no lock.
func (c *Conn) Send(output *reply.Writer, lease Lease) (empty *reply.Writer, ok bool) {
	o, after := &c.outbox, c.Position()
	if o.discarded || !c.admit(output.Mark()) || c.handler.Confirm(after) != nil || lease != nil && !lease.Holds(c.Life.Stopping) {
		c.Discard(output)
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
		p.sent = c.socket.sendNow(bytes)
		c.countSent(p.sent)
		if p.sent == len(bytes) {
			break
		}
		fallthrough
	case len(o.queue) < maxParcels:
		c.enqueue(p)
		o.keepPace()
		return c.Replies.Spare(), true
	default:
		c.extendLast(p)
	}
	output.Reset()
	return output, !o.broken
}

// Discard empties output, and has Send refuse all later replies, which the client would take for these.
// Only the handler may call it.
func (c *Conn) Discard(output *reply.Writer) {
	output.Reset()
	c.outbox.discarded = true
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

// extendLast copies p to the end of the queue. It needs the outbox's lock.
func (c *Conn) extendLast(p parcel) {
	o := &c.outbox
	last := &o.queue[len(o.queue)-1]
	copied, err := p.output.WriteTo(last.output)
	last.after = max(last.after, p.after)
	o.backlog.Add(copied)
	if err != nil {
		c.Log.Warn("closing a client whose replies cannot be kept", "error", err)
		o.broken = true
		c.Interrupt(0)
	}
}

// enqueue needs the outbox's lock.
func (c *Conn) enqueue(p parcel) {
	o := &c.outbox
	o.backlog.Add(p.unsentBytes())
	o.queue = append(o.queue, p)
	if len(o.queue) == 1 {
		go c.sendQueue()
	}
}

// sendQueue sends the queue and then the mail, unless another goroutine is at it.
func (c *Conn) sendQueue() {
	o := &c.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.draining {
		return
	}
	o.draining = true
	for len(o.queue) > 0 || c.collectMail() {
		next, broken := o.queue[0], o.broken
		o.mu.Unlock()
		broken = broken || c.write(next) != nil
		o.mu.Lock()
		o.backlog.Add(-next.unsentBytes())
		next.output.Recycle()
		o.queue, o.broken = slices.Delete(o.queue, 0, 1), o.broken || broken || !c.admit(0)
		o.changed.Broadcast()
	}
	o.draining, o.lagging = false, false
}

func (c *Conn) write(p parcel) error {
	err := c.handler.Confirm(p.after)
	if bytes, _ := p.output.Bytes(); err == nil && p.sent > 0 {
		_, err = socketWriter{c}.Write(bytes[p.sent:])
	} else if err == nil {
		_, err = p.output.WriteTo(socketWriter{c})
	}
	if err != nil {
		c.Interrupt(0)
	}
	return err
}

// socketWriter sends straight to the socket. A client that is taking a long reply is not idle.
type socketWriter struct{ conn *Conn }

func (w socketWriter) Write(b []byte) (int, error) {
	c := w.conn
	n, err := c.socket.Write(b)
	c.countSent(n)
	if since := c.idleSince.Load(); since != working {
		c.idleSince.CompareAndSwap(since, int64(c.Life.Uptime()))
	}
	return n, err
}

// drain waits until everything has been sent, or cannot be, and refuses further pushes. A client that
// gets no replies may take the close for one, so its writes are waited for too. Only the handler may call it.
func (c *Conn) drain() {
	if !c.Interrupted() {
		_ = c.handler.Confirm(c.Position()) // The connection ends either way.
	}
	o := &c.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		o.changed.Wait()
	}
	c.mailbox.mu.Lock()
	defer c.mailbox.mu.Unlock()
	c.mailbox.close()
}

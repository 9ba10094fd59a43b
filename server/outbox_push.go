package server

import (
	"sync"
	"sync/atomic"
	"time"

	"cairn/server/reply"
	"cairn/storage"
)

// unlimitedBytes of output never count against a limit, as in Redis.
const unlimitedBytes = 16 << 10

// mailbox gathers the output that a client did not ask for. While the client
// runs commands, its own goroutine empties the mailbox between two replies. At
// other times the outbox does, as soon as it has sent everything else.
//
// Its lock comes after the outbox's, and is held only to append or to swap.
type mailbox struct {
	filled atomic.Bool

	mu       sync.Mutex
	mail     parcel // Its output is nil if there is none.
	inBatch  bool   // The client's goroutine holds replies that the outbox has not seen.
	replyDue bool   // So does its waiter.
	called   bool   // The outbox is going to look.
	closed   bool
	overSoft *time.Timer // Runs while the output is over its soft limit.
}

// push sends whole RESP values to the client, once the log is durable up to
// after. Any goroutine may call it, under any lock: it copies and never waits.
// The bytes follow the reply to the command that the client is running, if any.
func (o *outbox) push(encoded []byte, after storage.Position) {
	m := &o.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	if o.makeMail(reply.Mark(len(encoded)), after) {
		m.mail.output.Raw(encoded)
	}
}

// pushWriter is push for what a spare writer holds. It recycles the writer.
func (o *outbox) pushWriter(encoded *reply.Writer, after storage.Position) {
	defer o.client.server.recycleWriter(encoded)
	m := &o.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	if !o.makeMail(encoded.Mark(), after) {
		return
	}
	if _, err := encoded.WriteTo(m.mail.output); err != nil {
		o.closeMailbox()
		o.client.interrupt(0)
	}
}

// makeMail reports whether more bytes may be added to the mail. It needs the mailbox's lock.
func (o *outbox) makeMail(more reply.Mark, after storage.Position) bool {
	m := &o.mailbox
	if !o.admitLocked(more) {
		return false
	}
	if m.mail.output == nil {
		m.mail.output = o.client.server.spareWriter()
		m.filled.Store(true)
	}
	m.mail.after = max(m.mail.after, after)
	o.callForMail()
	return true
}

// callForMail needs the mailbox's lock.
func (o *outbox) callForMail() {
	if m := &o.mailbox; m.mail.output != nil && !m.inBatch && !m.replyDue && !m.called {
		m.called = true
		go o.drain()
	}
}

// take needs m.mu.
func (m *mailbox) take() parcel {
	mail := m.mail
	m.mail = parcel{}
	m.filled.Store(false)
	return mail
}

// collectMail moves the mail, if it is free to go, to the queue. It needs o.mu.
func (o *outbox) collectMail() bool {
	m := &o.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.called = m.mail.output != nil && !m.inBatch && !m.replyDue; m.called {
		m.mail.after = max(m.mail.after, o.position())
		o.backlog.Add(int64(m.mail.output.Mark()))
		o.queue = append(o.queue, m.take())
	}
	return m.called
}

// beginBatch leaves the mail to the client's goroutine until endBatch.
func (o *outbox) beginBatch() {
	m := &o.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inBatch, m.replyDue = true, false
}

func (o *outbox) endBatch() {
	m := &o.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inBatch = false
	o.callForMail()
}

// holdForWaiter keeps the mail back until the next batch, which begins with the
// reply to the client's blocked command.
func (o *outbox) holdForWaiter() {
	m := &o.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	m.replyDue = true
}

// takePushes writes the client's mail. It must be called between two replies.
func (c *call) takePushes() {
	m := &c.client.outbox.mailbox
	if !m.filled.Load() || c.client.closing {
		return
	}
	var mail parcel
	m.mu.Lock()
	if !m.replyDue {
		mail = m.take()
	}
	m.mu.Unlock()
	if mail.output != nil {
		c.tx.Observe(mail.after)
		_, err := mail.output.WriteTo(c.out)
		c.client.closing = err != nil
		c.server.recycleWriter(mail.output)
	}
}

// closeMailbox needs the mailbox's lock.
func (o *outbox) closeMailbox() {
	m := &o.mailbox
	m.closed = true
	m.stopSoftTimer()
	if mail := m.take(); mail.output != nil {
		o.client.server.recycleWriter(mail.output)
	}
}

// unsentBytes is the client's output backlog. Any goroutine may call it.
func (o *outbox) unsentBytes() int64 {
	o.mailbox.mu.Lock()
	defer o.mailbox.mu.Unlock()
	return o.unsentLocked()
}

func (o *outbox) unsentLocked() int64 {
	if output := o.mailbox.mail.output; output != nil {
		return o.backlog.Load() + int64(output.Mark())
	}
	return o.backlog.Load()
}

// admit reports whether the client may have more output, and cuts it off if not.
func (o *outbox) admit(more reply.Mark) bool {
	o.mailbox.mu.Lock()
	defer o.mailbox.mu.Unlock()
	return o.admitLocked(more)
}

func (o *outbox) admitLocked(more reply.Mark) bool {
	m, size := &o.mailbox, o.unsentLocked()+int64(more)
	if m.closed || size <= unlimitedBytes {
		m.stopSoftTimer()
		return !m.closed
	}
	switch limit := o.client.outputLimit(); {
	case limit.Hard > 0 && size >= limit.Hard:
		o.cutOff()
	case limit.Soft == 0 || size < limit.Soft:
		m.stopSoftTimer()
	case m.overSoft == nil:
		var timer *time.Timer
		// Redis counts whole seconds, and waits until more than the limit have passed.
		timer = time.AfterFunc(limit.SoftFor+time.Second/2, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			// The backlog may have shrunk, or the limit have changed.
			if o.admitLocked(0) && m.overSoft == timer {
				o.cutOff()
			}
		})
		m.overSoft = timer
	}
	return !m.closed
}

func (m *mailbox) stopSoftTimer() {
	if m.overSoft != nil {
		m.overSoft.Stop()
		m.overSoft = nil
	}
}

// cutOff needs the mailbox's lock.
func (o *outbox) cutOff() {
	c := o.client
	o.closeMailbox()
	c.server.messaging.slowReaders.Add(1)
	c.server.log.Warn("closing a client that has passed client-output-buffer-limit", "address", c.conn.RemoteAddr().String())
	c.interrupt(0)
}

func (s *Server) spareWriter() *reply.Writer {
	if w, ok := s.messaging.writers.Get().(*reply.Writer); ok {
		return w
	}
	return reply.NewWriter(&s.replies)
}

func (s *Server) recycleWriter(w *reply.Writer) {
	w.Reset()
	s.messaging.writers.Put(w)
}

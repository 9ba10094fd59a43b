package transport

import (
	"sync"
	"sync/atomic"
	"time"

	"cairn/server/reply"
	"cairn/storage"
)

// mailbox gathers the output that a client did not ask for. During a batch of commands
// the handler empties it between two replies. At other times the outbox does, as soon as
// it has sent everything else.
//
// Its lock comes after the outbox's, and is held only to append or to swap.
type mailbox struct {
	filled atomic.Bool

	mu       sync.Mutex
	mail     parcel // Its output is nil if there is none.
	inBatch  bool   // The handler holds replies that the outbox has not seen.
	replyDue bool   // So does the client's waiter.
	called   bool   // The outbox is going to look.
	closed   bool
	overSoft *time.Timer // Runs while the output is over its soft limit.
}

// Push sends whole RESP values to the client, once the log is durable up to after. It copies
// them and never waits. They follow the reply to the command that the client is running, if any.
func (c *Conn) Push(encoded []byte, after storage.Position) {
	m := &c.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	if c.makeMail(reply.Mark(len(encoded)), after) {
		m.mail.output.Raw(encoded)
	}
}

// PushWriter is Push for what a spare writer holds. It recycles the writer.
func (c *Conn) PushWriter(encoded *reply.Writer, after storage.Position) {
	defer encoded.Recycle()
	m := &c.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	if !c.makeMail(encoded.Mark(), after) {
		return
	}
	if _, err := encoded.WriteTo(m.mail.output); err != nil {
		m.close()
		c.Interrupt(0)
	}
}

// makeMail reports whether more bytes may be added to the mail. It needs the mailbox's lock.
func (c *Conn) makeMail(more reply.Mark, after storage.Position) bool {
	m := &c.mailbox
	if !c.admitLocked(more) {
		return false
	}
	if m.mail.output == nil {
		m.mail.output = c.Replies.Spare()
		m.filled.Store(true)
	}
	m.mail.after = max(m.mail.after, after)
	c.callForMail()
	return true
}

// isFree reports whether there is mail that the outbox may send. It needs m.mu.
func (m *mailbox) isFree() bool { return m.mail.output != nil && !m.inBatch && !m.replyDue }

// callForMail needs the mailbox's lock.
func (c *Conn) callForMail() {
	if m := &c.mailbox; m.isFree() && !m.called {
		m.called = true
		go c.sendQueue()
	}
}

// take needs m.mu.
func (m *mailbox) take() parcel {
	mail := m.mail
	m.mail = parcel{}
	m.filled.Store(false)
	return mail
}

// collectMail moves the mail, if it is free to go, to the queue. It needs the outbox's lock.
func (c *Conn) collectMail() bool {
	o, m := &c.outbox, &c.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	m.called = m.isFree()
	if m.called {
		m.mail.after = max(m.mail.after, c.Position())
		o.backlog.Add(int64(m.mail.output.Mark()))
		o.queue = append(o.queue, m.take())
	}
	return m.called
}

// HoldMail keeps pushes back until the next batch, which begins with the reply to the client's blocked command.
func (c *Conn) HoldMail() {
	m := &c.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	m.replyDue = true
}

// TakeMail returns the pushes so far, or nil, and the position that they wait for. The caller recycles the writer.
func (c *Conn) TakeMail() (*reply.Writer, storage.Position) {
	m := &c.mailbox
	if !m.filled.Load() {
		return nil, 0
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.replyDue {
		return nil, 0
	}
	mail := m.take()
	return mail.output, mail.after
}

// close needs m.mu.
func (m *mailbox) close() {
	m.closed = true
	m.stopSoftTimer()
	if mail := m.take(); mail.output != nil {
		mail.output.Recycle()
	}
}

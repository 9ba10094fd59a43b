package transport

import "cairn/server/reply"

// batch is one call of Handler.Serve that runs commands. It lasts until its replies have been
// sent or queued, and the connection's next input waits for that.
type batch struct {
	open    bool
	replies *reply.Writer // The last of them, or nil.
	lease   Lease
}

// BeginBatch says that the handler is running commands. During the batch, pushes are left for it to take with TakeMail.
func (c *Conn) BeginBatch() {
	c.batch.open = true
	c.MarkWorking()
	m := &c.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inBatch, m.replyDue = true, false
}

// SendLast is Send for the last replies of a batch. It never waits: they are sent after Serve has returned,
// which lets a loop go on with other connections until the log has been synced.
func (c *Conn) SendLast(output *reply.Writer, lease Lease) (empty *reply.Writer) {
	c.batch.replies, c.batch.lease = output, lease
	return c.Replies.Spare()
}

// batchIsSmall reports whether finishBatch will not wait for the socket.
func (c *Conn) batchIsSmall() bool {
	return c.outbox.backlog.Load()+int64(c.batch.replies.Mark()) < pacedBytes
}

// batchIsLeased reports whether finishBatch will not wait for a lease.
func (c *Conn) batchIsLeased() bool { return c.batch.lease == nil || c.batch.lease.IsCurrent() }

// batchMustWait reports whether finishBatch may wait for the log, a lease or the socket.
func (c *Conn) batchMustWait() bool {
	return c.batch.replies != nil && (!c.batchIsSmall() || !c.batchIsLeased() || !c.handler.Confirmed(c.Position()))
}

// finishBatch follows each call of the handler. It reports false if the connection is of no more use.
func (c *Conn) finishBatch() (ok bool) {
	b := c.batch
	if !b.open {
		return true
	}
	c.batch, ok = batch{}, true
	if b.replies != nil {
		var empty *reply.Writer
		empty, ok = c.Send(b.replies, b.lease)
		empty.Recycle()
	}
	c.MarkActive()
	m := &c.mailbox
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inBatch = false
	c.callForMail()
	return ok
}

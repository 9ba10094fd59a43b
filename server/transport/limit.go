package transport

import (
	"time"

	"cairn/server/reply"
)

// UnlimitedBytes of output never count against a limit, as in Redis.
const UnlimitedBytes = 16 << 10

// UnsentBytes is the client's backlog of replies and pushes.
func (c *Conn) UnsentBytes() int64 {
	c.mailbox.mu.Lock()
	defer c.mailbox.mu.Unlock()
	return c.unsentLocked()
}

// admit reports whether the client may have more output, and cuts it off if not.
func (c *Conn) admit(more reply.Mark) bool {
	c.mailbox.mu.Lock()
	defer c.mailbox.mu.Unlock()
	return c.admitLocked(more)
}

// The methods below need the mailbox's lock.

func (c *Conn) unsentLocked() int64 {
	if output := c.mailbox.mail.output; output != nil {
		return c.outbox.backlog.Load() + int64(output.Mark())
	}
	return c.outbox.backlog.Load()
}

func (c *Conn) admitLocked(more reply.Mark) bool {
	m, size := &c.mailbox, c.unsentLocked()+int64(more)
	if m.closed || size <= UnlimitedBytes {
		m.stopSoftTimer()
		return !m.closed
	}
	switch limit := c.handler.OutputLimit(); {
	case limit.Hard > 0 && size >= limit.Hard:
		c.cutOff()
	case limit.Soft == 0 || size < limit.Soft:
		m.stopSoftTimer()
	case m.overSoft == nil:
		var timer *time.Timer
		// Redis counts whole seconds, and waits until more than the limit have passed.
		timer = time.AfterFunc(limit.SoftFor+time.Second/2, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			// The backlog may have shrunk, or the limit have changed.
			if c.admitLocked(0) && m.overSoft == timer {
				c.cutOff()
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

func (c *Conn) cutOff() {
	c.mailbox.close()
	c.SlowReaders.Add(1)
	c.Log.Warn("closing a client that has passed client-output-buffer-limit", "address", c.Peer().String())
	c.Interrupt(0)
}

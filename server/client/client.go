// Package client joins connections to the executor. It admits each new one, parses its input into
// commands, and closes the clients that are idle or hold too much.
package client

import (
	"errors"
	"runtime/debug"

	"cairn/codec"
	"cairn/conf"
	"cairn/server/executor"
	"cairn/server/session"
	"cairn/storage"
)

// flushBytes of replies are sent even though more commands are waiting.
const flushBytes = 48 << 10

// client is the transport.Handler of one connection.
type client struct {
	session.Session
	door     *Door
	executor *executor.Executor
	parser   codec.RequestParser
}

func (c *client) Serve(received int) bool {
	c.parser.Received(received)
	c.Received += int64(received)
	if !c.isWaiting() {
		c.runBatch()
	} else if int64(c.parser.Buffered()) > c.executor.Config.Load().ClientQueryBufferLimit {
		return false
	}
	return !c.Closing
}

// isWaiting reports whether a blocking command or a pause keeps the client's input from being run.
func (c *client) isWaiting() bool {
	if w := c.Waiter.Load(); w != nil {
		return !w.Ended()
	}
	return c.Postponed != nil && c.executor.Pause.IsHolding(&c.Session)
}

// runBatch runs every command that has arrived, and then sends all their replies.
func (c *client) runBatch() {
	c.Conn.BeginBatch()
	call := c.executor.Begin(&c.Session)
	defer c.containPanic(call)
	if c.Waiter.Load() != nil {
		call.FinishBlocked()
	}
	call.TakePushes()
	c.Batches, c.InputBytes, c.InputRoom = c.Batches+1, c.parser.Buffered(), c.parser.Capacity()
	for !c.Closing && !c.Killed.Load() {
		args := c.nextCommand(call)
		if args == nil {
			break
		}
		call.Dispatch(args)
		call.TakePushes()
		if c.Waiter.Load() != nil || c.Postponed != nil {
			break
		}
		if call.Out.Mark() >= flushBytes {
			c.Publish()
			call.Flush()
		}
	}
	c.InputBytes = c.parser.Buffered()
	c.Publish()
	call.EndBatch()
}

// nextCommand returns nil if none has arrived whole, or if the input is bad.
func (c *client) nextCommand(call *executor.Call) [][]byte {
	if args := c.Postponed; args != nil {
		c.Postponed = nil
		return args
	}
	e, config := c.executor, call.Config()
	args, err := c.parser.Next(codec.Limits{
		BulkBytes: config.ProtoMaxBulkLen, RequestBytes: config.ClientQueryBufferLimit - c.Queue.Bytes(),
		Unauthenticated: e.Access.MustAuthenticate(&c.Login),
	})
	if err == nil {
		return args
	}
	if errors.Is(err, codec.ErrRequestTooLarge) {
		e.Stats.OversizedRequests.Add(1)
		e.Log.Warn("closing a client", "address", c.Conn.Peer().String(), "cause", err)
	}
	c.Closing = true
	call.Fail(err)
	return nil
}

// containPanic makes a bug outside a transaction cost one connection, not the server.
// The call is not used again, and its replies are dropped, since the last may be a part.
func (c *client) containPanic(call *executor.Call) {
	if cause := recover(); cause != nil {
		c.executor.Log.Error("closing a client whose command panicked", "cause", cause, "stack", string(debug.Stack()))
		c.Closing = true
		c.Conn.Discard(call.Out)
		call.Flush()
	}
}

func (c *client) Release() {
	c.Closing = true
	if w := c.Waiter.Load(); w != nil { // If it was served just now, its reply is still sent.
		w.Cancel(nil)
		c.runBatch()
	}
	c.executor.Release(&c.Session)
	c.parser = codec.RequestParser{} // The last replies may wait for long.
	c.hold(0, 0)
	c.Ended.Store(true)
}

func (c *client) Finish() {
	if c.IsReplica.Load() && !c.Conn.Interrupted() {
		if err := c.Conn.Hijack(c.Feed); err != nil {
			c.executor.Log.Warn("closing a replica whose socket cannot be used", "address", c.Conn.Peer().String(), "error", err)
		}
	}
	c.executor.Sessions.Remove(&c.Session)
	if !c.AwaitsStop {
		c.Conn.Close()
		return
	}
	go func() {
		<-c.executor.Life.Stopped
		c.Conn.Close()
	}()
}

func (c *client) Confirm(p storage.Position) error { return c.executor.Node.Confirm(c.Ticket, p) }

func (c *client) Confirmed(p storage.Position) bool { return c.executor.Node.Confirmed(p) }

func (c *client) OutputLimit() conf.BufferLimit {
	limits := &c.executor.Config.Load().OutputLimits
	if c.IsSubscriber() {
		return limits.PubSub
	}
	return limits.Normal
}

package executor

import (
	"time"

	"cairn/server/command"
	"cairn/server/routing"
	"cairn/server/session"
	"cairn/server/stats"
	"cairn/server/transport"
	"cairn/storage"
)

// Call runs one session's commands, one after the other. It is also what Bind gives to the
// handlers that need more than data.
type Call struct {
	command.Call
	Executor *Executor
	Session  *session.Session

	request command.Request // The client's.
	step    command.Request // That of a command within it.
	route   routing.Route
	script  runningScript
	// wokenBy is the key whose change is the occasion, while a blocked command is tried again.
	wokenBy string
	woken   *command.Wait
	// epilogue runs before the current request is answered, when it holds no locks.
	epilogue []func()

	clock time.Duration // The uptime when the last command ended.
	tally stats.Tally
	steps stepLog

	runHandler func() error // c.handle, bound once.
}

// Bind makes a row's handler of a function that needs the client's session, or the executor.
func Bind(run func(*Call) error) command.Handler {
	return func(c *command.Call) error { return run(c.Host.(*Call)) }
}

func (e *Executor) newCall() *Call {
	c := &Call{Executor: e}
	c.Call = command.Call{Tx: e.Store.NewTx(), Out: e.Replies.Spare(), Store: e.Store, Table: e.Table, Cursors: &e.cursors, Settings: e.Config, Host: c}
	c.runHandler = c.handle
	return c
}

// Begin returns a call for a client's next commands. End must follow.
func (e *Executor) Begin(s *session.Session) *Call {
	c := e.calls.Get().(*Call)
	c.Session = s
	c.Tx.SetOrigin(s.ID)
	c.resume()
	return c
}

func (c *Call) resume() {
	c.Out.RESP3, c.clock = c.Session.RESP3, c.Executor.Life.Uptime()
	c.Tx.Observe(c.Session.Conn.Position()) // What the client publishes waits for its earlier writes.
}

// End gives the call back. Its replies must have been flushed.
func (c *Call) End() {
	c.settleTally()
	c.Tx.TakePosition() // The next client must not wait for this one's.
	c.Session, c.Frame, c.route, c.woken = nil, command.Frame{}, routing.Route{}, nil
	c.request.Forget()
	c.step.Forget()
	c.Executor.calls.Put(c)
}

// Fail writes an error reply, and counts it.
func (c *Call) Fail(err error) {
	text := command.ErrorText(err)
	c.Executor.Stats.CountError(text)
	c.Out.Error(text)
}

// Position covers everything that the call has written or seen since its last Flush.
func (c *Call) Position() storage.Position {
	position := c.Tx.TakePosition()
	c.Tx.Observe(position)
	return position
}

// Flush sends the replies so far, once everything that they depend on is durable. It must hold no lock.
func (c *Call) Flush() {
	if !c.prepareToSend() {
		return
	}
	var ok bool
	c.Out, ok = c.Session.Conn.Send(c.Out, c.takeLease())
	c.Session.Closing = c.Session.Closing || !ok
	c.resume()
}

// EndBatch is Flush and End, but leaves the waiting to the connection.
func (c *Call) EndBatch() {
	if c.prepareToSend() {
		c.Out = c.Session.Conn.SendLast(c.Out, c.takeLease())
	}
	c.End()
}

// prepareToSend tells the connection what its output depends on, and reports whether there is any.
func (c *Call) prepareToSend() bool {
	s := c.Session
	c.Executor.Hub.Flush()
	c.settleTally()
	after := c.Tx.TakePosition()
	s.Seen = max(s.Seen, after)
	s.Conn.DependOn(after)
	if c.Out.Mark() == 0 {
		c.Tx.Observe(after)
	}
	return c.Out.Mark() > 0
}

func (c *Call) takeLease() transport.Lease {
	if tenure := c.Session.Routing.TakeTenure(); tenure != nil {
		return tenure
	}
	return nil
}

// TakePushes writes what others have pushed to the client. It must be called between two replies.
func (c *Call) TakePushes() {
	if c.Session.Closing {
		return
	}
	if mail, after := c.Session.Conn.TakeMail(); mail != nil {
		c.Tx.Observe(after)
		_, err := mail.WriteTo(c.Out)
		c.Session.Closing = err != nil
		mail.Recycle()
	}
}

// AfterRequest puts a step off until the request holds no locks. Its reply waits for the step.
func (c *Call) AfterRequest(step func()) { c.epilogue = append(c.epilogue, step) }

func (c *Call) runEpilogue() {
	c.Session.Conn.MarkActive() // Two clients' epilogues must not wait for each other.
	for _, step := range c.epilogue {
		step()
	}
	c.epilogue, c.clock = nil, c.Executor.Life.Uptime()
	c.Session.Conn.MarkWorking()
}

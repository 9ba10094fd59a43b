package executor

import (
	"cmp"
	"errors"
	"strings"

	"cairn/server/command"
	"cairn/server/migrate"
	"cairn/server/notify"
	"cairn/server/reply"
	"cairn/server/routing"
	"cairn/storage"
)

// Dispatch takes one command from a client, and writes its reply. If the command blocks or is
// paused instead, the session's Waiter or Postponed is set, and the caller must stop dispatching.
func (c *Call) Dispatch(args [][]byte) {
	s, start := c.Session, c.Out.Mark()
	spec, err := c.Table.Find(args)
	s.LastCommand, c.route = spec, routing.Route{}
	if err == nil {
		c.describe(spec, args)
		err = c.admit(c.Executor.checks.client, &c.request)
	}
	switch {
	case err != nil && errors.Is(err, errPostponed):
		return
	case err != nil:
		c.reject(spec, args, err)
	case s.Queue.Open && !spec.ControlsTransaction:
		s.Queue.Add(spec, args)
		c.Out.Status("QUEUED")
	default:
		c.Frame = command.Frame{Spec: spec, Args: args, ReplyStart: start}
		if err = c.execute(); err != nil {
			c.FailKeepingWrites(err)
		}
		c.ran(spec, args, c.Failure)
		if c.Executor.Waiters.WokenBy(s.ID) {
			c.Executor.Waiters.Serve()
		}
	}
	c.endRequest(cmp.Or(spec, &unknownCommand), start)
}

// unknownCommand stands in for the row of a command that has none.
var unknownCommand command.Spec

// describe works out what the client's request does.
func (c *Call) describe(spec *command.Spec, args [][]byte) {
	c.request.Begin(spec, args, command.TopLevel)
	if spec.RunsQueue {
		for queued, args := range c.Session.Queue.All() {
			c.request.Include(queued, args)
		}
	}
}

// reject answers a command that was not run. Spec is nil for an unknown one.
func (c *Call) reject(spec *command.Spec, args [][]byte, err error) {
	e, s := c.Executor, c.Session
	// A web page can make a browser post to a local port, with commands in the body.
	if spec == nil && command.Mentions(args[:1], "POST", "HOST:") {
		e.Log.Warn("closing a client that speaks HTTP", "address", s.Conn.Peer().String())
		s.Closing = true
		return
	}
	s.Queue.Spoiled = s.Queue.Open
	if spec != nil {
		e.Stats.Of(spec).Rejected.Add(1)
	}
	if spec != nil && spec.RunsQueue {
		e.EndTransaction(s)
		if !routing.IsRedirection(err) {
			err = command.Errorf("EXECABORT Transaction discarded because of: %s", strings.TrimPrefix(command.ErrorText(err), "ERR "))
		}
	}
	c.Fail(err)
}

// endRequest follows every request, whose reply begins at start.
func (c *Call) endRequest(spec *command.Spec, start reply.Mark) {
	e, s := c.Executor, c.Session
	s.Requests++
	s.Tracker.EndRequest(s.Queue.Open || spec.KeepsCaching)
	if s.Routing.Asking && !s.Queue.Open && !spec.KeepsAsking {
		s.Routing.Asking = false
	}
	subscribed := s.IsSubscriber()
	if subscribed {
		e.Hub.Flush() // What it sent to itself follows this reply.
	}
	// The view may have changed after the request was routed, but before it could be found waiting.
	if (subscribed || s.Waiter.Load() != nil) && c.route.IsOutdated() {
		e.followView(s)
	}
	if s.IsSilenced() {
		// As in Redis, confirmations of subscriptions are pushes, not replies.
		if confirms := spec.Has(command.PubSub) && spec.Has(command.NoScript); !confirms || s.Queue.Open {
			c.Out.Truncate(start)
		}
		s.RepliesToSkip = max(0, s.RepliesToSkip-1)
	}
	if c.epilogue != nil {
		c.runEpilogue()
	}
}

// execute runs the frame's command in a transaction of its own, if it needs one.
func (c *Call) execute() error {
	db := c.Session.DB
	if !c.Spec.UsesStore() || c.Spec.OwnsTransactions {
		c.Tx.Select(db)
		err := c.Spec.Run(&c.Call)
		if err == nil && c.Wait != nil {
			c.beginWait()
		}
		return err
	}
	for {
		var err error
		if c.mayYield() {
			err = c.Tx.RunYielding(db, c.request.Keys, c.runHandler)
		} else {
			err = c.Tx.Run(c.access(), db, c.request.Keys, c.runHandler)
		}
		switch {
		case err == nil:
			return nil
		case errors.Is(err, errOthersWait):
			c.Executor.Waiters.Serve()
		case c.Woken || !migrate.Outwait(err):
			return err
		}
	}
}

// mayYield reports whether the command can do without its locks. Tracking and
// blocking must register before the next write, and a script may do anything.
func (c *Call) mayYield() bool {
	return c.Spec.Flags&(command.ReadOnly|command.Blocking|command.NoScript) == command.ReadOnly && !c.Spec.MayWrite &&
		c.Session.Tracker.Options() == nil
}

// access lets a request that only may write, such as PFCOUNT or EVAL, run as a
// reader where writes are refused. A message that a reader publishes stays on this node.
func (c *Call) access() storage.Access {
	e, r := c.Executor, &c.request
	if r.Does(command.Writes) || r.Does(command.WritesIfAllowed) && (e.writeRefusal() == nil || r.Does(command.Publishes) && e.IsPrimary()) {
		return storage.Write
	}
	return storage.Read
}

// handle is the body of a command's transaction, or of its step in a larger one.
func (c *Call) handle() error {
	e, spec := c.Executor, c.Spec
	c.Out.Truncate(c.ReplyStart)
	c.Failure, c.Wait = nil, nil
	c.Tx.Select(c.Session.DB)
	c.Tx.SetEvent(spec.Event)
	run := spec.Run
	switch {
	case c.Within == command.TopLevel:
		if err := c.checkLockedKeys(spec.Access()); err != nil {
			return err
		}
	case c.Within == command.WithinReplay && spec.RunReplayed != nil:
		run = spec.RunReplayed
	}
	notify.Misses(&e.Hub, &c.Call)
	changes := c.Tx.Changes()
	if err := run(&c.Call); err != nil {
		return err
	}
	if c.Tx.Echo() != nil && c.Tx.Changes() != changes {
		c.echo()
	}
	if c.Woken || c.Wait != nil {
		if err := c.settleWait(); err != nil {
			return err
		}
	}
	if spec.Has(command.ReadOnly) {
		e.Tracking.NoteRead(&c.Session.Tracker, &c.Call)
	}
	return nil
}

// echo follows a handler that has changed something. A script's commands have had their own echoes.
func (c *Call) echo() {
	switch spec := c.Spec; {
	case spec.Echo != nil:
		spec.Echo(&c.Call)
	case spec.Access() == storage.Write && !spec.RunsScript:
		command.EchoAsSent(&c.Call)
	}
}

// checkLockedKeys comes first in a request's transaction. It makes the checks that hold only under the keys' locks.
func (c *Call) checkLockedKeys(access storage.Access) error {
	if c.Spec.Has(command.Blocking) {
		if err := c.checkTurn(); err != nil {
			return err
		}
	}
	if c.Executor.Router != nil {
		if err := c.route.Confirm(&c.request); err != nil {
			return err
		}
	}
	if access == storage.Write && !c.Spec.Has(command.PubSub) && c.Tx.IsReserved() {
		return ErrReserved
	}
	if access == storage.Write {
		return c.Executor.Busy.Check(c.request.Keys)
	}
	return nil
}

package executor

import (
	"errors"

	"cairn/server/command"
	"cairn/server/migrate"
	"cairn/server/session"
	"cairn/server/stats"
	"cairn/server/waiting"
	"cairn/storage"
)

// errOthersWait turns a blocking command back until earlier ones have had their turn.
var errOthersWait = errors.New("others have waited longer for the key")

// checkTurn comes before a blocking command's handler, with its keys locked.
func (c *Call) checkTurn() error {
	if !c.Woken {
		if c.Executor.Waiters.Pending(c.Session.DB, c.request.Keys) {
			return errOthersWait
		}
		return nil
	}
	switch key := c.Tx.Key([]byte(c.wokenBy)); {
	case c.woken.OnAnyChange:
	case !key.Exists():
		return waiting.ErrKeyMissing
	case key.Type() != c.woken.Kind:
		return waiting.ErrStillBlocked
	}
	if c.Session.Conn.HasHungUp() {
		return waiting.ErrStillBlocked // Its connection is about to find out.
	}
	return nil
}

// settleWait follows a handler that has asked to wait or has been woken, within its transaction.
func (c *Call) settleWait() error {
	switch {
	case c.Wait == nil:
		c.Session.Conn.HoldMail()
	case c.Woken:
		return waiting.ErrStillBlocked
	default:
		c.Tx.AfterCommit(c.beginWait)
	}
	return nil
}

// beginWait needs the keys' locks, so that no write falls between the handler's look and the wait.
func (c *Call) beginWait() {
	e, s := c.Executor, c.Session
	w := &waiting.Waiter{Wait: *c.Wait, Spec: c.Spec, Elapsed: e.Life.Uptime() - c.clock, Owner: blockedClient{e, s}}
	if w.Args == nil {
		w.Args = c.Args
	}
	w.Keys, w.Args = cloneArgs(w.Keys), cloneArgs(w.Args)
	e.Waiters.Begin(w, s.DB, &s.Waiter, e.Life)
}

// blockedClient is a session as its waiter sees it.
type blockedClient struct {
	executor *Executor
	session  *session.Session
}

func (b blockedClient) Wake() { b.session.Conn.Wake() }

func (b blockedClient) Retry(w *waiting.Waiter, key string) (waiting.Outcome, error) {
	if b.session.Login.Account().Deleted() { // Its connection is about to end, and as in Redis it hears nothing more.
		return waiting.Outcome{}, waiting.ErrStillBlocked
	}
	e, c := b.executor, b.executor.Begin(b.session)
	defer c.End()
	c.Frame, c.woken, c.wokenBy = command.Frame{Spec: w.Spec, Args: w.Args, Woken: true}, &w.Wait, key
	c.describe(w.Spec, w.Args)
	if e.Router != nil {
		c.route = e.Router.Begin(c.Tx, &b.session.Routing, true)
	}
	err := checkPermitted(c, &c.request)
	admitted := err == nil
	if admitted {
		err = b.deferIfBusy(c.execute())
	}
	if errors.Is(err, waiting.ErrStillBlocked) || errors.Is(err, waiting.ErrKeyMissing) {
		c.Out.Reset()
		return waiting.Outcome{}, err
	}
	if err != nil {
		c.FailKeepingWrites(err)
	}
	if admitted {
		b.count(w, err)
	} else {
		e.Stats.Of(w.Spec).Rejected.Add(1)
	}
	outcome := waiting.Outcome{Reply: c.Out, After: c.Position()}
	c.Out = e.Replies.Spare()
	return outcome, nil
}

// deferIfBusy puts off a blocked client's retry while MIGRATE is sending its key, so that other waiters are not held up.
func (b blockedClient) deferIfBusy(err error) error {
	released := migrate.Released(err)
	if released == nil {
		return err
	}
	e, db := b.executor, b.session.DB
	e.Life.Tasks.Go(func() {
		<-released
		e.Waiters.Signal(storage.Commit{Rebound: []int{db}})
		e.Waiters.Serve()
	})
	return waiting.ErrStillBlocked
}

func (b blockedClient) GiveUp(w *waiting.Waiter, err error) (outcome waiting.Outcome) {
	b.count(w, err)
	if err != nil {
		text := command.ErrorText(err)
		b.executor.Stats.CountError(text)
		outcome.Reply = b.executor.Replies.Spare()
		outcome.Reply.Error(text)
	}
	return outcome
}

// count enters the command in the statistics. As in Redis, that is when its wait ends.
func (b blockedClient) count(w *waiting.Waiter, err error) {
	var tally stats.Tally
	b.executor.Stats.Count(&tally, stats.Run{Spec: w.Spec, Elapsed: w.Elapsed, Failed: err != nil}, b.executor.Config.Load())
	b.executor.Stats.Settle(&tally)
}

// FinishBlocked answers the command of a client whose wait has ended.
func (c *Call) FinishBlocked() {
	s, start := c.Session, c.Out.Mark()
	w := s.Waiter.Swap(nil)
	s.Commands++
	switch outcome := w.Outcome(); {
	case outcome.Reply != nil:
		c.Tx.Observe(outcome.After)
		if _, err := outcome.Reply.WriteTo(c.Out); err != nil {
			s.Closing = true
		}
		outcome.Reply.Recycle()
	case s.Closing:
	case w.OnTimeout != nil:
		w.OnTimeout(c.Out)
	default:
		c.Out.NullArray()
	}
	if s.BlockedSilently {
		c.Out.Truncate(start)
	}
	if stats.IsSlow(c.Config(), w.Elapsed) {
		c.noteSlow(stats.Run{Spec: w.Spec, Elapsed: w.Elapsed}, w.Args)
	}
}

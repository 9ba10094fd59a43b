package server

import (
	"bytes"
	"container/list"
	"errors"
	"os"
	"sync"
	"time"

	"cairn/server/reply"
	"cairn/storage"
)

// wait is what a blocking command that has nothing to give asks for.
type wait struct {
	keys [][]byte
	// kind is the type that a key must have for the command to be tried again.
	kind storage.Type
	// onAnyChange tries it also when a key is deleted or takes another type.
	onAnyChange bool
	timeout     time.Duration // 0 is for ever.
	// onTimeout, if set, writes the reply in place of a null array.
	onTimeout func(*reply.Writer)
	// onEnd, if set, is called when the wait ends.
	onEnd func()
	// args, if set, replace the command's when it is tried again.
	args [][]byte
}

// waiter is a blocked client's command.
type waiter struct {
	wait
	client   *client
	command  *command
	deadline time.Time
	elapsed  time.Duration // How long the command ran before it blocked.
	places   []place       // Guarded by waiterTable.mu.

	mu      sync.Mutex // Held while the command is tried.
	tried   string     // The key whose change is the occasion.
	done    bool
	outcome *reply.Writer // Nil for a timeout.
	after   storage.Position
}

type place struct {
	queue   *waitQueue
	element *list.Element
}

// Why a waiter goes on waiting.
var (
	errStillBlocked = errors.New("there is still nothing to give")
	errKeyMissing   = errors.New("the key does not exist")
)

// mayBlock is false within EXEC and scripts, where a blocking command answers at once.
func (c *call) mayBlock() bool { return c.within == topLevel }

// block ends a handler that has written no reply. The handler is run again
// after each write to one of the keys, until it ends in some other way. If the
// time runs out first, or the command may not block, the reply is a null array.
func (c *call) block(request wait) error {
	switch {
	case !c.mayBlock():
		c.out.NullArray()
		return nil
	case c.serving != nil:
		return errStillBlocked
	}
	if request.args == nil {
		request.args = c.args
	}
	request.keys, request.args = cloneArgs(request.keys), cloneArgs(request.args)
	w := &waiter{wait: request, client: c.client, command: c.command, elapsed: c.server.uptime() - c.clock}
	if request.timeout > 0 {
		w.deadline = time.Now().Add(request.timeout)
	}
	w.mu.Lock() // Nobody may cancel it between the two.
	defer w.mu.Unlock()
	c.client.waiter.Store(w)
	c.server.waiters.add(w, c.client.db)
	return nil
}

func cloneArgs(args [][]byte) [][]byte {
	text, cloned := bytes.Join(args, nil), make([][]byte, len(args))
	for i, arg := range args {
		cloned[i], text = text[:len(arg):len(arg)], text[len(arg):]
	}
	return cloned
}

// checkTurn comes before a blocking command's handler, with its keys locked.
func (c *call) checkTurn() error {
	w := c.serving
	if w == nil {
		if c.server.waiters.pending(c.client.db, c.keys) {
			return errOthersWait
		}
		return nil
	}
	switch key := c.tx.Key([]byte(w.tried)); {
	case w.onAnyChange:
	case !key.Exists():
		return errKeyMissing
	case key.Type() != w.kind:
		return errStillBlocked
	}
	if w.client.hasHungUp() {
		return errStillBlocked // Its own goroutine is about to find out.
	}
	return nil
}

// tryAgain runs the command on the caller's goroutine. It returns nil if the waiter is done.
func (w *waiter) tryAgain(key string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.done {
		return nil
	}
	s := w.client.server
	c := s.calls.Get().(*call)
	defer s.calls.Put(c)
	c.attach(w.client)
	defer c.detach()

	c.frame, w.tried = frame{command: w.command, args: w.args, serving: w}, key
	err := c.authorize(w.command, w.args, topLevel)
	admitted := err == nil
	if admitted {
		err = c.execute()
	}
	after := c.tx.TakePosition()
	if errors.Is(err, errStillBlocked) || errors.Is(err, errKeyMissing) {
		c.out.Reset()
		return err
	}
	if err != nil {
		c.failKeepingWrites(err)
	}
	if admitted {
		w.count(err)
	} else {
		s.stats.commands[w.command.index].rejected.Add(1)
	}
	w.outcome, w.after, c.out = c.out, after, reply.NewWriter(&s.replies)
	w.finish()
	return nil
}

// count enters the command in the statistics. As in Redis, that is when its wait ends.
func (w *waiter) count(err error) {
	s := w.client.server
	counters := &s.stats.commands[w.command.index]
	counters.calls.Add(1)
	counters.nanoseconds.Add(int64(w.elapsed))
	if s.config.Load().LatencyTracking {
		counters.durations[bucketOf(w.elapsed)].Add(1)
	}
	if err != nil {
		counters.failed.Add(1)
	}
}

// finish needs w.mu.
func (w *waiter) finish() {
	if w.done = true; w.onEnd != nil {
		w.onEnd()
	}
	w.client.server.waiters.remove(w)
	_ = w.client.conn.SetReadDeadline(time.Now()) // Wakes await. It fails only if that has ended.
}

// cancel ends the wait with an error, or with nil as a timeout does. It reports
// false if the wait had ended already.
func (w *waiter) cancel(err error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.done {
		return false
	}
	if s := w.client.server; err != nil {
		w.outcome = reply.NewWriter(&s.replies)
		(&call{server: s, out: w.outcome}).fail(err)
	}
	w.count(err)
	w.finish()
	return true
}

// abandon ends the wait of a client that is gone.
func (w *waiter) abandon() {
	if !w.cancel(nil) && w.outcome != nil {
		w.outcome.Reset()
	}
}

// await returns when the wait has ended. It goes on reading meanwhile, which is
// how it learns that the client has left.
func (c *client) await(w *waiter) {
	w.mu.Lock()
	waiting := !w.done && c.setReadDeadline(w.deadline)
	w.mu.Unlock()
	if waiting {
		c.receiveUntilWoken()
	}
	w.cancel(nil)
	c.closing = c.closing || !c.setReadDeadline(time.Time{})
}

// receiveUntilWoken buffers input until the read deadline, or the end of the connection.
func (c *client) receiveUntilWoken() {
	for waiting := true; waiting; {
		_, err := c.receive()
		overrun := int64(c.parser.Buffered()) > c.server.config.Load().ClientQueryBufferLimit
		c.closing = overrun || err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
		waiting = err == nil && !overrun
	}
}

// setReadDeadline reports false if the client has been interrupted, which works
// through the same deadline.
func (c *client) setReadDeadline(deadline time.Time) bool {
	return c.conn.SetReadDeadline(deadline) == nil && !c.interrupted.Load()
}

// takeOutcome writes the reply of a wait that has ended.
func (c *call) takeOutcome(w *waiter) {
	switch {
	case w.outcome != nil:
		c.tx.Observe(w.after)
		if _, err := w.outcome.WriteTo(c.out); err != nil {
			c.client.closing = true
		}
		w.outcome.Reset()
	case c.client.closing:
	case w.onTimeout != nil:
		w.onTimeout(c.out)
	default:
		c.out.NullArray()
	}
}

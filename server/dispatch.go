package server

import (
	"cmp"
	"errors"
	"strings"
)

// errTransactionTooLarge fails a whole EXEC or script, not only the command that met the limit.
const errTransactionTooLarge replyError = "ERR the transaction writes more than a quarter of maxmemory, and was not applied"

// minTransactionBytes may be written by an EXEC or a script under any budget.
const minTransactionBytes = 16 << 20

// dispatch takes one command from a client, and writes its reply.
func (c *call) dispatch(args [][]byte) {
	start := c.out.Mark()
	command, err := findCommand(args)
	c.client.operations.lastCommand = command
	if err == nil {
		err = c.admit(command, args)
	}
	switch {
	case err != nil && errors.Is(err, errPostponed):
		return
	case err != nil:
		c.reject(command, args, err)
	case c.client.transaction.open && !command.controlsTransaction:
		c.client.transaction.enqueue(command, args)
		c.out.Status("QUEUED")
	default:
		c.frame = frame{command: command, args: args, replyStart: start}
		if err = c.execute(); err != nil {
			c.failRequest(err)
		}
		c.ran(command, args, c.failure)
		if c.server.waiters.wokenBy(c.client.id) {
			c.server.serveWaiters()
		}
	}
	c.afterRequestMessaging(command)
	c.afterRequestRouting(command)
	c.afterRequestOperations(command, start)
}

// failRequest answers a command that failed. One whose commit failed may have begun to
// wait, and may even have been served since, so its one reply comes from its waiter.
func (c *call) failRequest(err error) {
	if w := c.client.waiter.Load(); w != nil {
		w.cancel(err)
	} else {
		c.failKeepingWrites(err)
	}
}

// admit makes the checks that come before a command runs or is queued, in Redis's order.
func (c *call) admit(command *command, args [][]byte) error {
	if c.client.mustAuthenticate() && command.flags&noAuth == 0 {
		return replyError("NOAUTH Authentication required.")
	}
	if c.client.transaction.open && command.flags&noMulti != 0 {
		return replyError("ERR Command not allowed inside a transaction")
	}
	if err := c.authorize(command, args, topLevel); err != nil {
		return err
	}
	if err := c.admitInCluster(command, args); err != nil {
		return err
	}
	if err := c.admitWhileReplicating(command); err != nil {
		return err
	}
	if err := c.admitWhileDiskIsLow(command, args); err != nil {
		return err
	}
	if err := c.admitWhileSubscribed(command); err != nil {
		return err
	}
	if err := c.admitWhileBusy(command); err != nil {
		return err
	}
	if err := c.admitWhileMonitoring(command); err != nil {
		return err
	}
	return c.admitWhilePaused(command, args)
}

// reject answers a command that was not run. Command is nil for an unknown one.
func (c *call) reject(command *command, args [][]byte, err error) {
	// A web page can make a browser post to a local port, with commands in the body.
	if command == nil && (is(args[0], "POST") || is(args[0], "HOST:")) {
		c.server.log.Warn("closing a client that speaks HTTP", "address", c.client.conn.RemoteAddr().String())
		c.client.closing = true
		return
	}
	c.client.transaction.spoiled = c.client.transaction.open
	if command != nil {
		c.server.stats.commands[command.index].rejected.Add(1)
		if command.name == "exec" {
			c.client.endTransaction()
		}
		if command.name == "exec" && !isRedirection(err) {
			err = errorf("EXECABORT Transaction discarded because of: %s", strings.TrimPrefix(errorText(err), "ERR "))
		}
	}
	c.fail(err)
}

// execute runs the frame's command in a transaction of its own, if it needs one.
func (c *call) execute() error {
	if !c.command.usesStore() || c.command.ownsTransactions {
		return c.command.run(c)
	}
	c.keys = c.command.appendKeys(c.keys[:0], c.args)
	for {
		var err error
		if c.mayYield() {
			err = c.tx.RunYielding(c.client.db, c.keys, c.runHandler)
		} else {
			err = c.tx.Run(c.accessFor(c.command), c.client.db, c.keys, c.runHandler)
		}
		switch {
		case err == nil:
			return nil
		case errors.Is(err, errOthersWait):
			c.server.serveWaiters()
		case c.serving != nil:
			return c.deferWaiter(err)
		case !c.outwaitMigration(err):
			return err
		}
	}
}

// mayYield reports whether the command can do without its locks. Tracking and
// blocking must register before the next write, and a script may do anything.
func (c *call) mayYield() bool {
	return c.command.flags&(readonly|blocking|noScript) == readonly && !c.command.mayWrite &&
		c.client.messaging.tracker.options.Load() == nil
}

// handle is the body of a command's transaction, or of its step in a larger one.
func (c *call) handle() error {
	c.out.Truncate(c.replyStart)
	c.failure = nil
	c.tx.Select(c.client.db)
	c.tx.SetEvent(c.command.event)
	if c.command.flags&blocking != 0 && c.within == topLevel {
		if err := c.checkTurn(); err != nil {
			return err
		}
	}
	if c.within == topLevel {
		if err := c.checkKeys(c.command.access()); err != nil {
			return err
		}
	}
	c.notifyMisses()
	err := c.command.run(c)
	if err == nil && c.serving != nil {
		c.client.outbox.holdForWaiter()
	}
	if err == nil && c.command.flags&readonly != 0 {
		c.trackRead()
	}
	return err
}

// nested runs a command that has been admitted, as one step of the running
// transaction. If it fails, it has written nothing, not even a reply.
//
// After each one, the caller checks transactionTooLarge.
func (c *call) nested(command *command, args [][]byte, within enclosure) error {
	// What cannot be undone must not be run twice, and a transaction that holds
	// the whole store is never restarted.
	if !command.usesStore() && command.flags&(noScript|admin) != 0 {
		c.tx.LockStore()
	}
	outer := c.frame
	defer func() { c.frame = outer }()
	c.frame = frame{command: command, args: args, replyStart: c.out.Mark(), within: within}
	err := c.tx.Step(c.runHandler)
	if err != nil {
		c.out.Truncate(c.replyStart)
	}
	c.ran(command, args, cmp.Or(err, c.failure))
	return err
}

func (c *call) transactionTooLarge() bool {
	return int64(c.tx.PendingBytes()) > max(minTransactionBytes, c.server.config.Load().MaxMemory/4)
}

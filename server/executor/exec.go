package executor

import (
	"cmp"
	"errors"

	"cairn/server/command"
	"cairn/server/migrate"
	"cairn/server/script"
)

// errTransactionTooLarge fails a whole EXEC or script, not only the command that met the limit.
const errTransactionTooLarge command.Error = "ERR the transaction writes more than a quarter of maxmemory, and was not applied"

// minTransactionBytes may be written by an EXEC or a script under any budget.
const minTransactionBytes = 16 << 20

// ErrWatchedKeyChanged is returned by RunQueue, which has then run nothing.
var ErrWatchedKeyChanged = errors.New("a watched key has changed")

// RunQueue runs the client's queued commands as one transaction, and writes the array of their replies.
// It is for the handler of a row with RunsQueue.
func (c *Call) RunQueue() error {
	s, access, db := c.Session, c.access(), c.Session.DB
	keys := s.Watcher.AppendKeys(c.request.Keys)
	body := func() error {
		s.DB = db
		if err := c.checkLockedKeys(access); err != nil {
			return err
		}
		return c.runQueued()
	}
	err := c.Tx.Run(access, db, keys, body)
	// Once a script has met a busy key, steps that cannot be repeated may have run.
	for err != nil && !abortsTransaction(err) && migrate.Outwait(err) {
		err = c.Tx.Run(access, db, keys, body)
	}
	if err != nil {
		s.DB = db
	}
	return err
}

func (c *Call) runQueued() error {
	s := c.Session
	c.Out.Truncate(c.ReplyStart)
	if s.Watcher.SawChange(c.Tx) {
		return ErrWatchedKeyChanged
	}
	c.Out.Array(s.Queue.Len())
	for spec, args := range s.Queue.All() {
		c.step.Begin(spec, args, command.WithinExec)
		err := c.admit(c.Executor.checks.queue, &c.step) // The user may have changed since.
		if err == nil {
			err = c.runStep(spec, args, command.WithinExec)
		}
		if abortsTransaction(err) {
			return err
		}
		if err != nil {
			c.Fail(err)
		}
		if c.transactionTooLarge() {
			return errTransactionTooLarge
		}
	}
	return nil
}

// runStep runs a command that has been admitted, as one step of the running
// transaction. If it fails, it has written nothing, not even a reply.
//
// After each one, the caller checks transactionTooLarge.
func (c *Call) runStep(spec *command.Spec, args [][]byte, within command.Enclosure) error {
	// What cannot be undone must not be run twice, and a transaction that holds
	// the whole store is never restarted.
	if !spec.UsesStore() && spec.Has(command.NoScript|command.Admin) {
		c.Tx.LockStore()
	}
	outer := c.Frame
	defer func() { c.Frame = outer }()
	c.Frame = command.Frame{Spec: spec, Args: args, ReplyStart: c.Out.Mark(), Within: within}
	err := c.Tx.Step(c.runHandler)
	if err != nil {
		c.Out.Truncate(c.ReplyStart)
	}
	c.ran(spec, args, cmp.Or(err, c.Failure))
	return err
}

func (c *Call) transactionTooLarge() bool {
	return int64(c.Tx.PendingBytes()) > max(minTransactionBytes, c.Config().MaxMemory/4)
}

// abortsTransaction reports whether err ended a script midway, so that nothing
// of its transaction may stand.
func abortsTransaction(err error) bool {
	_, aborted := errors.AsType[*script.Abort](err)
	return aborted
}

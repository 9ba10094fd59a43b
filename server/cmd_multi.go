package server

import (
	"errors"

	"cairn/storage"
)

func init() {
	const flags = noScript | loading | stale
	register("transactions", []command{
		{name: "multi", arity: 1, flags: flags | fast | allowBusy, controlsTransaction: true, run: multi,
			summary: "Begins to queue commands for EXEC."},
		{name: "exec", arity: 1, flags: flags | skipSlowlog, controlsTransaction: true, run: exec,
			summary: "Runs the queued commands as one transaction."},
		{name: "discard", arity: 1, flags: flags | fast | allowBusy, controlsTransaction: true, run: discard,
			summary: "Drops the queued commands."},
		{name: "watch", arity: -2, flags: flags | fast | allowBusy, keys: []keySpec{keysFrom(1, 1, keyRO)}, controlsTransaction: true, run: watchKeys,
			usage: "key ...", summary: "Makes the next EXEC fail if one of the keys changes first."},
		{name: "unwatch", arity: 1, flags: flags | fast | allowBusy, run: unwatch,
			summary: "Forgets the watched keys."},
	})
}

// clientTransaction is a client's MULTI and WATCH.
type clientTransaction struct {
	open    bool
	spoiled bool // A command was refused instead of queued.
	queued  []queuedCommand
	args    [][]byte // Of all queued commands.
	text    []byte   // The newest block that args point into.
	bytes   int64    // What the queue counts towards client-query-buffer-limit.
	watcher watcher
}

type queuedCommand struct {
	command  *command
	from, to int // Within args.
}

const (
	queueBlockBytes = 1 << 10
	keptQueuedArgs  = 128
	argSliceBytes   = 24
)

func (t *clientTransaction) enqueue(command *command, args [][]byte) {
	if t.spoiled {
		return
	}
	t.queued = append(t.queued, queuedCommand{command, len(t.args), len(t.args) + len(args)})
	for _, arg := range args {
		if len(arg) > cap(t.text)-len(t.text) {
			t.text = make([]byte, 0, max(len(arg), queueBlockBytes))
		}
		at := len(t.text)
		t.text = append(t.text, arg...)
		t.args = append(t.args, t.text[at:len(t.text):len(t.text)])
		t.bytes += int64(len(arg) + argSliceBytes)
	}
}

// endTransaction leaves MULTI, and forgets the watched keys.
func (c *client) endTransaction() {
	t := &c.transaction
	c.server.watches.forget(&t.watcher)
	if clear(t.args); cap(t.args) > keptQueuedArgs || cap(t.text) > queueBlockBytes {
		t.queued, t.args, t.text = nil, nil, nil
	}
	t.open, t.spoiled, t.bytes = false, false, 0
	t.queued, t.args, t.text = t.queued[:0], t.args[:0], t.text[:0]
}

func multi(c *call) error {
	if c.client.transaction.open {
		return replyError("ERR MULTI calls can not be nested")
	}
	c.client.transaction.open = true
	c.out.OK()
	return nil
}

func discard(c *call) error {
	if !c.client.transaction.open {
		return replyError("ERR DISCARD without MULTI")
	}
	c.client.endTransaction()
	c.out.OK()
	return nil
}

var errWatchedKeyChanged = errors.New("a watched key has changed")

func exec(c *call) error {
	t := &c.client.transaction
	if !t.open {
		return replyError("ERR EXEC without MULTI")
	}
	defer c.client.endTransaction()
	if t.spoiled {
		return replyError("EXECABORT Transaction discarded because of previous errors.")
	}
	access, db := storage.Read, c.client.db
	c.keys = t.watcher.appendKeys(c.keys[:0])
	for _, q := range t.queued {
		access = max(access, c.accessFor(q.command))
		c.keys = q.command.appendKeys(c.keys, t.args[q.from:q.to])
	}
	body := func() error {
		c.client.db = db
		if err := c.checkKeys(access); err != nil {
			return err
		}
		return c.runQueued(t)
	}
	err := c.tx.Run(access, db, c.keys, body)
	// Once a script has met a busy key, steps that cannot be repeated may have run.
	for err != nil && !abortsTransaction(err) && c.outwaitMigration(err) {
		err = c.tx.Run(access, db, c.keys, body)
	}
	if err != nil {
		c.client.db = db
	}
	if errors.Is(err, errWatchedKeyChanged) {
		c.out.NullArray()
		return nil
	}
	return err
}

func (c *call) runQueued(t *clientTransaction) error {
	c.out.Truncate(c.replyStart)
	if t.watcher.sawChange(c.tx) {
		return errWatchedKeyChanged
	}
	c.out.Array(len(t.queued))
	for _, q := range t.queued {
		args := t.args[q.from:q.to]
		err := c.authorize(q.command, args, withinExec) // The user may have changed since.
		if err == nil {
			err = c.nested(q.command, args, withinExec)
		}
		if abortsTransaction(err) {
			return err
		}
		if err != nil {
			c.fail(err)
		}
		if c.transactionTooLarge() {
			return errTransactionTooLarge
		}
	}
	return nil
}

func watchKeys(c *call) error {
	t := &c.client.transaction
	if t.open {
		return replyError("ERR WATCH inside MULTI is not allowed")
	}
	err := c.tx.Run(storage.Read, c.client.db, c.args[1:], func() error {
		for _, name := range c.args[1:] {
			key := c.tx.Key(name)
			c.server.watches.add(&t.watcher, dbKey{c.client.db, string(name)}, key.Exists())
			key.Release()
		}
		return nil
	})
	c.out.OK()
	return err
}

func unwatch(c *call) error {
	c.server.watches.forget(&c.client.transaction.watcher)
	c.out.OK()
	return nil
}

package executor

import (
	"cmp"

	"cairn/server/command"
	"cairn/server/session"
	"cairn/storage"
)

// Replayer runs the commands that Redis has logged in an AOF or sent to a replica. No deadline
// passes for them, nothing blocks, and their replies are dropped. A command that fails is an
// error, since the data would no longer be what Redis had.
type Replayer struct{ call *Call }

// NewReplayer begins in database 0.
func (e *Executor) NewReplayer() Replayer {
	c := e.newCall()
	c.Session = new(session.Session)
	c.Tx.SuspendExpiry()
	return Replayer{c}
}

// Tx is the runner of the replayer's transactions.
func (r Replayer) Tx() *storage.Tx { return r.call.Tx }

// DB is the database that the commands have selected.
func (r Replayer) DB() int { return r.call.Session.DB }

// Select changes it.
func (r Replayer) Select(db int) { r.call.Session.DB = db }

// Run runs a command in a transaction of its own.
func (r Replayer) Run(args [][]byte) error { return r.replay(args, r.call.execute) }

// RunsAlone reports whether a command may be too large for one transaction, so that Run is better for it than Step.
func (r Replayer) RunsAlone(args [][]byte) bool {
	spec, err := r.call.Table.FindReplayed(args)
	return err == nil && spec.OwnsTransactions
}

// Step runs a command within a transaction of Tx, which must have locked the store.
func (r Replayer) Step(args [][]byte) error {
	return r.replay(args, func() error { return r.call.Tx.Step(r.call.runHandler) })
}

func (r Replayer) replay(args [][]byte, run func() error) error {
	c := r.call
	spec, err := c.Table.FindReplayed(args)
	if err != nil || spec.Replay == command.ReplaySkip || spec.Replay == command.ReplayForScripts {
		return err
	}
	c.request.Begin(spec, args, command.WithinReplay)
	if err := c.admit(c.Executor.checks.replay, &c.request); err != nil {
		return err
	}
	c.Frame = command.Frame{Spec: spec, Args: args, Within: command.WithinReplay}
	err = run()
	err = cmp.Or(err, c.Failure)
	c.Frame = command.Frame{}
	c.request.Forget()
	c.Out.Reset()
	return err
}

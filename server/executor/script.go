package executor

import (
	"errors"

	"cairn/server/command"
	"cairn/server/reply"
	"cairn/server/script"
	"cairn/storage"
)

// runningScript is what admission knows of the script whose commands it judges.
type runningScript struct {
	flags                script.Flags
	readOnly, hasWritten bool
}

// RunScript admits a script by its flags, and then calls run. It sets the request's Host,
// keeps the script's SELECT to itself, and answers its error.
func (c *Call) RunScript(flags script.Flags, request *script.Request, run func(*script.Engine) error) error {
	if c.Executor.Router != nil {
		if err := c.route.BeginScript(flags, request.Keys); err != nil {
			return err
		}
	}
	if err := c.checkRoleForScript(flags); err != nil {
		return err
	}
	db := c.Session.DB
	defer func() {
		c.Session.DB = db
		c.Tx.Select(db)
	}()
	request.Host, c.script = scriptHost{c}, runningScript{flags: flags}
	if c.Within == command.WithinReplay {
		request.Host, request.Verbatim = replayedScriptHost{scriptHost{c}}, true
	}
	err := run(&c.Executor.Scripts)
	failure, failed := errors.AsType[*script.Failure](err)
	switch {
	case !failed:
		return err
	case failure.Relayed: // The statistics have it already.
		c.Out.Error(failure.Error())
		c.Failure = failure
	default:
		c.FailKeepingWrites(failure)
	}
	return nil
}

// scriptHost runs a script's commands as steps of the caller's transaction.
type scriptHost struct{ c *Call }

func (h scriptHost) Call(args [][]byte, out *reply.Writer, readOnly bool) error {
	c, e, clientOut := h.c, h.c.Executor, h.c.Out
	c.Out, c.script.readOnly = out, readOnly
	defer func() { c.Out = clientOut }()
	spec, err := h.admit(args)
	if err == nil {
		err = c.runStep(spec, args, command.WithinScript)
		if spec.Access() == storage.Write {
			if busy := e.Busy.Check(c.step.Keys); busy != nil {
				return busy
			}
		}
	} else if spec != nil {
		e.Stats.Of(spec).Rejected.Add(1)
	}
	if err != nil {
		c.Fail(err)
	}
	if c.transactionTooLarge() {
		return errTransactionTooLarge
	}
	return nil
}

func (h scriptHost) admit(args [][]byte) (*command.Spec, error) {
	c := h.c
	spec, err := c.Table.Find(args)
	switch {
	case spec == nil:
		return nil, command.Error("ERR Unknown Redis command called from script")
	case err != nil:
		return spec, command.Error("ERR Wrong number of args calling Redis command from script")
	}
	c.step.Begin(spec, args, command.WithinScript)
	return spec, c.admit(c.Executor.checks.script, &c.step)
}

func (h scriptHost) NeedMemory(bytes int) { h.c.Tx.NeedMemory(bytes) }

func (h scriptHost) OnWait(notify func(waits bool)) { h.c.Tx.OnWait(notify) }

func (h scriptHost) Permits(args [][]byte) (bool, error) {
	spec, err := h.c.Table.Find(args)
	switch {
	case spec == nil:
		return false, command.Error("ERR Invalid command passed to redis.acl_check_cmd()")
	case err != nil:
		return false, command.Error("ERR Wrong number of args for redis.acl_check_cmd()")
	}
	return h.c.Permits(spec, args), nil
}

package executor

import (
	"errors"
	"fmt"

	"cairn/server/command"
	"cairn/server/reply"
	"cairn/storage"
)

// IsScript reports whether a command runs or caches a Lua script, which Redis up to 6 could log in place of its writes.
func (r Replayer) IsScript(args [][]byte) bool {
	spec, err := r.call.Table.FindReplayed(args)
	return err == nil && (spec.RunsScript || spec.Replay == command.ReplayForScripts)
}

// RunScript runs such a command. Only an AOF may have it, since a follower would forget its cached scripts at a restart.
// Redis also logs a script that has raised an error. That is returned as failure, and its earlier writes stand.
func (r Replayer) RunScript(args [][]byte) (failure, err error) {
	c := r.call
	spec, err := c.Table.FindReplayed(args)
	if err != nil {
		return nil, err
	}
	c.Executor.Access.Reset(&c.Session.Login) // SORT and redis.acl_check_cmd ask for a user.
	c.Frame = command.Frame{Spec: spec, Args: args, Within: command.WithinReplay}
	err = c.Tx.Run(storage.Write, c.Session.DB, spec.AppendKeys(nil, args), c.runHandler)
	failure, c.Frame = c.Failure, command.Frame{}
	c.Out.Reset()
	return failure, err
}

// replayedScriptHost runs a replayed script's commands, which were admitted where it first ran.
// What might have gone otherwise there ends the script, past any pcall.
type replayedScriptHost struct{ scriptHost }

func (h replayedScriptHost) Call(args [][]byte, out *reply.Writer, _ bool) error {
	c, ownOut := h.c, h.c.Out
	c.Out = out
	defer func() { c.Out = ownOut }()
	spec, err := c.Table.FindReplayed(args)
	switch {
	case spec == nil:
		return fmt.Errorf("the script calls %.80q, which cairn does not have", args[0])
	case spec.Has(command.NoScript|command.Admin) || spec.OwnsTransactions || !spec.UsesStore() && !spec.Has(command.Fast):
		return fmt.Errorf("the script calls %s, which is not about data", spec.FullName)
	case err != nil:
	case spec.ProbesHealth: // There is no server yet to ask.
		out.Status("PONG")
	default:
		err = c.runStep(spec, args, command.WithinScript)
	}
	if _, isReply := errors.AsType[command.Error](err); isReply {
		c.Fail(err)
		return nil
	}
	return err
}

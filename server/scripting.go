package server

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"cairn/server/reply"
	"cairn/server/script"
	"cairn/storage"
)

// scriptStopGrace is how long scripts may go on once the server is shutting down.
const scriptStopGrace = 250 * time.Millisecond

// scripting is the server's scripts and functions.
type scripting struct {
	prepare   sync.Once
	engine    script.Engine
	cache     script.Cache
	functions functionStore
}

// scriptEngine returns the engine, ready to run something.
func (s *Server) scriptEngine() *script.Engine {
	engine := &s.scripting.engine
	s.scripting.prepare.Do(func() {
		engine.Options = script.Options{Config: s.config.Load, Log: s.log, Replies: &s.replies, RedisVersion: redisVersion}
		context.AfterFunc(s.stopping, func() { time.AfterFunc(scriptStopGrace, engine.Close) })
	})
	return engine
}

// admitWhileBusy refuses most commands while a script has run for too long.
func (c *call) admitWhileBusy(command *command) error {
	if command.flags&allowBusy != 0 {
		return nil
	}
	return c.server.scripting.engine.Busy()
}

// abortsTransaction reports whether err ended a script midway, so that nothing
// of its transaction may stand.
func abortsTransaction(err error) bool {
	_, aborted := errors.AsType[*script.Abort](err)
	return aborted
}

// scriptRequest splits the arguments of EVAL or FCALL at the number of keys.
func (c *call) scriptRequest(keyCount int64) (script.Request, error) {
	rest := c.args[3:]
	switch {
	case keyCount > int64(len(rest)):
		return script.Request{}, replyError("ERR Number of keys can't be greater than number of args")
	case keyCount < 0:
		return script.Request{}, replyError("ERR Number of keys can't be negative")
	}
	return script.Request{
		Host: scriptHost{c}, Command: c.args, Keys: rest[:keyCount], Args: rest[keyCount:],
		ReadOnly: c.command.flags&readonly != 0, Out: c.out,
	}, nil
}

// runScript keeps a script's SELECT to itself, and answers its error.
func (c *call) runScript(flags script.Flags, run func(*script.Engine) error) error {
	if err := c.admitScriptInCluster(flags); err != nil {
		return err
	}
	if err := c.admitScriptWhileReplicating(flags); err != nil {
		return err
	}
	db := c.client.db
	defer func() {
		c.client.db = db
		c.tx.Select(db)
	}()
	err := run(c.server.scriptEngine())
	failure, failed := errors.AsType[*script.Failure](err)
	switch {
	case !failed:
		return err
	case failure.Relayed: // The statistics have it already.
		c.out.Error(failure.Error())
		c.failure = failure
	default:
		c.failKeepingWrites(failure)
	}
	return nil
}

// scriptHost runs a script's commands as steps of the caller's transaction.
type scriptHost struct{ c *call }

func (h scriptHost) Call(args [][]byte, out *reply.Writer, readOnly bool) error {
	c, clientOut := h.c, h.c.out
	c.out = out
	defer func() { c.out = clientOut }()
	command, err := h.admit(args, readOnly)
	if err == nil {
		err = c.nested(command, args, withinScript)
		if busy := c.server.migrations.busy.checkCall(command, args); busy != nil {
			return busy
		}
	} else if command != nil {
		c.server.stats.commands[command.index].rejected.Add(1)
	}
	if err != nil {
		c.fail(err)
	}
	if c.transactionTooLarge() {
		return errTransactionTooLarge
	}
	return nil
}

func (h scriptHost) NeedMemory(bytes int) { h.c.tx.NeedMemory(bytes) }

func (h scriptHost) OnWait(notify func(waits bool)) { h.c.tx.OnWait(notify) }

func (h scriptHost) admit(args [][]byte, readOnly bool) (*command, error) {
	command, err := findCommand(args)
	switch {
	case command == nil:
		return nil, replyError("ERR Unknown Redis command called from script")
	case err != nil:
		return command, replyError("ERR Wrong number of args calling Redis command from script")
	case command.flags&noScript != 0:
		return command, replyError("ERR This Redis command is not allowed from script")
	}
	if err := h.c.authorize(command, args, withinScript); err != nil {
		if reason, denied := strings.CutPrefix(errorText(err), "NOPERM "); denied {
			err = errorf("ERR ACL failure in script: %s", reason)
		}
		return command, err
	}
	if readOnly && command.access() == storage.Write {
		return command, replyError("ERR Write commands are not allowed from read-only scripts.")
	}
	if err := h.c.admitScriptStep(command); err != nil {
		return command, err
	}
	if err := h.c.admitInScript(command); err != nil {
		return command, err
	}
	return command, h.c.routeScriptCall(command, args)
}

func (h scriptHost) Permits(args [][]byte) (bool, error) {
	command, err := findCommand(args)
	switch {
	case command == nil:
		return false, replyError("ERR Invalid command passed to redis.acl_check_cmd()")
	case err != nil:
		return false, replyError("ERR Wrong number of args for redis.acl_check_cmd()")
	}
	return h.c.permits(command, args), nil
}

// scriptFlags returns those of the script or function that a command is going to run, if any.
func (s *Server) scriptFlags(command *command, args [][]byte) (flags script.Flags, found bool) {
	switch command.name {
	case "eval":
		return script.FlagsOf(string(args[1])), true
	case "evalsha":
		if cached := s.scripting.cache.Find(args[1]); cached != nil {
			return cached.Flags, true
		}
	case "fcall":
		if latest := s.scripting.functions.latest.Load(); latest != nil {
			if function := latest.Function(args[1]); function != nil {
				return function.Flags, true
			}
		}
	}
	return 0, false
}

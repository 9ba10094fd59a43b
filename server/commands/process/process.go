package process

import (
	"strconv"
	"time"

	"cairn/server/command"
	"cairn/server/executor"
)

func (f *family) processRows() []command.Spec {
	return command.Group("server", []command.Spec{
		{Name: "shutdown", Arity: -1, Flags: command.Admin | command.NoScript | command.Loading | command.Stale | command.NoMulti | command.AllowBusy,
			Run:   executor.Bind(f.shutdown),
			Usage: "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", Summary: "Stops the server. Every write is kept, also with NOSAVE. SAVE writes a snapshot too."},
		{Name: "time", Arity: 1, Flags: command.Loading | command.Stale | command.Fast, Tips: []string{"nondeterministic_output"},
			Run:     executor.Bind(serverTime),
			Summary: "Returns the server's time, in seconds and microseconds."},
	})
}

func (f *family) shutdown(c *executor.Call) error {
	var save, noSave, hurry, force, abort bool
	for _, arg := range c.Args[1:] {
		switch {
		case command.Is(arg, "SAVE"):
			save = true
		case command.Is(arg, "NOSAVE"):
			noSave = true
		case command.Is(arg, "NOW"):
			hurry = true
		case command.Is(arg, "FORCE"):
			force = true
		case command.Is(arg, "ABORT"):
			abort = true
		default:
			return command.ErrSyntax
		}
	}
	switch {
	case save && noSave, abort && (save || noSave || hurry || force):
		return command.ErrSyntax
	case abort: // A shutdown waits for nothing, so there is never one to call off.
		return command.Error("ERR No shutdown in progress.")
	case c.Executor.Loading.Load(): // As in Redis, data that is not whole is not saved.
	case save && f.saves.SaveBeforeStop() != nil && !force:
		return command.Error("ERR Errors trying to SHUTDOWN. Check logs.")
	}
	c.Session.Closing, c.Session.AwaitsStop = true, true
	c.Executor.Life.Stop()
	return nil
}

func serverTime(c *executor.Call) error {
	now := time.Now()
	c.Out.Strings(strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond()/1000))
	return nil
}

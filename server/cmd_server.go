package server

import (
	"strconv"
	"time"
)

func init() {
	register("server", []command{
		{name: "shutdown", arity: -1, flags: admin | noScript | loading | stale | noMulti | allowBusy, run: shutdown,
			usage: "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", summary: "Stops the server. Every write is kept, also with NOSAVE. SAVE writes a snapshot too."},
		{name: "time", arity: 1, flags: loading | stale | fast, tips: []string{"nondeterministic_output"}, run: serverTime,
			summary: "Returns the server's time, in seconds and microseconds."},
	})
}

func shutdown(c *call) error {
	var save, noSave, hurry, force, abort bool
	for _, arg := range c.args[1:] {
		switch {
		case is(arg, "SAVE"):
			save = true
		case is(arg, "NOSAVE"):
			noSave = true
		case is(arg, "NOW"):
			hurry = true
		case is(arg, "FORCE"):
			force = true
		case is(arg, "ABORT"):
			abort = true
		default:
			return errSyntax
		}
	}
	switch {
	case save && noSave, abort && (save || noSave || hurry || force):
		return errSyntax
	case abort: // A shutdown waits for nothing, so there is never one to call off.
		return replyError("ERR No shutdown in progress.")
	case save && c.server.saveBeforeStop() != nil && !force:
		return replyError("ERR Errors trying to SHUTDOWN. Check logs.")
	}
	c.client.closing, c.client.awaitsStop = true, true
	c.server.Shutdown()
	return nil
}

func serverTime(c *call) error {
	now := time.Now()
	c.out.Strings(strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond()/1000))
	return nil
}

package server

import (
	"slices"

	"cairn/server/script"
)

func init() {
	register("scripting", slices.Concat(
		scriptRunnerRows("eval", "script", eval, "Runs a Lua script"),
		scriptRunnerRows("evalsha", "sha1", evalSHA, "Runs a cached Lua script"),
		[]command{{name: "script", arity: -2, summary: "Manages the cache of Lua scripts.", subcommands: []command{
			{name: "load", arity: 3, flags: noScript | stale, tips: onEveryNode, run: scriptLoad,
				usage: "script", summary: "Caches a script without running it, and returns its SHA-1."},
			{name: "exists", arity: -3, flags: noScript, tips: []string{"request_policy:all_shards", "response_policy:agg_logical_and"}, run: scriptExists,
				usage: "sha1 ...", summary: "Tells which of the scripts are cached."},
			{name: "flush", arity: -2, flags: noScript, tips: onEveryNode, run: scriptFlush,
				usage: "[ASYNC | SYNC]", summary: "Empties the cache."},
			killRow(script.KindScript, "Stops the scripts that have run for too long, and drops their writes."),
			{name: "debug", arity: 3, flags: noScript, run: scriptDebug,
				usage: "<YES | SYNC | NO>", summary: "Accepts only NO: there is no script debugger."},
			helpRow(),
		}}},
	))
	addInfo("Memory", func(r *infoReport) {
		stats := r.server.scripting.cache.Stats()
		r.number("used_memory_scripts_eval", stats.Bytes)
		r.number("number_of_cached_scripts", stats.Scripts)
	})
	addInfo("Stats", func(r *infoReport) { r.number("evicted_scripts", r.server.scripting.cache.Stats().Evictions) })
}

// scriptRunnerRows declares a command that runs Lua, and its read-only form.
func scriptRunnerRows(name, subject string, run func(*call) error, summary string) []command {
	const flags = noScript | stale | skipMonitor | noMandatoryKeys
	usage := subject + " numkeys [key ...] [arg ...]"
	return []command{
		{name: name, arity: -3, flags: flags, mayWrite: true, keys: []keySpec{keysCountedAt(2, keyRW|keyAccess|keyUpdate)}, run: run,
			usage: usage, summary: summary + " as one transaction."},
		{name: name + "_ro", arity: -3, flags: flags | readonly, keys: []keySpec{keysCountedAt(2, keyRO|keyAccess)}, run: run,
			usage: usage, summary: summary + " that does not write."},
	}
}

func killRow(kind script.Kind, summary string) command {
	return command{
		name: "kill", arity: 2, flags: noScript | allowBusy, summary: summary,
		tips: []string{"request_policy:all_shards", "response_policy:one_succeeded"},
		run: func(c *call) error {
			c.out.OK()
			return c.server.scripting.engine.Kill(kind)
		},
	}
}

const errNoScript replyError = "NOSCRIPT No matching script. Please use EVAL."

// minScriptCacheBytes is the cache's size under any budget.
const minScriptCacheBytes = 16 << 20

func (c *call) cacheScript(source []byte, loaded bool) (*script.Script, error) {
	return c.server.scripting.cache.Add(source, loaded, max(minScriptCacheBytes, c.server.config.Load().MaxMemory/32))
}

func eval(c *call) error {
	return c.evaluate(func() (*script.Script, error) { return c.cacheScript(c.args[1], false) })
}

func evalSHA(c *call) error {
	if len(c.args[1]) != script.SHALength {
		return errNoScript
	}
	return c.evaluate(func() (*script.Script, error) {
		if found := c.server.scripting.cache.Find(c.args[1]); found != nil {
			return found, nil
		}
		return nil, errNoScript
	})
}

func (c *call) evaluate(find func() (*script.Script, error)) error {
	keyCount, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	request, err := c.scriptRequest(keyCount)
	if err != nil {
		return err
	}
	found, err := find()
	if err != nil {
		return err
	}
	return c.runScript(found.Flags, func(engine *script.Engine) error { return engine.Eval(found, &request) })
}

func scriptLoad(c *call) error {
	loaded, err := c.cacheScript(c.args[2], true)
	if err == nil {
		c.out.BulkString(loaded.SHA)
	}
	return err
}

func scriptExists(c *call) error {
	c.out.Array(len(c.args) - 2)
	for _, sha := range c.args[2:] {
		c.out.Flag(c.server.scripting.cache.Find(sha) != nil)
	}
	return nil
}

// isFlushMode reports whether the arguments after FLUSH are none, SYNC or ASYNC.
func isFlushMode(args [][]byte) bool {
	return len(args) == 0 || len(args) == 1 && (is(args[0], "SYNC") || is(args[0], "ASYNC"))
}

func scriptFlush(c *call) error {
	if !isFlushMode(c.args[2:]) {
		return replyError("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	c.server.scripting.cache.Flush()
	c.out.OK()
	return nil
}

func scriptDebug(c *call) error {
	switch mode := c.args[2]; {
	case c.within == withinExec:
		return replyError("ERR SCRIPT DEBUG must be called outside a pipeline")
	case is(mode, "YES"), is(mode, "SYNC"):
		return replyError("ERR cairn does not support the script debugger")
	case !is(mode, "NO"):
		return replyError("ERR Use SCRIPT DEBUG YES/SYNC/NO")
	}
	c.out.OK()
	return nil
}

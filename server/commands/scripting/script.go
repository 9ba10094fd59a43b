package scripting

import (
	"slices"

	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/script"
)

func (f *family) scriptRows() []command.Spec {
	return command.Group("scripting", slices.Concat(
		scriptRunnerRows("eval", "script", executor.Bind(f.eval), flagsOfSource, "Runs a Lua script"),
		scriptRunnerRows("evalsha", "sha1", executor.Bind(f.evalSHA), f.flagsOfCached, "Runs a cached Lua script"),
		[]command.Spec{{Name: "script", Arity: -2, Summary: "Manages the cache of Lua scripts.", Subcommands: []command.Spec{
			{Name: "load", Arity: 3, Flags: command.NoScript | command.Stale, Tips: command.OnEveryNode, Replay: command.ReplayForScripts,
				Run:   executor.Bind(f.scriptLoad),
				Usage: "script", Summary: "Caches a script without running it, and returns its SHA-1."},
			{Name: "exists", Arity: -3, Flags: command.NoScript, Tips: []string{"request_policy:all_shards", "response_policy:agg_logical_and"},
				Run:   executor.Bind(f.scriptExists),
				Usage: "sha1 ...", Summary: "Tells which of the scripts are cached."},
			{Name: "flush", Arity: -2, Flags: command.NoScript, Tips: command.OnEveryNode, Replay: command.ReplaySkip, Run: executor.Bind(f.scriptFlush),
				Usage: "[ASYNC | SYNC]", Summary: "Empties the cache."},
			killRow(script.KindScript, "Stops the scripts that have run for too long, and drops their writes."),
			{Name: "debug", Arity: 3, Flags: command.NoScript, Run: executor.Bind(scriptDebug),
				Usage: "<YES | SYNC | NO>", Summary: "Accepts only NO: there is no script debugger."},
			command.HelpRow(),
		}}},
	))
}

// scriptRunnerRows declares a command that runs Lua, and its read-only form.
func scriptRunnerRows(name, subject string, run command.Handler, flagsOf func([][]byte) (script.Flags, bool), summary string) []command.Spec {
	const flags = command.NoScript | command.Stale | command.SkipMonitor | command.NoMandatoryKeys
	usage := subject + " numkeys [key ...] [arg ...]"
	written, read := command.KeysCountedAt(2, command.KeyRW|command.KeyAccess|command.KeyUpdate), command.KeysCountedAt(2, command.KeyRO|command.KeyAccess)
	return []command.Spec{
		{Name: name, Arity: -3, Flags: flags, MayWrite: true, RunsScript: true, ScriptFlags: flagsOf, Keys: []command.KeySpec{written}, Run: run,
			Usage: usage, Summary: summary + " as one transaction."},
		{Name: name + "_ro", Arity: -3, Flags: flags | command.ReadOnly, RunsScript: true, Keys: []command.KeySpec{read}, Run: run,
			Usage: usage, Summary: summary + " that does not write."},
	}
}

func flagsOfSource(args [][]byte) (script.Flags, bool) { return script.FlagsOf(args[1]), true }

func (f *family) flagsOfCached(args [][]byte) (script.Flags, bool) {
	if cached := f.cache.Find(args[1]); cached != nil {
		return cached.Flags, true
	}
	return 0, false
}

// scriptRequest splits the arguments of EVAL or FCALL at the number of keys.
func scriptRequest(c *executor.Call, keyCount int64) (script.Request, error) {
	rest := c.Args[3:]
	switch {
	case keyCount > int64(len(rest)):
		return script.Request{}, command.Error("ERR Number of keys can't be greater than number of args")
	case keyCount < 0:
		return script.Request{}, command.Error("ERR Number of keys can't be negative")
	}
	return script.Request{Command: c.Args, Keys: rest[:keyCount], Args: rest[keyCount:], ReadOnly: c.Spec.Has(command.ReadOnly), Out: c.Out}, nil
}

func killRow(kind script.Kind, summary string) command.Spec {
	return command.Spec{
		Name: "kill", Arity: 2, Flags: command.NoScript | command.AllowBusy, Summary: summary,
		Tips: []string{"request_policy:all_shards", "response_policy:one_succeeded"},
		Run: executor.Bind(func(c *executor.Call) error {
			c.Out.OK()
			return c.Executor.Scripts.Kill(kind)
		}),
	}
}

const errNoScript command.Error = "NOSCRIPT No matching script. Please use EVAL."

// minScriptCacheBytes is the cache's size under any budget.
const minScriptCacheBytes = 16 << 20

func (f *family) cacheScript(c *executor.Call, source []byte, loaded bool) (*script.Script, error) {
	return f.cache.Add(source, loaded, max(minScriptCacheBytes, c.Config().MaxMemory/32))
}

func (f *family) eval(c *executor.Call) error {
	stays := c.Within == command.WithinReplay // A Redis that logged scripts never forgot one.
	return evaluate(c, func() (*script.Script, error) { return f.cacheScript(c, c.Args[1], stays) })
}

func (f *family) evalSHA(c *executor.Call) error {
	if len(c.Args[1]) != script.SHALength {
		return errNoScript
	}
	return evaluate(c, func() (*script.Script, error) {
		if found := f.cache.Find(c.Args[1]); found != nil {
			return found, nil
		}
		return nil, errNoScript
	})
}

func evaluate(c *executor.Call, find func() (*script.Script, error)) error {
	keyCount, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	request, err := scriptRequest(c, keyCount)
	if err != nil {
		return err
	}
	found, err := find()
	if err != nil {
		return err
	}
	return c.RunScript(found.Flags, &request, func(engine *script.Engine) error { return engine.Eval(found, &request) })
}

func (f *family) scriptLoad(c *executor.Call) error {
	loaded, err := f.cacheScript(c, c.Args[2], true)
	if err == nil {
		c.Out.BulkString(loaded.SHA)
	}
	return err
}

func (f *family) scriptExists(c *executor.Call) error {
	c.Out.Array(len(c.Args) - 2)
	for _, sha := range c.Args[2:] {
		c.Out.Flag(f.cache.Find(sha) != nil)
	}
	return nil
}

func (f *family) scriptFlush(c *executor.Call) error {
	if !command.IsFlushMode(c.Args[2:]) {
		return command.Error("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	f.cache.Flush()
	c.Out.OK()
	return nil
}

func scriptDebug(c *executor.Call) error {
	switch mode := c.Args[2]; {
	case c.Within == command.WithinExec:
		return command.Error("ERR SCRIPT DEBUG must be called outside a pipeline")
	case command.Is(mode, "YES"), command.Is(mode, "SYNC"):
		return command.Error("ERR cairn does not support the script debugger")
	case !command.Is(mode, "NO"):
		return command.Error("ERR Use SCRIPT DEBUG YES/SYNC/NO")
	}
	c.Out.OK()
	return nil
}

package process

import (
	"fmt"
	"time"

	"cairn/codec"
	"cairn/dump"
	"cairn/server/command"
	"cairn/server/executor"
	"cairn/server/version"
	"cairn/types"
	"cairn/types/kinds"
)

func debugRows() []command.Spec {
	const loads = command.Admin | command.NoScript | command.NoAsyncLoading
	const refused = "Fails, since there are no modules."
	return command.Group("server", []command.Spec{
		{Name: "debug", Arity: -2, Flags: command.Admin | command.NoScript | command.Loading | command.Stale, Run: executor.Bind(debugCommand),
			Usage: "subcommand [arg ...]", Summary: "Helps with tests, if enable-debug-command allows it."},
		{Name: "module", Arity: -2, Summary: "Holds the commands about modules.", Subcommands: []command.Spec{
			{Name: "list", Arity: 2, Flags: command.Admin | command.NoScript, Tips: []string{"nondeterministic_output_order"}, Run: executor.Bind(moduleList),
				Summary: "Returns an empty list."},
			{Name: "load", Arity: -3, Flags: loads, Run: executor.Bind(refuseModule), Usage: "path [arg ...]", Summary: refused},
			{Name: "loadex", Arity: -3, Flags: loads, Run: executor.Bind(refuseModule), Usage: "path [arg ...]", Summary: refused},
			{Name: "unload", Arity: 3, Flags: loads, Run: executor.Bind(refuseModule), Usage: "name", Summary: refused},
			command.HelpRow(),
		}},
		{Name: "lolwut", Arity: -1, Flags: command.ReadOnly | command.Fast, Run: executor.Bind(lolwut), Usage: "[VERSION version]",
			Summary: "Draws a cairn, and gives the version."},
	})
}

func moduleList(c *executor.Call) error {
	c.Out.Array(0)
	return nil
}

func refuseModule(*executor.Call) error {
	return command.Error("ERR MODULE command not allowed. cairn does not support modules.")
}

func lolwut(c *executor.Call) error {
	if len(c.Args) > 2 && command.Is(c.Args[1], "VERSION") {
		if _, err := command.ParseInt(c.Args[2]); err != nil {
			return err
		}
	}
	c.Out.Text("    ()\n   (__)\n  (____)\n (______)\n\ncairn " + version.Cairn + ", as Redis ver. " + version.Redis + "\n")
	return nil
}

func debugCommand(c *executor.Call) error {
	if !c.Passes(c.Config().EnableDebugCommand) {
		return command.Error(`ERR DEBUG command not allowed. If the enable-debug-command option is set to "local", you can run it from a ` +
			"local connection, otherwise you need to set this option in the configuration file, and then restart the server.")
	}
	switch name, args := c.Args[1], c.Args[2:]; {
	case command.Is(name, "HELP") && len(args) == 0:
		c.Out.Statuses(c.Out.Array, []string{
			"DEBUG <subcommand> [<arg> [value] [opt] ...]. Subcommands are:",
			"LOG message", "    Writes a message to the server's log.",
			"LOOSEN <0 | 1>", "    Has edits of collections use a record for each member at random, as if memory were short.",
			"OBJECT key", "    Gives a value's encoding, and its size in a snapshot.",
			"RELOAD", "    Writes all changes to the tables and empties the cache, so that values are next read from disk.",
			"SET-ACTIVE-EXPIRE <0 | 1>", "    Stops or starts the deletion of expired keys that nobody reads.",
			"SET-ALLOW-ACCESS-EXPIRED <0 | 1>", "    With 1, no deadline passes, and what has expired but is not yet deleted can be used.",
			"SLEEP seconds", "    Holds up all access to the data.",
			"HELP", "    Describes the subcommands.",
		})
		return nil
	case command.Is(name, "OBJECT") && len(args) == 1:
		return c.ReadStore(args, func() error { return describeObject(c, args[0]) })
	case command.Is(name, "SLEEP") && len(args) == 1:
		seconds, _, _ := codec.Strtod(args[0])
		if err := sleepAlone(c, time.Duration(min(seconds, 1e9)*float64(time.Second))); err != nil {
			return err
		}
	case command.Is(name, "SET-ACTIVE-EXPIRE") && len(args) == 1:
		on, _ := codec.ParseInt(args[0])
		c.Executor.Pause.SweeperOff.Store(on == 0)
	case command.Is(name, "SET-ALLOW-ACCESS-EXPIRED") && len(args) == 1:
		on, _ := codec.ParseInt(args[0])
		if err := allowAccessToExpired(c, on != 0); err != nil {
			return err
		}
	case command.Is(name, "RELOAD") && len(args) == 0:
		if err := c.Executor.Store.EmptyCache(); err != nil {
			return err
		}
	case command.Is(name, "LOOSEN") && len(args) == 1:
		on, _ := codec.ParseInt(args[0])
		c.Executor.Store.LoosenAtRandom(on != 0)
	case command.Is(name, "LOG") && len(args) == 1:
		c.Executor.Log.Warn("DEBUG LOG", "message", string(args[0]))
	default:
		return command.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. cairn supports only those in DEBUG HELP.", command.QuoteArg(name, 128))
	}
	c.Out.OK()
	return nil
}

// describeObject leaves out Redis's address and access time, which do not exist here.
func describeObject(c *executor.Call, name []byte) error {
	key := c.Tx.Key(name)
	if !kinds.HasValue(key) {
		return types.ErrNoSuchKey
	}
	size, err := dump.ValueBytes(key)
	c.Out.Status(fmt.Sprintf("Value at:0x0 refcount:1 encoding:%s serializedlength:%d", kinds.Encoding(key, name, c.Config()), size))
	return err
}

// sleepAlone holds the whole store, as Redis's one thread does. A shutdown ends it.
func sleepAlone(c *executor.Call, duration time.Duration) error {
	return c.ReadStore(nil, func() error {
		c.Tx.LockStore()
		select {
		case <-time.After(duration):
		case <-c.Executor.Life.Stopping.Done():
		}
		return nil
	})
}

// allowAccessToExpired holds the whole store, so that the change falls between transactions.
func allowAccessToExpired(c *executor.Call, allow bool) error {
	return c.ReadStore(nil, func() error {
		if c.Tx.LockStore(); allow {
			c.Executor.Store.SuspendExpiry()
		} else {
			c.Executor.Store.ResumeExpiry()
		}
		return nil
	})
}

package server

import (
	"fmt"
	"time"

	"cairn/codec"
	"cairn/dump"
	"cairn/storage"
	"cairn/types"
)

func init() {
	const loads = admin | noScript | noAsyncLoading
	const refused = "Fails, since there are no modules."
	register("server", []command{
		{name: "debug", arity: -2, flags: admin | noScript | loading | stale, run: debugCommand,
			usage: "subcommand [arg ...]", summary: "Helps with tests, if enable-debug-command allows it."},
		{name: "module", arity: -2, summary: "Holds the commands about modules.", subcommands: []command{
			{name: "list", arity: 2, flags: admin | noScript, tips: []string{"nondeterministic_output_order"}, run: moduleList,
				summary: "Returns an empty list."},
			{name: "load", arity: -3, flags: loads, run: refuseModule, usage: "path [arg ...]", summary: refused},
			{name: "loadex", arity: -3, flags: loads, run: refuseModule, usage: "path [arg ...]", summary: refused},
			{name: "unload", arity: 3, flags: loads, run: refuseModule, usage: "name", summary: refused},
			helpRow(),
		}},
		{name: "lolwut", arity: -1, flags: readonly | fast, run: lolwut, usage: "[VERSION version]", summary: "Draws a cairn, and gives the version."},
	})
}

func moduleList(c *call) error {
	c.out.Array(0)
	return nil
}

func refuseModule(*call) error {
	return replyError("ERR MODULE command not allowed. cairn does not support modules.")
}

func lolwut(c *call) error {
	if len(c.args) > 2 && is(c.args[1], "VERSION") {
		if _, err := parseInt(c.args[2]); err != nil {
			return err
		}
	}
	c.out.Text("    ()\n   (__)\n  (____)\n (______)\n\ncairn " + Version + ", as Redis ver. " + redisVersion + "\n")
	return nil
}

func debugCommand(c *call) error {
	if err := c.client.admitDebug(); err != nil {
		return err
	}
	switch name, args := c.args[1], c.args[2:]; {
	case is(name, "HELP") && len(args) == 0:
		c.statuses(c.out.Array, []string{
			"DEBUG <subcommand> [<arg> [value] [opt] ...]. Subcommands are:",
			"LOG message", "    Writes a message to the server's log.",
			"OBJECT key", "    Gives a value's encoding, and its size in a snapshot.",
			"SET-ACTIVE-EXPIRE <0 | 1>", "    Stops or starts the deletion of expired keys that nobody reads.",
			"SLEEP seconds", "    Holds up all access to the data.",
			"HELP", "    Describes the subcommands.",
		})
		return nil
	case is(name, "OBJECT") && len(args) == 1:
		return c.readStore(args, func() error { return c.describeObject(args[0]) })
	case is(name, "SLEEP") && len(args) == 1:
		seconds, _, _ := codec.Strtod(args[0])
		if err := c.sleepAlone(time.Duration(min(seconds, 1e9) * float64(time.Second))); err != nil {
			return err
		}
	case is(name, "SET-ACTIVE-EXPIRE") && len(args) == 1:
		on, _ := codec.ParseInt(args[0])
		c.server.operations.pause.sweeperOff.Store(on == 0)
	case is(name, "LOG") && len(args) == 1:
		c.server.log.Warn("DEBUG LOG", "message", string(args[0]))
	default:
		return errorf("ERR unknown subcommand or wrong number of arguments for '%s'. cairn supports only those in DEBUG HELP.", quoteArg(name, 128))
	}
	c.out.OK()
	return nil
}

// describeObject leaves out Redis's address and access time, which do not exist here.
func (c *call) describeObject(name []byte) error {
	key := c.tx.Key(name)
	if !dump.HasValue(key) {
		return types.ErrNoSuchKey
	}
	size, err := dump.ValueBytes(key)
	c.out.Status(fmt.Sprintf("Value at:0x0 refcount:1 encoding:%s serializedlength:%d", c.encodingOf(key, name), size))
	return err
}

// sleepAlone holds the whole store, as Redis's one thread does. A shutdown ends it.
func (c *call) sleepAlone(duration time.Duration) error {
	return c.readStore(nil, func() error {
		c.tx.LockStore()
		select {
		case <-time.After(duration):
		case <-c.server.stopping.Done():
		}
		return nil
	})
}

// readStore gives a transaction to a command whose row asks for none, unless it runs within one.
func (c *call) readStore(keys [][]byte, body func() error) error {
	if c.within != topLevel {
		return body()
	}
	return c.tx.Run(storage.Read, c.client.db, keys, body)
}

package keyspace

import (
	"cairn/server/command"
	"cairn/storage"
	"cairn/types/kinds"
)

func objectRows() []command.Spec {
	row := func(name string, describe func(*command.Call, storage.Key) error, summary string) command.Spec {
		return command.Spec{Name: name, Arity: 3, Flags: command.ReadOnly, Keys: []command.KeySpec{command.KeyAt(2, command.KeyRO)}, Tips: []string{"nondeterministic_output"},
			Lookups: command.LooksUpNothing, Usage: "key", Summary: summary, Run: func(c *command.Call) error {
				if key := c.Tx.Key(c.Args[2]); key.Exists() {
					return describe(c, key)
				}
				c.Out.Null()
				return nil
			}}
	}
	return command.Group("generic", []command.Spec{
		{Name: "object", Arity: -2, Summary: "Holds the commands about how a value is kept.", Subcommands: []command.Spec{
			row("encoding", objectEncoding, "Names the form that Redis would give such a value."),
			row("refcount", objectRefCount, "Returns 1, since no value is shared."),
			row("idletime", objectIdleTime, "Fails, since the times of reads are not recorded."),
			row("freq", objectFreq, "Fails, since reads are not counted."),
			command.HelpRow(),
		}},
	})
}

func objectEncoding(c *command.Call, key storage.Key) error {
	c.Out.BulkString(kinds.Encoding(key, c.Args[2], c.Config()))
	return nil
}

func objectRefCount(c *command.Call, _ storage.Key) error {
	c.Out.Int(1)
	return nil
}

func objectIdleTime(*command.Call, storage.Key) error {
	return command.Error("ERR cairn evicts nothing, idle time not tracked.")
}

func objectFreq(*command.Call, storage.Key) error {
	return command.Error("ERR An LFU maxmemory policy is not selected, access frequency not tracked. " +
		"Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust.")
}

package keyspace

import (
	"cairn/codec"
	"cairn/server/command"
	"cairn/storage"
	"cairn/types"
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
	c.Out.BulkString(EncodingOf(c, key, c.Args[2]))
	return nil
}

// EncodingOf names the form that Redis would give a value.
func EncodingOf(c *command.Call, key storage.Key, name []byte) string {
	config := c.Config()
	return types.Encoding(key, len(name), func(setting string) int64 {
		limit, _ := codec.ParseInt([]byte(config.Get(setting)[0].Value)) // The setting has been validated.
		return limit
	})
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

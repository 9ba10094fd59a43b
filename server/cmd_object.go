package server

import (
	"cairn/codec"
	"cairn/storage"
	"cairn/types"
)

func init() {
	row := func(name string, describe func(*call, storage.Key) error, summary string) command {
		return command{name: name, arity: 3, flags: readonly, keys: []keySpec{keyAt(2, keyRO)}, tips: []string{"nondeterministic_output"},
			usage: "key", summary: summary, run: func(c *call) error {
				if key := c.tx.Key(c.args[2]); key.Exists() {
					return describe(c, key)
				}
				c.out.Null()
				return nil
			}}
	}
	register("generic", []command{
		{name: "object", arity: -2, summary: "Holds the commands about how a value is kept.", subcommands: []command{
			row("encoding", objectEncoding, "Names the form that Redis would give such a value."),
			row("refcount", objectRefCount, "Returns 1, since no value is shared."),
			row("idletime", objectIdleTime, "Fails, since the times of reads are not recorded."),
			row("freq", objectFreq, "Fails, since reads are not counted."),
			helpRow(),
		}},
	})
}

func objectEncoding(c *call, key storage.Key) error {
	c.out.BulkString(c.encodingOf(key, c.args[2]))
	return nil
}

func (c *call) encodingOf(key storage.Key, name []byte) string {
	config := c.server.config.Load()
	return types.Encoding(key, len(name), func(setting string) int64 {
		limit, _ := codec.ParseInt([]byte(config.Get(setting)[0].Value)) // The setting has been validated.
		return limit
	})
}

func objectRefCount(c *call, _ storage.Key) error {
	c.out.Int(1)
	return nil
}

func objectIdleTime(*call, storage.Key) error {
	return replyError("ERR cairn evicts nothing, idle time not tracked.")
}

func objectFreq(*call, storage.Key) error {
	return replyError("ERR An LFU maxmemory policy is not selected, access frequency not tracked. " +
		"Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust.")
}

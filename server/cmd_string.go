package server

import (
	"cairn/storage"
	"cairn/types"
)

func init() {
	read := firstKey(keyRO | keyAccess)
	register("string", []command{
		{name: "get", arity: 2, flags: readonly | fast, keys: read, run: get,
			usage: "key", summary: "Returns a key's string."},
		{name: "getdel", arity: 2, flags: write | fast, keys: firstKey(keyRW | keyAccess | keyDelete), run: getdel,
			usage: "key", summary: "Returns a key's string and deletes the key."},
		{name: "getex", arity: -2, flags: write | fast, keys: firstKey(keyRW | keyAccess | keyUpdate), run: getex,
			usage: "key [" + expiryUsage + " | PERSIST]", summary: "Returns a key's string and changes its deadline."},
		{name: "mget", arity: -2, flags: readonly | fast, keys: []keySpec{keysFrom(1, 1, keyRO|keyAccess)},
			tips: []string{"request_policy:multi_shard"}, run: mget,
			usage: "key ...", summary: "Returns the strings of several keys."},
		{name: "strlen", arity: 2, flags: readonly | fast, keys: firstKey(keyRO), run: strlen,
			usage: "key", summary: "Returns a string's length in bytes."},
		{name: "digest", arity: 2, flags: readonly | fast, keys: read, run: digestString,
			usage: "key", summary: "Returns a string's XXH3 hash, for IFDEQ and IFDNE."},
		{name: "getrange", arity: 4, flags: readonly, keys: read, run: getrange,
			usage: "key start end", summary: "Returns part of a string."},
		{name: "substr", arity: 4, flags: readonly, keys: read, run: getrange,
			usage: "key start end", summary: "Returns part of a string, exactly as GETRANGE does."},
		{name: "setrange", arity: 4, flags: write | denyOOM, keys: firstKey(keyRW | keyUpdate), run: setrange,
			usage: "key offset value", summary: "Overwrites part of a string, padding it with zeros if it is too short."},
		{name: "append", arity: 3, flags: write | denyOOM | fast, keys: firstKey(keyRW | keyInsert), run: appendString,
			usage: "key value", summary: "Adds bytes to the end of a string."},
	})
}

func get(c *call) error {
	_, err := c.getString()
	return err
}

// getString replies with the string of the command's first key, and returns that key.
func (c *call) getString() (storage.Key, error) {
	s, err := types.OpenString(c.tx, c.args[1])
	if err == nil {
		c.replyString(s)
	}
	return s.Key, err
}

// replyString writes a whole string, or null for a missing key.
func (c *call) replyString(s types.String) {
	if s.Key.Exists() {
		c.replyRange(s, 0, s.Len())
	} else {
		c.out.Null()
	}
}

func (c *call) replyRange(s types.String, from, to int) {
	c.out.BeginBulk(to - from)
	for piece := range s.Pieces(from, to) {
		c.out.Raw(piece)
	}
	c.out.EndBulk()
}

func getdel(c *call) error {
	key, err := c.getString()
	if err == nil {
		key.Delete()
	}
	return err
}

func getex(c *call) error {
	var expiry expiryOption
	for args := c.args[2:]; len(args) > 0; {
		used := expiry.take(args, "PERSIST")
		if args = args[used:]; used == 0 {
			return errSyntax
		}
	}
	key, err := c.getString()
	if err != nil || !key.Exists() {
		return err
	}
	switch deadline, err := expiry.deadline(c); {
	case err != nil:
		return err
	case deadline != 0:
		types.ExpireAt(key, deadline)
	case expiry.timeless:
		types.Persist(key)
	}
	return nil
}

func mget(c *call) error {
	c.out.Array(len(c.args) - 1)
	for _, name := range c.args[1:] {
		s, err := types.OpenString(c.tx, name)
		if err == nil {
			c.replyString(s)
		} else {
			c.out.Null()
		}
		s.Key.Release()
	}
	return nil
}

func strlen(c *call) error {
	s, err := types.OpenString(c.tx, c.args[1])
	if err == nil {
		c.out.Int(s.Len())
	}
	return err
}

func digestString(c *call) error {
	s, err := types.OpenString(c.tx, c.args[1])
	if err == nil {
		c.out.BulkOrNull(s.Digest(), s.Key.Exists())
	}
	return err
}

func getrange(c *call) error {
	start, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	end, err := parseInt(c.args[3])
	if err != nil {
		return err
	}
	s, err := types.OpenString(c.tx, c.args[1])
	if err != nil {
		return err
	}
	from, to := s.Range(start, end)
	c.replyRange(s, from, to)
	return nil
}

func setrange(c *call) error {
	offset, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return replyError("ERR offset is out of range")
	}
	s, err := types.OpenString(c.tx, c.args[1])
	if err != nil {
		return err
	}
	if len(c.args[3]) > 0 {
		err = s.SetRange(offset, c.args[3], c.maxStringBytes())
	}
	c.out.Int(s.Len())
	return err
}

func appendString(c *call) error {
	s, err := types.OpenString(c.tx, c.args[1])
	if err != nil {
		return err
	}
	err = s.SetRange(int64(s.Len()), c.args[2], c.maxStringBytes())
	c.out.Int(s.Len())
	return err
}

func (c *call) maxStringBytes() int64 { return c.server.config.Load().ProtoMaxBulkLen }

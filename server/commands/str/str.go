package str

import (
	"cairn/server/command"
	"cairn/storage"
	"cairn/types"
	"cairn/types/str"
)

func strRows() []command.Spec {
	read := command.FirstKey(command.KeyRO | command.KeyAccess)
	return command.Group("string", []command.Spec{
		{Name: "get", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: read, Run: get,
			Usage: "key", Summary: "Returns a key's string."},
		{Name: "getdel", Arity: 2, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyAccess | command.KeyDelete),
			Lookups: command.LooksUpFirst, Run: getdel,
			Echo: command.EchoDel, Usage: "key", Summary: "Returns a key's string and deletes the key."},
		{Name: "getex", Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyAccess | command.KeyUpdate),
			Lookups: command.LooksUpFirst, Run: getex,
			Echo: command.EchoDeadline, Usage: "key [" + command.ExpiryUsage + " | PERSIST]", Summary: "Returns a key's string and changes its deadline."},
		{Name: "mget", Arity: -2, Flags: command.ReadOnly | command.Fast, Keys: []command.KeySpec{command.KeysFrom(1, 1, command.KeyRO|command.KeyAccess)},
			Tips: []string{"request_policy:multi_shard"}, Run: mget,
			Usage: "key ...", Summary: "Returns the strings of several keys."},
		{Name: "strlen", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.KeyRO), Run: strlen,
			Usage: "key", Summary: "Returns a string's length in bytes."},
		{Name: "digest", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: read, Run: digestString,
			Usage: "key", Summary: "Returns a string's XXH3 hash, for IFDEQ and IFDNE."},
		{Name: "getrange", Arity: 4, Flags: command.ReadOnly, Keys: read, Run: getrange,
			Usage: "key start end", Summary: "Returns part of a string."},
		{Name: "substr", Arity: 4, Flags: command.ReadOnly, Keys: read, Run: getrange,
			Usage: "key start end", Summary: "Returns part of a string, exactly as GETRANGE does."},
		{Name: "setrange", Arity: 4, Flags: command.Write | command.DenyOOM, Keys: command.FirstKey(command.KeyRW | command.KeyUpdate), Run: setrange,
			Usage: "key offset value", Summary: "Overwrites part of a string, padding it with zeros if it is too short."},
		{Name: "append", Arity: 3, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyInsert),
			Run:   appendString,
			Usage: "key value", Summary: "Adds bytes to the end of a string."},
	})
}

func get(c *command.Call) error {
	_, err := getString(c)
	return err
}

// getString replies with the string of the command's first key, and returns that key.
func getString(c *command.Call) (storage.Key, error) {
	s, err := str.Open(c.Tx, c.Args[1])
	if err == nil {
		replyString(c, s)
	}
	return s.Key, err
}

// replyString writes a whole string, or null for a missing key.
func replyString(c *command.Call, s str.String) {
	if s.Key.Exists() {
		replyRange(c, s, 0, s.Len())
	} else {
		c.Out.Null()
	}
}

func replyRange(c *command.Call, s str.String, from, to int) {
	c.Out.BeginBulk(to - from)
	for piece := range s.Pieces(from, to) {
		c.Out.Raw(piece)
	}
	c.Out.EndBulk()
}

func getdel(c *command.Call) error {
	key, err := getString(c)
	if err == nil {
		key.Delete()
	}
	return err
}

func getex(c *command.Call) error {
	var expiry command.ExpiryOption
	for args := c.Args[2:]; len(args) > 0; {
		used := expiry.Take(args, "PERSIST")
		args = args[used:]
		if used == 0 {
			return command.ErrSyntax
		}
	}
	key, err := getString(c)
	if err != nil || !key.Exists() {
		return err
	}
	switch deadline, err := expiry.Deadline(c); {
	case err != nil:
		return err
	case deadline != 0:
		types.ExpireAt(key, deadline)
	case expiry.Timeless:
		types.Persist(key)
	}
	return nil
}

func mget(c *command.Call) error {
	c.Out.Array(len(c.Args) - 1)
	for _, name := range c.Args[1:] {
		s, err := str.Open(c.Tx, name)
		if err == nil {
			replyString(c, s)
		} else {
			c.Out.Null()
		}
		s.Key.Release()
	}
	return nil
}

func strlen(c *command.Call) error {
	s, err := str.Open(c.Tx, c.Args[1])
	if err == nil {
		c.Out.Int(s.Len())
	}
	return err
}

func digestString(c *command.Call) error {
	s, err := str.Open(c.Tx, c.Args[1])
	if err == nil {
		c.Out.BulkOrNull(s.Digest(), s.Key.Exists())
	}
	return err
}

func getrange(c *command.Call) error {
	start, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	end, err := command.ParseInt(c.Args[3])
	if err != nil {
		return err
	}
	s, err := str.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	from, to := s.Range(start, end)
	replyRange(c, s, from, to)
	return nil
}

func setrange(c *command.Call) error {
	offset, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return command.Error("ERR offset is out of range")
	}
	s, err := str.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	if len(c.Args[3]) > 0 {
		err = s.SetRange(offset, c.Args[3], c.MaxStringBytes())
	}
	c.Out.Int(s.Len())
	return err
}

func appendString(c *command.Call) error {
	s, err := str.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	err = s.SetRange(int64(s.Len()), c.Args[2], c.MaxStringBytes())
	c.Out.Int(s.Len())
	return err
}

package keyspace

import (
	"bytes"

	"cairn/server/command"
	"cairn/types"
)

const errSameKey command.Error = "ERR source and destination objects are the same"

func keyRows() []command.Spec {
	summed := []string{"request_policy:multi_shard", "response_policy:agg_sum"}
	removed, inspected := []command.KeySpec{command.KeysFrom(1, 1, command.KeyRM|command.KeyDelete)}, []command.KeySpec{command.KeysFrom(1, 1, command.KeyRO)}
	renamed := command.KeyAt(1, command.KeyRW|command.KeyAccess|command.KeyDelete)
	return command.Group("generic", []command.Spec{
		{Name: "del", Arity: -2, Flags: command.Write, Keys: removed, Tips: summed, Run: deleteKeys,
			Usage: "key ...", Summary: "Deletes keys."},
		{Name: "unlink", Arity: -2, Flags: command.Write | command.Fast, Keys: removed, Tips: summed, Run: deleteKeys,
			Usage: "key ...", Summary: "Deletes keys, exactly as DEL does."},
		{Name: "exists", Arity: -2, Flags: command.ReadOnly | command.Fast, Keys: inspected, Tips: summed, Run: countExisting,
			Usage: "key ...", Summary: "Counts how many of the keys exist."},
		{Name: "touch", Arity: -2, Flags: command.ReadOnly | command.Fast, Keys: inspected, Tips: summed, Run: countExisting,
			Usage: "key ...", Summary: "Counts how many of the keys exist, exactly as EXISTS does."},
		{Name: "rename", Arity: 3, Flags: command.Write, Keys: []command.KeySpec{renamed, command.KeyAt(2, command.KeyOW|command.KeyUpdate)},
			Event: "rename_to", Run: renameKey,
			Usage: "key newkey", Summary: "Renames a key, replacing any key of the new name."},
		{Name: "renamenx", Arity: 3, Flags: command.Write | command.Fast, Keys: []command.KeySpec{renamed, command.KeyAt(2, command.KeyOW|command.KeyInsert)},
			Event: "rename_to", Run: renameKeyIfFree,
			Usage: "key newkey", Summary: "Renames a key, unless the new name is taken."},
		{Name: "move", Arity: 3, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyAccess | command.KeyUpdate),
			Event: "move_to", Databases: databasesFrom(2), Run: moveKey,
			Usage: "key db", Summary: "Moves a key to another database, unless its name is taken there."},
		{Name: "copy", Arity: -3, Flags: command.Write | command.DenyOOM,
			Keys:  []command.KeySpec{command.KeyAt(1, command.KeyRO|command.KeyAccess), command.KeyAt(2, command.KeyOW|command.KeyUpdate)},
			Event: "copy_to", Databases: databasesFrom(3), Run: copyKey,
			Usage: "source destination [DB destination-db] [REPLACE]", Summary: "Copies a key's value and deadline."},
	})
}

func deleteKeys(c *command.Call) error {
	return countKeys(c, func(name []byte) bool {
		lost := c.Tx.DiscardIfLost(c.Tx.DB(), name)
		key := c.Tx.Key(name)
		defer key.Release()
		return key.Delete() || lost
	})
}

func countExisting(c *command.Call) error {
	return countKeys(c, func(name []byte) bool {
		key := c.Tx.Key(name)
		defer key.Release()
		return key.Exists()
	})
}

// countKeys applies action to each key, and replies with how often it reported true.
func countKeys(c *command.Call, action func(name []byte) bool) error {
	count := 0
	for _, name := range c.Args[1:] {
		if action(name) {
			count++
		}
	}
	c.Out.Int(count)
	return nil
}

func renameKey(c *command.Call) error {
	_, err := rename(c, true)
	c.Out.OK()
	return err
}

func renameKeyIfFree(c *command.Call) error {
	renamed, err := rename(c, false)
	c.Out.Flag(renamed)
	return err
}

func rename(c *command.Call, replace bool) (renamed bool, err error) {
	from := c.Tx.Key(c.Args[1])
	if !from.Exists() {
		return false, types.ErrNoSuchKey
	}
	to := c.OpenTarget(c.Tx.DB(), c.Args[2], replace)
	if bytes.Equal(c.Args[1], c.Args[2]) || !command.ClaimKey(to, replace) {
		return false, nil
	}
	from.MoveTo(to, "rename_from")
	return true, nil
}

func moveKey(c *command.Call) error {
	if err := c.RefuseInCluster("MOVE"); err != nil {
		return err
	}
	db, err := c.ParseDB(c.Args[2])
	if err != nil {
		return err
	}
	if db == c.Tx.DB() {
		return errSameKey
	}
	from, to := c.Tx.Key(c.Args[1]), c.Tx.KeyIn(db, c.Args[1])
	movable := from.Exists() && !to.Exists()
	if movable {
		from.MoveTo(to, "move_from")
	}
	c.Out.Flag(movable)
	return nil
}

// databasesFrom is for a command that uses the selected database, and any that its arguments from first on name.
func databasesFrom(first int) func([][]byte, int) []int {
	return func(args [][]byte, selected int) []int {
		return append(command.DatabasesNamed(args[first:]...), selected)
	}
}

func copyKey(c *command.Call) (err error) {
	db, replace := c.Tx.DB(), false
	for args := c.Args[3:]; len(args) > 0; args = args[1:] {
		switch {
		case command.Is(args[0], "REPLACE"):
			replace = true
		case command.Is(args[0], "DB") && len(args) > 1:
			args = args[1:]
			if db, err = c.ParseDB(args[0]); err != nil {
				return err
			}
		default:
			return command.ErrSyntax
		}
	}
	if db == c.Tx.DB() && bytes.Equal(c.Args[1], c.Args[2]) {
		return errSameKey
	}
	from := c.Tx.Key(c.Args[1])
	to := c.OpenTarget(db, c.Args[2], replace && from.Exists())
	copyable := from.Exists() && command.ClaimKey(to, replace)
	if copyable {
		from.CopyTo(to)
	}
	c.Out.Flag(copyable)
	return nil
}

package server

import (
	"bytes"

	"cairn/storage"
	"cairn/types"
)

const errSameKey replyError = "ERR source and destination objects are the same"

func init() {
	summed := []string{"request_policy:multi_shard", "response_policy:agg_sum"}
	removed, inspected := []keySpec{keysFrom(1, 1, keyRM|keyDelete)}, []keySpec{keysFrom(1, 1, keyRO)}
	renamed := keyAt(1, keyRW|keyAccess|keyDelete)
	register("generic", []command{
		{name: "del", arity: -2, flags: write, keys: removed, tips: summed, run: deleteKeys,
			usage: "key ...", summary: "Deletes keys."},
		{name: "unlink", arity: -2, flags: write | fast, keys: removed, tips: summed, run: deleteKeys,
			usage: "key ...", summary: "Deletes keys, exactly as DEL does."},
		{name: "exists", arity: -2, flags: readonly | fast, keys: inspected, tips: summed, run: countExisting,
			usage: "key ...", summary: "Counts how many of the keys exist."},
		{name: "touch", arity: -2, flags: readonly | fast, keys: inspected, tips: summed, run: countExisting,
			usage: "key ...", summary: "Counts how many of the keys exist, exactly as EXISTS does."},
		{name: "rename", arity: 3, flags: write, keys: []keySpec{renamed, keyAt(2, keyOW|keyUpdate)},
			event: "rename_to", run: renameKey,
			usage: "key newkey", summary: "Renames a key, replacing any key of the new name."},
		{name: "renamenx", arity: 3, flags: write | fast, keys: []keySpec{renamed, keyAt(2, keyOW|keyInsert)},
			event: "rename_to", run: renameKeyIfFree,
			usage: "key newkey", summary: "Renames a key, unless the new name is taken."},
		{name: "move", arity: 3, flags: write | fast, keys: firstKey(keyRW | keyAccess | keyUpdate),
			event: "move_to", run: moveKey,
			usage: "key db", summary: "Moves a key to another database, unless its name is taken there."},
		{name: "copy", arity: -3, flags: write | denyOOM, keys: []keySpec{keyAt(1, keyRO|keyAccess), keyAt(2, keyOW|keyUpdate)},
			event: "copy_to", run: copyKey,
			usage: "source destination [DB destination-db] [REPLACE]", summary: "Copies a key's value and deadline."},
	})
}

func deleteKeys(c *call) error {
	return c.countKeys(func(name []byte) bool {
		lost := c.tx.DiscardIfLost(c.tx.DB(), name)
		key := c.tx.Key(name)
		defer key.Release()
		return key.Delete() || lost
	})
}

func countExisting(c *call) error {
	return c.countKeys(func(name []byte) bool {
		key := c.tx.Key(name)
		defer key.Release()
		return key.Exists()
	})
}

// countKeys applies action to each key, and replies with how often it reported true.
func (c *call) countKeys(action func(name []byte) bool) error {
	count := 0
	for _, name := range c.args[1:] {
		if action(name) {
			count++
		}
	}
	c.out.Int(count)
	return nil
}

func renameKey(c *call) error {
	_, err := c.rename(true)
	c.out.OK()
	return err
}

func renameKeyIfFree(c *call) error {
	renamed, err := c.rename(false)
	c.out.Flag(renamed)
	return err
}

func (c *call) rename(replace bool) (renamed bool, err error) {
	from := c.tx.Key(c.args[1])
	if !from.Exists() {
		return false, types.ErrNoSuchKey
	}
	to := c.openTarget(c.tx.DB(), c.args[2], replace)
	if bytes.Equal(c.args[1], c.args[2]) || !claimKey(to, replace) {
		return false, nil
	}
	from.MoveTo(to, "rename_from")
	return true, nil
}

// openTarget opens a key that is about to be written. If its value does not matter, it may be one that damage has cost.
func (c *call) openTarget(db int, name []byte, replaced bool) storage.Key {
	if replaced {
		c.tx.DiscardIfLost(db, name)
	}
	return c.tx.KeyIn(db, name)
}

// claimKey reports whether a key may take another's value. Redis announces such
// a key as new even if it existed.
func claimKey(key storage.Key, replace bool) bool {
	if key.Exists() && replace {
		key.Raise("new")
	}
	return replace || !key.Exists()
}

func moveKey(c *call) error {
	if err := c.refuseInCluster("MOVE"); err != nil {
		return err
	}
	db, err := c.parseDB(c.args[2])
	if err != nil {
		return err
	}
	if db == c.tx.DB() {
		return errSameKey
	}
	from, to := c.tx.Key(c.args[1]), c.tx.KeyIn(db, c.args[1])
	movable := from.Exists() && !to.Exists()
	if movable {
		from.MoveTo(to, "move_from")
	}
	c.out.Flag(movable)
	return nil
}

func copyKey(c *call) (err error) {
	db, replace := c.tx.DB(), false
	for args := c.args[3:]; len(args) > 0; args = args[1:] {
		switch {
		case is(args[0], "REPLACE"):
			replace = true
		case is(args[0], "DB") && len(args) > 1:
			args = args[1:]
			if db, err = c.parseDB(args[0]); err != nil {
				return err
			}
		default:
			return errSyntax
		}
	}
	if db == c.tx.DB() && bytes.Equal(c.args[1], c.args[2]) {
		return errSameKey
	}
	from := c.tx.Key(c.args[1])
	to := c.openTarget(db, c.args[2], replace && from.Exists())
	copyable := from.Exists() && claimKey(to, replace)
	if copyable {
		from.CopyTo(to)
	}
	c.out.Flag(copyable)
	return nil
}

package server

import "cairn/types"

func init() {
	register("string", []command{
		{name: "get", arity: 2, flags: readonly | fast, keys: firstKey(keyRO | keyAccess), run: get,
			usage: "key", summary: "Returns a key's string."},
		{name: "set", arity: 3, flags: write | denyOOM, keys: firstKey(keyRW | keyAccess | keyUpdate | keyVariableFlags), run: set,
			usage: "key value", summary: "Makes a key a string, whatever it held."},
	})
}

func get(c *call) error {
	s, err := types.OpenString(c.tx, c.args[1])
	if err != nil {
		return err
	}
	c.replyString(s)
	return nil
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

func set(c *call) error {
	c.tx.Key(c.args[1]).SetBytes(types.TypeString, c.args[2], 0)
	c.out.OK()
	return nil
}

package bitmap

import (
	"math"

	"cairn/server/command"
	"cairn/types/bitmap"
)

const errBitOffset command.Error = "ERR bit offset is not an integer or out of range"

func bitmapRows() []command.Spec {
	read := command.FirstKey(command.KeyRO | command.KeyAccess)
	return command.Group("bitmap", []command.Spec{
		{Name: "setbit", Arity: 4, Flags: command.Write | command.DenyOOM, Keys: command.FirstKey(command.KeyRW | command.KeyAccess | command.KeyUpdate),
			Run:   setbit,
			Usage: "key offset value", Summary: "Sets or clears one bit of a string, and returns what it was."},
		{Name: "getbit", Arity: 3, Flags: command.ReadOnly | command.Fast, Keys: read, Run: getbit,
			Usage: "key offset", Summary: "Returns one bit of a string."},
		{Name: "bitcount", Arity: -2, Flags: command.ReadOnly, Keys: read, Run: bitcount,
			Usage: "key [start end [BYTE | BIT]]", Summary: "Counts a string's set bits."},
		{Name: "bitpos", Arity: -3, Flags: command.ReadOnly, Keys: read, Run: bitpos,
			Usage: "key bit [start [end [BYTE | BIT]]]", Summary: "Finds a string's first set or clear bit."},
		{Name: "bitop", Arity: -4, Flags: command.Write | command.DenyOOM, Event: "set", Run: bitop,
			Keys: []command.KeySpec{command.KeyAt(2, command.KeyOW|command.KeyUpdate), command.KeysFrom(3, 1, command.KeyRO|command.KeyAccess)},
			Echo: echoBitop, Usage: "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destkey key ...",
			Summary: "Combines strings bit by bit, and stores the result."},
	})
}

// parseBitOffset reads a number of units of so many bits.
func parseBitOffset(c *command.Call, arg []byte, unit int64) (int64, error) {
	// The margin lets the end of a field be computed, however long strings may be.
	offset, err := command.ParseIntBetween(arg, 0, (math.MaxInt64-128)/unit, errBitOffset)
	offset *= unit
	if err != nil || offset/8 >= c.MaxStringBytes() {
		return 0, errBitOffset
	}
	return offset, nil
}

func setbit(c *command.Call) error {
	offset, err := parseBitOffset(c, c.Args[2], 1)
	if err != nil {
		return err
	}
	bit, err := command.ParseIntBetween(c.Args[3], 0, 1, command.Error("ERR bit is not an integer or out of range"))
	if err != nil {
		return err
	}
	b, err := bitmap.Open(c.Tx, c.Args[1])
	if err == nil {
		c.Out.Flag(b.SetBit(offset, bit == 1))
	}
	return err
}

func getbit(c *command.Call) error {
	offset, err := parseBitOffset(c, c.Args[2], 1)
	if err != nil {
		return err
	}
	b, err := bitmap.Open(c.Tx, c.Args[1])
	if err == nil {
		c.Out.Flag(b.Bit(offset))
	}
	return err
}

// parseBitRange reads [start [end [BYTE | BIT]]]. With unitFirst, a bad unit is
// reported rather than a bad end.
func parseBitRange(args [][]byte, unitFirst bool) (r bitmap.Range, err error) {
	r.End = -1
	if len(args) > 3 {
		return r, command.ErrSyntax
	}
	if len(args) > 0 {
		if r.Start, err = command.ParseInt(args[0]); err != nil {
			return r, err
		}
	}
	if len(args) > 1 {
		r.End, err = command.ParseInt(args[1])
	}
	if len(args) > 2 && (err == nil || unitFirst) {
		r.InBits = command.Is(args[2], "BIT")
		if !r.InBits && !command.Is(args[2], "BYTE") {
			return r, command.ErrSyntax
		}
	}
	return r, err
}

func bitcount(c *command.Call) error {
	if len(c.Args) == 3 {
		return command.ErrSyntax
	}
	r, err := parseBitRange(c.Args[2:], false)
	if err != nil {
		return err
	}
	b, err := bitmap.Open(c.Tx, c.Args[1])
	if err == nil {
		c.Out.Int(b.CountBits(r))
	}
	return err
}

func bitpos(c *command.Call) error {
	bit, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	if bit != 0 && bit != 1 {
		return command.Error("ERR The bit argument must be 1 or 0.")
	}
	r, err := parseBitRange(c.Args[3:], true)
	if err != nil {
		return err
	}
	b, err := bitmap.Open(c.Tx, c.Args[1])
	if err == nil {
		c.Out.Int64(b.FindBit(bit == 1, r, len(c.Args) < 5))
	}
	return err
}

var bitOpNames = [...]string{
	bitmap.And: "AND", bitmap.Or: "OR", bitmap.Xor: "XOR", bitmap.Not: "NOT",
	bitmap.Diff: "DIFF", bitmap.Diff1: "DIFF1", bitmap.AndOr: "ANDOR", bitmap.One: "ONE",
}

func parseBitOp(arg []byte, sources int) (bitmap.Op, error) {
	for i, name := range bitOpNames {
		switch op := bitmap.Op(i); {
		case !command.Is(arg, name):
		case op == bitmap.Not && sources > 1:
			return 0, command.Error("ERR BITOP NOT must be called with a single source key.")
		case (op == bitmap.Diff || op == bitmap.Diff1 || op == bitmap.AndOr) && sources < 2:
			return 0, command.Errorf("ERR BITOP %s must be called with at least two source keys.", name)
		default:
			return op, nil
		}
	}
	return 0, command.ErrSyntax
}

// echoBitop sends the result of an operation that Valkey lacks.
func echoBitop(c *command.Call) {
	if command.Mentions(c.Args[1:2], "AND", "OR", "XOR", "NOT") {
		command.EchoAsSent(c)
	} else {
		command.EchoValue(c.Tx.Key(c.Args[2]))
	}
}

func bitop(c *command.Call) error {
	names := c.Args[3:]
	op, err := parseBitOp(c.Args[1], len(names))
	if err != nil {
		return err
	}
	sources := make([]bitmap.Bitmap, len(names))
	for i, name := range names {
		if sources[i], err = bitmap.Open(c.Tx, name); err != nil {
			return err
		}
	}
	c.Out.Int(op.Store(c.Tx.Key(c.Args[2]), sources))
	return nil
}

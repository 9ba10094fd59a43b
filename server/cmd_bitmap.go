package server

import (
	"math"

	"cairn/types"
)

const errBitOffset replyError = "ERR bit offset is not an integer or out of range"

func init() {
	read := firstKey(keyRO | keyAccess)
	register("bitmap", []command{
		{name: "setbit", arity: 4, flags: write | denyOOM, keys: firstKey(keyRW | keyAccess | keyUpdate), run: setbit,
			usage: "key offset value", summary: "Sets or clears one bit of a string, and returns what it was."},
		{name: "getbit", arity: 3, flags: readonly | fast, keys: read, run: getbit,
			usage: "key offset", summary: "Returns one bit of a string."},
		{name: "bitcount", arity: -2, flags: readonly, keys: read, run: bitcount,
			usage: "key [start end [BYTE | BIT]]", summary: "Counts a string's set bits."},
		{name: "bitpos", arity: -3, flags: readonly, keys: read, run: bitpos,
			usage: "key bit [start [end [BYTE | BIT]]]", summary: "Finds a string's first set or clear bit."},
		{name: "bitop", arity: -4, flags: write | denyOOM, event: "set", run: bitop,
			keys:    []keySpec{keyAt(2, keyOW|keyUpdate), keysFrom(3, 1, keyRO|keyAccess)},
			usage:   "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destkey key ...",
			summary: "Combines strings bit by bit, and stores the result."},
	})
}

// parseBitOffset reads a number of units of so many bits.
func (c *call) parseBitOffset(arg []byte, unit int64) (int64, error) {
	// The margin lets the end of a field be computed, however long strings may be.
	offset, err := parseIntBetween(arg, 0, (math.MaxInt64-128)/unit, errBitOffset)
	if offset *= unit; err != nil || offset/8 >= c.maxStringBytes() {
		return 0, errBitOffset
	}
	return offset, nil
}

func setbit(c *call) error {
	offset, err := c.parseBitOffset(c.args[2], 1)
	if err != nil {
		return err
	}
	bit, err := parseIntBetween(c.args[3], 0, 1, replyError("ERR bit is not an integer or out of range"))
	if err != nil {
		return err
	}
	s, err := types.OpenString(c.tx, c.args[1])
	if err == nil {
		c.out.Flag(s.SetBit(offset, bit == 1))
	}
	return err
}

func getbit(c *call) error {
	offset, err := c.parseBitOffset(c.args[2], 1)
	if err != nil {
		return err
	}
	s, err := types.OpenString(c.tx, c.args[1])
	if err == nil {
		c.out.Flag(s.Bit(offset))
	}
	return err
}

// parseBitRange reads [start [end [BYTE | BIT]]]. With unitFirst, a bad unit is
// reported rather than a bad end.
func parseBitRange(args [][]byte, unitFirst bool) (r types.BitRange, err error) {
	if r.End = -1; len(args) > 3 {
		return r, errSyntax
	}
	if len(args) > 0 {
		if r.Start, err = parseInt(args[0]); err != nil {
			return r, err
		}
	}
	if len(args) > 1 {
		r.End, err = parseInt(args[1])
	}
	if len(args) > 2 && (err == nil || unitFirst) {
		if r.InBits = is(args[2], "BIT"); !r.InBits && !is(args[2], "BYTE") {
			return r, errSyntax
		}
	}
	return r, err
}

func bitcount(c *call) error {
	if len(c.args) == 3 {
		return errSyntax
	}
	r, err := parseBitRange(c.args[2:], false)
	if err != nil {
		return err
	}
	s, err := types.OpenString(c.tx, c.args[1])
	if err == nil {
		c.out.Int(s.CountBits(r))
	}
	return err
}

func bitpos(c *call) error {
	bit, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	if bit != 0 && bit != 1 {
		return replyError("ERR The bit argument must be 1 or 0.")
	}
	r, err := parseBitRange(c.args[3:], true)
	if err != nil {
		return err
	}
	s, err := types.OpenString(c.tx, c.args[1])
	if err == nil {
		c.out.Int64(s.FindBit(bit == 1, r, len(c.args) < 5))
	}
	return err
}

var bitOpNames = [...]string{
	types.BitAnd: "AND", types.BitOr: "OR", types.BitXor: "XOR", types.BitNot: "NOT",
	types.BitDiff: "DIFF", types.BitDiff1: "DIFF1", types.BitAndOr: "ANDOR", types.BitOne: "ONE",
}

func parseBitOp(arg []byte, sources int) (types.BitOp, error) {
	for i, name := range bitOpNames {
		switch op := types.BitOp(i); {
		case !is(arg, name):
		case op == types.BitNot && sources > 1:
			return 0, replyError("ERR BITOP NOT must be called with a single source key.")
		case (op == types.BitDiff || op == types.BitDiff1 || op == types.BitAndOr) && sources < 2:
			return 0, errorf("ERR BITOP %s must be called with at least two source keys.", name)
		default:
			return op, nil
		}
	}
	return 0, errSyntax
}

func bitop(c *call) error {
	names := c.args[3:]
	op, err := parseBitOp(c.args[1], len(names))
	if err != nil {
		return err
	}
	sources := make([]types.String, len(names))
	for i, name := range names {
		if sources[i], err = types.OpenString(c.tx, name); err != nil {
			return err
		}
	}
	c.out.Int(op.Store(c.tx.Key(c.args[2]), sources))
	return nil
}

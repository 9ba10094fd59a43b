package server

import (
	"bytes"

	"cairn/codec"
	"cairn/types"
)

func init() {
	register("bitmap", []command{
		{name: "bitfield", arity: -2, flags: write | denyOOM, keys: firstKey(keyRW | keyAccess | keyUpdate | keyVariableFlags),
			event: "setbit", run: bitfield,
			usage: "key [GET encoding offset | [OVERFLOW <WRAP | SAT | FAIL>] " +
				"<SET encoding offset value | INCRBY encoding offset increment>] ...",
			summary: "Reads, sets and adds to integers of any width within a string."},
		{name: "bitfield_ro", arity: -2, flags: readonly | fast, keys: firstKey(keyRO | keyAccess), run: bitfield,
			usage: "key [GET encoding offset] ...", summary: "Reads integers of any width within a string."},
	})
	variableKeyFlags["bitfield"] = bitfieldKeyFlags
}

// bitfieldKeyFlags takes anything but GET and OVERFLOW steps for a write.
func bitfieldKeyFlags(args [][]byte) keyFlags {
	for args = args[2:]; len(args) > 0; {
		switch {
		case is(args[0], "GET") && len(args) > 2:
			args = args[3:]
		case is(args[0], "OVERFLOW") && len(args) > 1:
			args = args[2:]
		default:
			return keyRW | keyAccess | keyUpdate
		}
	}
	return keyRO | keyAccess
}

// bitfieldStep is a GET, unless it sets or adds.
type bitfieldStep struct {
	sets, adds bool
	field      types.BitField
	operand    int64
	overflow   types.Overflow
}

func bitfield(c *call) error {
	var room [8]bitfieldStep
	steps, err := c.parseBitfieldSteps(room[:0], c.args[2:])
	if err != nil {
		return err
	}
	length := 0
	for _, step := range steps {
		if step.sets || step.adds {
			length = max(length, step.field.End())
		}
	}
	if length > 0 && c.command.flags&write == 0 {
		return replyError("ERR BITFIELD_RO only supports the GET subcommand")
	}
	s, err := types.OpenString(c.tx, c.args[1])
	if err != nil {
		return err
	}
	s.Grow(length) // Even for steps that then fail, as in Redis.
	c.out.Array(len(steps))
	for _, step := range steps {
		if n, ok := step.run(s); ok {
			c.out.Int64(n)
		} else {
			c.out.Null()
		}
	}
	return nil
}

func (step bitfieldStep) run(s types.String) (n int64, ok bool) {
	switch {
	case step.sets:
		return s.SetField(step.field, step.operand, step.overflow)
	case step.adds:
		return s.AddToField(step.field, step.operand, step.overflow)
	}
	return s.Field(step.field), true
}

func (c *call) parseBitfieldSteps(steps []bitfieldStep, args [][]byte) (_ []bitfieldStep, err error) {
	overflow := types.OverflowWrap
	for len(args) > 0 && err == nil {
		step, used := bitfieldStep{sets: is(args[0], "SET"), adds: is(args[0], "INCRBY"), overflow: overflow}, 3
		switch {
		case is(args[0], "OVERFLOW") && len(args) > 1:
			overflow, err = parseOverflow(args[1])
			args = args[2:]
			continue
		case (step.sets || step.adds) && len(args) > 3:
			used = 4
		case !is(args[0], "GET") || len(args) < 3:
			return nil, errSyntax
		}
		if step.field, err = c.parseBitField(args[1], args[2]); err == nil && used == 4 {
			step.operand, err = parseInt(args[3])
		}
		steps, args = append(steps, step), args[used:]
	}
	return steps, err
}

func parseOverflow(arg []byte) (types.Overflow, error) {
	switch {
	case is(arg, "WRAP"):
		return types.OverflowWrap, nil
	case is(arg, "SAT"):
		return types.OverflowSaturate, nil
	case is(arg, "FAIL"):
		return types.OverflowFail, nil
	}
	return 0, replyError("ERR Invalid OVERFLOW type specified")
}

func (c *call) parseBitField(encoding, offset []byte) (f types.BitField, err error) {
	digits, signed := bytes.CutPrefix(encoding, []byte("i"))
	unsigned := false
	if !signed {
		digits, unsigned = bytes.CutPrefix(encoding, []byte("u"))
	}
	width, ok := codec.ParseInt(digits)
	if fits := signed && width <= 64 || unsigned && width <= 63; !ok || width < 1 || !fits {
		return f, replyError("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	unit := int64(1)
	if index, inFields := bytes.CutPrefix(offset, []byte("#")); inFields {
		offset, unit = index, width
	}
	f.Width, f.Signed = int(width), signed
	f.Offset, err = c.parseBitOffset(offset, unit)
	return f, err
}

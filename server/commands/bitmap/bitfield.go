package bitmap

import (
	"bytes"

	"cairn/codec"
	"cairn/server/command"
	"cairn/types/bitmap"
)

func bitfieldRows() []command.Spec {
	return command.Group("bitmap", []command.Spec{
		{Name: "bitfield", Arity: -2, Flags: command.Write | command.DenyOOM,
			Keys:  command.VariableFirstKey(command.KeyRW|command.KeyAccess|command.KeyUpdate, bitfieldKeyFlags),
			Event: "setbit", Lookups: command.LooksUpFirstIf(bitfieldOnlyReads), Run: bitfield,
			Usage: "key [GET encoding offset | [OVERFLOW <WRAP | SAT | FAIL>] " +
				"<SET encoding offset value | INCRBY encoding offset increment>] ...",
			Summary: "Reads, sets and adds to integers of any width within a string."},
		{Name: "bitfield_ro", Arity: -2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.KeyRO | command.KeyAccess), Run: bitfield,
			Usage: "key [GET encoding offset] ...", Summary: "Reads integers of any width within a string."},
	})
}

func bitfieldOnlyReads(args [][]byte) bool { return bitfieldKeyFlags(args)&command.KeyRO != 0 }

// bitfieldKeyFlags takes anything but GET and OVERFLOW steps for a write.
func bitfieldKeyFlags(args [][]byte) command.KeyFlags {
	for args = args[2:]; len(args) > 0; {
		switch {
		case command.Is(args[0], "GET") && len(args) > 2:
			args = args[3:]
		case command.Is(args[0], "OVERFLOW") && len(args) > 1:
			args = args[2:]
		default:
			return command.KeyRW | command.KeyAccess | command.KeyUpdate
		}
	}
	return command.KeyRO | command.KeyAccess
}

// bitfieldStep is a GET, unless it sets or adds.
type bitfieldStep struct {
	sets, adds bool
	field      bitmap.Field
	operand    int64
	overflow   bitmap.Overflow
}

func bitfield(c *command.Call) error {
	var room [8]bitfieldStep
	steps, err := parseBitfieldSteps(c, room[:0], c.Args[2:])
	if err != nil {
		return err
	}
	length := 0
	for _, step := range steps {
		if step.sets || step.adds {
			length = max(length, step.field.End())
		}
	}
	if length > 0 && c.Spec.Flags&command.Write == 0 {
		return command.Error("ERR BITFIELD_RO only supports the GET subcommand")
	}
	b, err := bitmap.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	b.Grow(length) // Even for steps that then fail, as in Redis.
	c.Out.Array(len(steps))
	for _, step := range steps {
		if n, ok := step.run(b); ok {
			c.Out.Int64(n)
		} else {
			c.Out.Null()
		}
	}
	return nil
}

func (step bitfieldStep) run(b bitmap.Bitmap) (n int64, ok bool) {
	switch {
	case step.sets:
		return b.SetField(step.field, step.operand, step.overflow)
	case step.adds:
		return b.AddToField(step.field, step.operand, step.overflow)
	}
	return b.Field(step.field), true
}

func parseBitfieldSteps(c *command.Call, steps []bitfieldStep, args [][]byte) (_ []bitfieldStep, err error) {
	overflow := bitmap.OverflowWrap
	for len(args) > 0 && err == nil {
		step, used := bitfieldStep{sets: command.Is(args[0], "SET"), adds: command.Is(args[0], "INCRBY"), overflow: overflow}, 3
		switch {
		case command.Is(args[0], "OVERFLOW") && len(args) > 1:
			overflow, err = parseOverflow(args[1])
			args = args[2:]
			continue
		case (step.sets || step.adds) && len(args) > 3:
			used = 4
		case !command.Is(args[0], "GET") || len(args) < 3:
			return nil, command.ErrSyntax
		}
		if step.field, err = parseBitField(c, args[1], args[2]); err == nil && used == 4 {
			step.operand, err = command.ParseInt(args[3])
		}
		steps, args = append(steps, step), args[used:]
	}
	return steps, err
}

func parseOverflow(arg []byte) (bitmap.Overflow, error) {
	switch {
	case command.Is(arg, "WRAP"):
		return bitmap.OverflowWrap, nil
	case command.Is(arg, "SAT"):
		return bitmap.OverflowSaturate, nil
	case command.Is(arg, "FAIL"):
		return bitmap.OverflowFail, nil
	}
	return 0, command.Error("ERR Invalid OVERFLOW type specified")
}

func parseBitField(c *command.Call, encoding, offset []byte) (f bitmap.Field, err error) {
	digits, signed := bytes.CutPrefix(encoding, []byte("i"))
	unsigned := false
	if !signed {
		digits, unsigned = bytes.CutPrefix(encoding, []byte("u"))
	}
	width, ok := codec.ParseInt(digits)
	if fits := signed && width <= 64 || unsigned && width <= 63; !ok || width < 1 || !fits {
		return f, command.Error("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	unit := int64(1)
	if index, inFields := bytes.CutPrefix(offset, []byte("#")); inFields {
		offset, unit = index, width
	}
	f.Width, f.Signed = int(width), signed
	f.Offset, err = parseBitOffset(c, offset, unit)
	return f, err
}

package hash

import (
	"math"
	"slices"

	"cairn/server/command"
)

const (
	// maxFieldDeadline is the last Unix millisecond that Redis can give a field.
	maxFieldDeadline = 1<<46 - 1

	errFieldsTwice   command.Error = "ERR FIELDS keyword specified multiple times"
	errFieldsMissing command.Error = "ERR missing FIELDS argument"
)

func errUnknownArgument(arg []byte) error {
	return command.Errorf("ERR unknown argument: %s", command.QuoteArg(arg, len(arg)))
}

// parseFieldDeadline returns Unix milliseconds.
func parseFieldDeadline(c *command.Call, arg []byte, form command.TimeForm) (int64, error) {
	if n, err := command.ParseInt(arg); err == nil && n < 0 {
		return 0, command.Error("ERR invalid expire time, must be >= 0")
	}
	deadline, err := c.ParseDeadline(arg, form, 0)
	if deadline > maxFieldDeadline {
		return 0, command.Errorf("ERR invalid expire time in '%s' command", c.Spec.FullName)
	}
	return deadline, err
}

// parseOnlyFields reads FIELDS, their number and exactly that many.
func parseOnlyFields(args [][]byte) ([][]byte, error) {
	if !command.Is(args[0], "FIELDS") {
		return nil, command.Error("ERR Mandatory argument FIELDS is missing or not at the right position")
	}
	count, err := command.ParseIntBetween(args[1], 1, math.MaxInt64, command.Error("ERR Number of fields must be a positive integer"))
	if err == nil && count != int64(len(args)-2) {
		err = command.Error("ERR The `numfields` parameter must match the number of arguments")
	}
	return args[2:], err
}

// takeFields reads a number and that many groups of width arguments. Options may follow.
func takeFields(args [][]byte, width int, badNumber error) ([][]byte, error) {
	count, err := command.ParseIntBetween(args[0], 1, math.MaxInt32, badNumber)
	if err != nil {
		return nil, err
	}
	if count > int64((len(args)-1)/width) {
		return nil, command.Error("ERR wrong number of arguments")
	}
	return args[1 : 1+int(count)*width], nil
}

// parseConditionalFields reads what follows the time in HEXPIRE, in any order.
func parseConditionalFields(args [][]byte) (fields [][]byte, condition command.DeadlineCondition, err error) {
	conflict := false
	for ; len(args) > 0; args = args[1:] {
		switch {
		case !command.Is(args[0], "FIELDS"):
			next, unknown := command.ParseDeadlineCondition(args[:1])
			if unknown != nil {
				return nil, condition, errUnknownArgument(args[0])
			}
			conflict = conflict || condition != command.DeadlineCondition{} && condition != next
			condition = next
		case fields != nil:
			return nil, condition, errFieldsTwice
		case len(args) < 3:
			return nil, condition, command.Error("ERR FIELDS requires at least numfields and one field argument")
		default:
			if fields, err = takeFields(args[1:], 1, command.Error("ERR Parameter `numFields` should be greater than 0")); err != nil {
				return nil, condition, err
			}
			args = args[1+len(fields):]
		}
	}
	if fields == nil {
		err = errFieldsMissing
	} else if conflict {
		err = command.Error("ERR Multiple condition flags specified")
	}
	return fields, condition, err
}

// fieldRequest is the arguments of HGETEX or HSETEX after the key, in any order.
type fieldRequest struct {
	width        int    // 2 if each field comes with a value.
	timelessWord string // PERSIST or KEEPTTL.

	fields                [][]byte
	deadline              int64
	timed, timeless       bool
	onlyNew, onlyExisting bool
}

func (r *fieldRequest) parse(c *command.Call) error {
	for args := c.Args[2:]; len(args) > 0; {
		used, err := r.take(c, args)
		if err != nil {
			return err
		}
		args = args[used:]
	}
	if r.fields == nil {
		return errFieldsMissing
	}
	return nil
}

// take reads the option that args begin with, and returns how many of them it used.
func (r *fieldRequest) take(c *command.Call, args [][]byte) (used int, err error) {
	word := args[0]
	form := slices.IndexFunc(command.TimeForms[:], func(form command.TimeForm) bool { return command.Is(word, form.Option) })
	switch {
	case command.Is(word, "FIELDS") && r.fields != nil:
		return 0, errFieldsTwice
	case command.Is(word, "FIELDS") && len(args) < 2:
		return 0, c.Spec.ErrArity()
	case command.Is(word, "FIELDS"):
		r.fields, err = takeFields(args[1:], r.width, command.Error("ERR invalid number of fields"))
		return 2 + len(r.fields), err
	case r.width == 2 && (command.Is(word, "FNX") || command.Is(word, "FXX")):
		if r.onlyNew || r.onlyExisting {
			return 0, command.Error("ERR Only one of FXX or FNX arguments can be specified")
		}
		r.onlyNew, r.onlyExisting = command.Is(word, "FNX"), command.Is(word, "FXX")
		return 1, nil
	case form < 0 && !command.Is(word, r.timelessWord):
		return 0, errUnknownArgument(word)
	case r.timed || r.timeless:
		return 0, command.Errorf("ERR Only one of EX, PX, EXAT, PXAT or %s arguments can be specified", r.timelessWord)
	case form < 0:
		r.timeless = true
		return 1, nil
	case len(args) < 2:
		return 0, command.Error("ERR missing expire time")
	}
	r.timed = true
	r.deadline, err = parseFieldDeadline(c, args[1], command.TimeForms[form])
	return 2, err
}

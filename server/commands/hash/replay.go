package hash

import (
	"slices"
	"strconv"

	"cairn/codec"
	"cairn/server/command"
)

// capDeadline brings a field's deadline from Valkey, which may lie beyond the year 4000, within Redis's range.
func capDeadline(args [][]byte, at int) {
	if deadline, _ := codec.ParseInt(args[at]); deadline > maxFieldDeadline {
		args[at] = strconv.AppendInt(nil, maxFieldDeadline, 10)
	}
}

func replayHpexpireat(c *command.Call) error {
	capDeadline(c.Args, 2)
	return expireFields(command.AtMillisecond)(c)
}

func replayHsetex(c *command.Call) error {
	at := 3 + slices.IndexFunc(c.Args[2:], func(arg []byte) bool { return command.Is(arg, "PXAT") || command.Is(arg, "FIELDS") })
	if at >= 3 && at < len(c.Args) && command.Is(c.Args[at-1], "PXAT") {
		capDeadline(c.Args, at)
	}
	return hsetex(c)
}

package str

import (
	"cairn/server/command"
	"cairn/types/str"
)

// keptDeadline stands for whatever deadline a key had.
const keptDeadline = -1

// echoSet echoes that a key has been given a value, and a deadline or 0 for none.
func echoSet(c *command.Call, name, value []byte, deadline int64) {
	w := c.Echo("SET").Arg(name, value)
	if deadline == keptDeadline {
		w.Word("KEEPTTL")
	} else if deadline != 0 {
		w.Word("PXAT").Int(deadline)
	}
	w.End()
}

func (o *setOptions) echoPair(c *command.Call, name, value []byte) {
	if o.expiry.Timeless {
		echoSet(c, name, value, keptDeadline)
	} else {
		echoSet(c, name, value, o.deadline)
	}
}

// echoValueAt makes the Echo of a command that has set its first key to the argument at an index, or deleted it.
func echoValueAt(index int) func(*command.Call) {
	return func(c *command.Call) {
		if key := c.Tx.Key(c.Args[1]); key.Exists() {
			echoSet(c, c.Args[1], c.Args[index], key.Deadline())
		} else {
			command.EchoDeletion(c)
		}
	}
}

// echoSetCommand leaves a SET as it is if it has no condition, and does not depend on the clock.
func echoSetCommand(c *command.Call) {
	if len(c.Args) == 3 || len(c.Args) == 4 && command.Is(c.Args[3], "KEEPTTL") || len(c.Args) == 5 && command.Is(c.Args[3], "PXAT") && c.Tx.Peek(c.Args[1]) {
		command.EchoAsSent(c)
	} else {
		echoValueAt(2)(c)
	}
}

// echoNumber is the Echo of a command that has changed the number in its first key, and not its deadline.
func echoNumber(c *command.Call) {
	number := str.Of(c.Tx.Key(c.Args[1]))
	echoSet(c, c.Args[1], number.Slice(0, number.Len()), keptDeadline)
}

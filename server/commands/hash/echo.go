package hash

import (
	"cairn/server/command"
	"cairn/storage/echo"
	"cairn/types/hash"
)

// A replica cannot tell which fields have expired. So an echo names only those that the command has changed.

// changedFields collects them, while anybody listens.
type changedFields [][]byte

func (f *changedFields) add(c *command.Call, field []byte) {
	if c.Tx.Echo() != nil {
		*f = append(*f, field)
	}
}

func (f changedFields) end(w *echo.Writer) { w.Word("FIELDS").Int(int64(len(f))).Arg(f...).End() }

// echoDeadline echoes that the fields have been given a deadline, or 0 for none.
func (f changedFields) echoDeadline(c *command.Call, deadline int64, conditions ...[]byte) {
	switch {
	case len(f) == 0:
	case deadline == 0:
		// Even as a replica, Redis does not persist a field whose deadline has passed by its own clock. It does move the deadline.
		f.echoDeadline(c, maxFieldDeadline)
		f.end(c.Echo("HPERSIST").Arg(c.Args[1]))
	default:
		f.end(c.Echo("HPEXPIREAT").Arg(c.Args[1]).Int(deadline).Arg(conditions...))
	}
}

// conditionOf returns the condition of an HEXPIRE, if it comes first after the time.
func conditionOf(options [][]byte) [][]byte {
	if command.Is(options[0], "FIELDS") {
		return nil
	}
	return options[:1]
}

func echoHgetdel(c *command.Call) { c.Echo("HDEL").Arg(c.Args[1]).Arg(c.Args[4:]...).End() }

// echoSetFields echoes an HSETEX whose deadline, if it has one, is yet to come.
func (r *fieldRequest) echoSetFields(c *command.Call) {
	w := c.Echo("HSETEX").Arg(c.Args[1])
	if r.onlyNew {
		w.Word("FNX")
	} else if r.onlyExisting {
		w.Word("FXX")
	}
	if r.timed {
		w.Word("PXAT").Int(r.deadline)
	} else if r.timeless {
		w.Word("KEEPTTL")
	}
	w.Word("FIELDS").Int(int64(len(r.fields) / 2)).Arg(r.fields...).End()
}

// echoSum echoes a field's new number. Where HSET will do, it suits servers that have no deadlines for fields.
func echoSum(c *command.Call, h hash.Hash, sum []byte) {
	if c.Tx.Echo() != nil && h.HasDeadlines() {
		request := fieldRequest{timeless: true, fields: [][]byte{c.Args[2], sum}}
		request.echoSetFields(c)
	} else {
		c.Echo("HSET").Arg(c.Args[1], c.Args[2], sum).End()
	}
}

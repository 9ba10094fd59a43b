package server

import (
	"bytes"
	"math"

	"cairn/types"
)

func init() {
	const conditions = " [NX | XX | GT | LT]"
	updated, inspected := firstKey(keyRW|keyUpdate), firstKey(keyRO|keyAccess)
	varying := []string{"nondeterministic_output"}
	register("generic", []command{
		{name: "expire", arity: -3, flags: write | fast, keys: updated, run: expireKey(inSeconds),
			usage: "key seconds" + conditions, summary: "Makes a key expire after some seconds."},
		{name: "pexpire", arity: -3, flags: write | fast, keys: updated, run: expireKey(inMilliseconds),
			usage: "key milliseconds" + conditions, summary: "Makes a key expire after some milliseconds."},
		{name: "expireat", arity: -3, flags: write | fast, keys: updated, run: expireKey(atSecond),
			usage: "key unix-time-seconds" + conditions, summary: "Makes a key expire at a Unix second."},
		{name: "pexpireat", arity: -3, flags: write | fast, keys: updated, run: expireKey(atMillisecond),
			usage: "key unix-time-milliseconds" + conditions, summary: "Makes a key expire at a Unix millisecond."},
		{name: "persist", arity: 2, flags: write | fast, keys: updated, run: persistKey,
			usage: "key", summary: "Removes a key's deadline."},
		{name: "ttl", arity: 2, flags: readonly | fast, keys: inspected, tips: varying, run: showDeadline(inSeconds),
			usage: "key", summary: "Returns the seconds that a key has left."},
		{name: "pttl", arity: 2, flags: readonly | fast, keys: inspected, tips: varying, run: showDeadline(inMilliseconds),
			usage: "key", summary: "Returns the milliseconds that a key has left."},
		{name: "expiretime", arity: 2, flags: readonly | fast, keys: inspected, run: showDeadline(atSecond),
			usage: "key", summary: "Returns a key's deadline as a Unix second."},
		{name: "pexpiretime", arity: 2, flags: readonly | fast, keys: inspected, run: showDeadline(atMillisecond),
			usage: "key", summary: "Returns a key's deadline as a Unix millisecond."},
	})
}

// deadlineCondition says which deadlines a new one may replace.
type deadlineCondition struct{ nx, xx, gt, lt bool }

func parseDeadlineCondition(args [][]byte) (d deadlineCondition, err error) {
	for _, arg := range args {
		switch {
		case is(arg, "NX"):
			d.nx = true
		case is(arg, "XX"):
			d.xx = true
		case is(arg, "GT"):
			d.gt = true
		case is(arg, "LT"):
			d.lt = true
		default:
			return d, errorf("ERR Unsupported option %s", bytes.TrimRight(quoteArg(arg, len(arg)), "\r\n"))
		}
	}
	switch {
	case d.nx && (d.xx || d.gt || d.lt):
		err = replyError("ERR NX and XX, GT or LT options at the same time are not compatible")
	case d.gt && d.lt:
		err = replyError("ERR GT and LT options at the same time are not compatible")
	}
	return d, err
}

// allows takes a current deadline of 0 for never.
func (d deadlineCondition) allows(current, next int64) bool {
	if current == 0 {
		return !d.xx && !d.gt
	}
	return !d.nx && (!d.gt || next > current) && (!d.lt || next < current)
}

func expireKey(form timeForm) func(*call) error {
	return func(c *call) error {
		condition, err := parseDeadlineCondition(c.args[3:])
		if err != nil {
			return err
		}
		deadline, err := c.parseDeadline(c.args[2], form, math.MinInt64)
		if err != nil {
			return err
		}
		key := c.tx.Key(c.args[1])
		allowed := key.Exists() && condition.allows(key.Deadline(), deadline)
		if allowed {
			types.ExpireAt(key, deadline)
		}
		c.out.Flag(allowed)
		return nil
	}
}

func persistKey(c *call) error {
	c.out.Flag(types.Persist(c.tx.Key(c.args[1])))
	return nil
}

func showDeadline(form timeForm) func(*call) error {
	return func(c *call) error {
		switch key := c.tx.Key(c.args[1]); {
		case !key.Exists():
			c.out.Int(-2)
		case key.Deadline() == 0:
			c.out.Int(-1)
		default:
			milliseconds := key.Deadline() - c.origin(form)
			c.out.Int64(milliseconds/form.unit + 2*(milliseconds%form.unit)/form.unit) // To the nearest unit.
		}
		return nil
	}
}

package server

import (
	"cmp"
	"math"

	"cairn/codec"
	"cairn/server/reply"
	"cairn/storage"
	"cairn/types"
)

func init() {
	const counts = write | denyOOM | fast
	counter := firstKey(keyRW | keyAccess | keyUpdate)
	register("string", []command{
		{name: "incr", arity: 2, flags: counts, keys: counter, event: "incrby", run: func(c *call) error { return c.incrBy(1) },
			usage: "key", summary: "Adds one to an integer."},
		{name: "decr", arity: 2, flags: counts, keys: counter, event: "incrby", run: func(c *call) error { return c.incrBy(-1) },
			usage: "key", summary: "Takes one from an integer."},
		{name: "incrby", arity: 3, flags: counts, keys: counter, run: incrby,
			usage: "key increment", summary: "Adds to an integer."},
		{name: "decrby", arity: 3, flags: counts, keys: counter, event: "incrby", run: decrby,
			usage: "key decrement", summary: "Takes from an integer."},
		{name: "incrbyfloat", arity: 3, flags: counts, keys: counter, run: incrbyfloat,
			usage: "key increment", summary: "Adds to a float."},
		{name: "increx", arity: -2, flags: counts, keys: counter, event: "incrby", run: increx,
			usage: "key [BYFLOAT float | BYINT integer] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] [" +
				expiryUsage + " | PERSIST] [ENX]",
			summary: "Adds to a number within bounds, and changes its deadline."},
	})
}

func (c *call) incrBy(increment int64) error {
	s, err := types.OpenString(c.tx, c.args[1])
	if err != nil {
		return err
	}
	sum, err := s.IncrBy(increment)
	c.out.Int64(sum)
	return err
}

func incrby(c *call) error {
	increment, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	return c.incrBy(increment)
}

func decrby(c *call) error {
	decrement, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	if decrement == math.MinInt64 {
		return replyError("ERR decrement would overflow")
	}
	return c.incrBy(-decrement)
}

func incrbyfloat(c *call) error {
	s, err := types.OpenString(c.tx, c.args[1])
	if err != nil {
		return err
	}
	sum, err := s.IncrByFloat(c.args[2])
	c.out.Bulk(sum)
	return err
}

// numberSyntax is how INCREX reads and writes one kind of number.
type numberSyntax[N any] struct {
	arithmetic types.Arithmetic[N]
	parse      func([]byte) (N, bool)
	complaint  string
	reply      func(*reply.Writer, N)
}

var (
	integerSyntax = numberSyntax[int64]{
		types.Integers{}, codec.ParseInt, "is not an integer or out of range", (*reply.Writer).Int64}
	floatSyntax = numberSyntax[codec.LongDouble]{
		types.Floats{}, codec.ParseLongDouble, "is not a valid float", (*reply.Writer).LongDouble}
)

// read leaves n alone for an argument that was not given.
func (s numberSyntax[N]) read(n *N, name string, arg *[]byte) error {
	if arg == nil {
		return nil
	}
	var ok bool
	if *n, ok = s.parse(*arg); !ok {
		return errorf("ERR %s %s", name, s.complaint)
	}
	return nil
}

// increxOptions may each be given once.
type increxOptions struct {
	byInt             int64
	byFloat           codec.LongDouble
	stepped, floating bool
	low, high         *[]byte // Which kind of number they are is known only at the end.
	saturate, enx     bool
	expiry            expiryOption
}

func (o *increxOptions) parse(args [][]byte) (err error) {
	for len(args) > 0 && err == nil {
		used := 2
		switch option, valued := args[0], len(args) > 1; {
		case is(option, "BYINT") && valued && !o.stepped:
			o.stepped, err = true, integerSyntax.read(&o.byInt, "Increment", &args[1])
		case is(option, "BYFLOAT") && valued && !o.stepped:
			o.stepped, o.floating, err = true, true, floatSyntax.read(&o.byFloat, "Increment", &args[1])
			if !o.byFloat.IsFinite() {
				err = replyError("ERR BYFLOAT increment cannot be Infinity")
			}
		case is(option, "LBOUND") && valued && o.low == nil:
			o.low = &args[1]
		case is(option, "UBOUND") && valued && o.high == nil:
			o.high = &args[1]
		case is(option, "SATURATE") && !o.saturate:
			o.saturate, used = true, 1
		case is(option, "ENX") && !o.enx:
			o.enx, used = true, 1
		case o.expiry.timed() || o.expiry.timeless:
			return errSyntax
		default:
			used = o.expiry.take(args, "PERSIST")
		}
		if args = args[used:]; used == 0 || o.enx && o.expiry.timeless {
			return errSyntax
		}
	}
	return err
}

func increx(c *call) error {
	options := increxOptions{byInt: 1}
	if err := options.parse(c.args[2:]); err != nil {
		return err
	}
	if options.floating {
		c.tx.SetEvent("incrbyfloat")
		return floatSyntax.increx(c, options.byFloat, &options)
	}
	return integerSyntax.increx(c, options.byInt, &options)
}

func (s numberSyntax[N]) increx(c *call, by N, options *increxOptions) error {
	increment := types.BoundedIncrement[N]{Arithmetic: s.arithmetic, By: by, Saturate: options.saturate}
	increment.Low, increment.High = s.arithmetic.Limits()
	if err := cmp.Or(s.read(&increment.Low, "LBOUND", options.low), s.read(&increment.High, "UBOUND", options.high)); err != nil {
		return err
	}
	if s.arithmetic.Compare(increment.Low, increment.High) > 0 {
		return replyError("ERR LBOUND can't be greater than UBOUND")
	}
	if options.enx && !options.expiry.timed() {
		return replyError("ERR ENX flag requires an expiration")
	}
	deadline, err := options.expiry.deadline(c)
	if err != nil {
		return err
	}
	counter, err := types.OpenString(c.tx, c.args[1])
	if err != nil {
		return err
	}
	outcome, err := increment.Try(counter)
	if err != nil {
		return err
	}
	if !outcome.Refused {
		options.store(counter.Key, s.arithmetic.Format(outcome.Value), deadline)
	}
	c.out.Array(2)
	s.reply(c.out, outcome.Value)
	s.reply(c.out, outcome.Change)
	return nil
}

func (o *increxOptions) store(key storage.Key, value []byte, deadline int64) {
	if deadline != 0 && (!o.enx || key.Deadline() == 0) {
		types.SetString(key, value, deadline)
		return
	}
	types.ReplaceString(key, value)
	if o.expiry.timeless {
		types.Persist(key)
	}
}

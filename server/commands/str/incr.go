package str

import (
	"cmp"
	"math"

	"cairn/codec"
	"cairn/server/command"
	"cairn/server/reply"
	"cairn/storage"
	"cairn/types"
	"cairn/types/str"
)

func incrRows() []command.Spec {
	const counts = command.Write | command.DenyOOM | command.Fast
	counter := command.FirstKey(command.KeyRW | command.KeyAccess | command.KeyUpdate)
	return command.Group("string", []command.Spec{
		{Name: "incr", Arity: 2, Flags: counts, Keys: counter, Event: "incrby", Run: func(c *command.Call) error { return incrBy(c, 1) },
			Usage: "key", Summary: "Adds one to an integer."},
		{Name: "decr", Arity: 2, Flags: counts, Keys: counter, Event: "incrby", Run: func(c *command.Call) error { return incrBy(c, -1) },
			Usage: "key", Summary: "Takes one from an integer."},
		{Name: "incrby", Arity: 3, Flags: counts, Keys: counter, Run: incrby,
			Usage: "key increment", Summary: "Adds to an integer."},
		{Name: "decrby", Arity: 3, Flags: counts, Keys: counter, Event: "incrby", Run: decrby,
			Usage: "key decrement", Summary: "Takes from an integer."},
		{Name: "incrbyfloat", Arity: 3, Flags: counts, Keys: counter, Run: incrbyfloat,
			Echo: echoNumber, Usage: "key increment", Summary: "Adds to a float."},
		{Name: "increx", Arity: -2, Flags: counts, Keys: counter, Event: "incrby", Run: increx,
			Echo: command.EchoedWithin, Usage: "key [BYFLOAT float | BYINT integer] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] [" +
				command.ExpiryUsage + " | PERSIST] [ENX]",
			Summary: "Adds to a number within bounds, and changes its deadline."},
	})
}

func incrBy(c *command.Call, increment int64) error {
	s, err := str.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	sum, err := s.IncrBy(increment)
	c.Out.Int64(sum)
	return err
}

func incrby(c *command.Call) error {
	increment, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	return incrBy(c, increment)
}

func decrby(c *command.Call) error {
	decrement, err := command.ParseInt(c.Args[2])
	if err != nil {
		return err
	}
	if decrement == math.MinInt64 {
		return command.Error("ERR decrement would overflow")
	}
	return incrBy(c, -decrement)
}

func incrbyfloat(c *command.Call) error {
	s, err := str.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	sum, err := s.IncrByFloat(c.Args[2])
	c.Out.Bulk(sum)
	return err
}

// numberSyntax is how INCREX reads and writes one kind of number.
type numberSyntax[N any] struct {
	arithmetic str.Arithmetic[N]
	parse      func([]byte) (N, bool)
	complaint  string
	reply      func(*reply.Writer, N)
}

var (
	integerSyntax = numberSyntax[int64]{
		str.Integers{}, codec.ParseInt, "is not an integer or out of range", (*reply.Writer).Int64}
	floatSyntax = numberSyntax[codec.LongDouble]{
		str.Floats{}, codec.ParseLongDouble, "is not a valid float", (*reply.Writer).LongDouble}
)

// read leaves n alone for an argument that was not given.
func (s numberSyntax[N]) read(n *N, name string, arg *[]byte) error {
	if arg == nil {
		return nil
	}
	var ok bool
	if *n, ok = s.parse(*arg); !ok {
		return command.Errorf("ERR %s %s", name, s.complaint)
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
	expiry            command.ExpiryOption
}

func (o *increxOptions) parse(args [][]byte) (err error) {
	for len(args) > 0 && err == nil {
		used := 2
		switch option, valued := args[0], len(args) > 1; {
		case command.Is(option, "BYINT") && valued && !o.stepped:
			o.stepped, err = true, integerSyntax.read(&o.byInt, "Increment", &args[1])
		case command.Is(option, "BYFLOAT") && valued && !o.stepped:
			o.stepped, o.floating, err = true, true, floatSyntax.read(&o.byFloat, "Increment", &args[1])
			if !o.byFloat.IsFinite() {
				err = command.Error("ERR BYFLOAT increment cannot be Infinity")
			}
		case command.Is(option, "LBOUND") && valued && o.low == nil:
			o.low = &args[1]
		case command.Is(option, "UBOUND") && valued && o.high == nil:
			o.high = &args[1]
		case command.Is(option, "SATURATE") && !o.saturate:
			o.saturate, used = true, 1
		case command.Is(option, "ENX") && !o.enx:
			o.enx, used = true, 1
		case o.expiry.Timed() || o.expiry.Timeless:
			return command.ErrSyntax
		default:
			used = o.expiry.Take(args, "PERSIST")
		}
		args = args[used:]
		if used == 0 || o.enx && o.expiry.Timeless {
			return command.ErrSyntax
		}
	}
	return err
}

func increx(c *command.Call) error {
	options := increxOptions{byInt: 1}
	if err := options.parse(c.Args[2:]); err != nil {
		return err
	}
	if options.floating {
		c.Tx.SetEvent("incrbyfloat")
		return floatSyntax.increx(c, options.byFloat, &options)
	}
	return integerSyntax.increx(c, options.byInt, &options)
}

func (s numberSyntax[N]) increx(c *command.Call, by N, options *increxOptions) error {
	increment := str.BoundedIncrement[N]{Arithmetic: s.arithmetic, By: by, Saturate: options.saturate}
	increment.Low, increment.High = s.arithmetic.Limits()
	if err := cmp.Or(s.read(&increment.Low, "LBOUND", options.low), s.read(&increment.High, "UBOUND", options.high)); err != nil {
		return err
	}
	if s.arithmetic.Compare(increment.Low, increment.High) > 0 {
		return command.Error("ERR LBOUND can't be greater than UBOUND")
	}
	if options.enx && !options.expiry.Timed() {
		return command.Error("ERR ENX flag requires an expiration")
	}
	deadline, err := options.expiry.Deadline(c)
	if err != nil {
		return err
	}
	counter, err := str.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	outcome, err := increment.Try(counter)
	if err != nil {
		return err
	}
	if !outcome.Refused {
		options.store(c, counter.Key, s.arithmetic.Format(outcome.Value), deadline)
	}
	c.Out.Array(2)
	s.reply(c.Out, outcome.Value)
	s.reply(c.Out, outcome.Change)
	return nil
}

func (o *increxOptions) store(c *command.Call, key storage.Key, value []byte, deadline int64) {
	switch {
	case deadline != 0 && (!o.enx || key.Deadline() == 0):
		str.Set(key, value, deadline)
	case o.expiry.Timeless:
		str.Replace(key, value)
		types.Persist(key)
	default:
		str.Replace(key, value)
		deadline = keptDeadline
	}
	if key.Exists() {
		echoSet(c, c.Args[1], value, deadline)
	} else {
		key.EchoExpiry()
	}
}

package zset

import (
	"math"
	"slices"

	"cairn/codec"
	"cairn/server/command"
	"cairn/types/zset"
)

func combineRows() []command.Spec {
	const weighing = " [WEIGHTS weight ...] [AGGREGATE <SUM | MIN | MAX | COUNT>]"
	read := []command.KeySpec{command.KeysCountedAt(1, command.KeyRO|command.KeyAccess)}
	stored := []command.KeySpec{command.KeyAt(1, command.KeyOW|command.KeyUpdate), command.KeysCountedAt(2, command.KeyRO|command.KeyAccess)}
	union := combiner{zset.Union, takesWeights}
	intersection := combiner{zset.Intersection, takesWeights}
	difference := combiner{combine: zset.Difference}
	return command.Group("sorted-set", []command.Spec{
		{Name: "zunion", Arity: -3, Flags: command.ReadOnly, Keys: read, Run: union.reply,
			Usage: "numkeys key ..." + weighing + " [WITHSCORES]", Summary: "Returns the members that any of several sorted sets has."},
		{Name: "zinter", Arity: -3, Flags: command.ReadOnly, Keys: read, Run: intersection.reply,
			Usage: "numkeys key ..." + weighing + " [WITHSCORES]", Summary: "Returns the members that several sorted sets share."},
		{Name: "zdiff", Arity: -3, Flags: command.ReadOnly, Keys: read, Run: difference.reply,
			Usage: "numkeys key ... [WITHSCORES]", Summary: "Returns the members that only the first of several sorted sets has."},
		{Name: "zunionstore", Arity: -4, Flags: command.Write | command.DenyOOM, Keys: stored, Run: union.store,
			Echo: command.EchoResultAt(1), Usage: "destination numkeys key ..." + weighing, Summary: "Stores the members that any of several sorted sets has."},
		{Name: "zinterstore", Arity: -4, Flags: command.Write | command.DenyOOM, Keys: stored, Run: intersection.store,
			Echo: command.EchoResultAt(1), Usage: "destination numkeys key ..." + weighing, Summary: "Stores the members that several sorted sets share."},
		{Name: "zdiffstore", Arity: -4, Flags: command.Write | command.DenyOOM, Keys: stored, Run: difference.store,
			Usage: "destination numkeys key ...", Summary: "Stores the members that only the first of several sorted sets has."},
		{Name: "zintercard", Arity: -3, Flags: command.ReadOnly, Keys: read, Run: zintercard,
			Usage: "numkeys key ... [LIMIT limit]", Summary: "Counts the members that several sorted sets share."},
	})
}

// combineOptions says which options a command takes.
type combineOptions uint8

const (
	takesWeights combineOptions = 1 << iota // And AGGREGATE.
	takesWithScores
	takesLimit
)

type combineRequest struct {
	inputs    []zset.Input
	aggregate zset.Aggregate
	layout    scoreLayout
	limit     int64
}

var aggregateWords = []string{
	zset.AggregateSum: "SUM", zset.AggregateMin: "MIN", zset.AggregateMax: "MAX", zset.AggregateCount: "COUNT",
}

// parseCombine reads "numkeys key ... [option ...]", and opens the keys.
func parseCombine(c *command.Call, args [][]byte, takes combineOptions) (r combineRequest, err error) {
	n, err := command.ParseInt(args[0])
	args = args[1:]
	switch {
	case err != nil:
		return r, err
	case n < 1:
		return r, command.Errorf("ERR at least 1 input key is needed for '%s' command", c.Spec.Name)
	case n > int64(len(args)):
		return r, command.ErrSyntax
	}
	r.inputs = make([]zset.Input, n)
	for i, key := range args[:n] {
		if r.inputs[i], err = zset.OpenInput(c.Tx, key); err != nil {
			return r, err
		}
	}
	for args = args[n:]; len(args) > 0 && err == nil; {
		args, err = r.takeOption(c, args[0], args[1:], takes)
	}
	return r, err
}

// takeOption returns the arguments after the option's own.
func (r *combineRequest) takeOption(c *command.Call, option []byte, args [][]byte, takes combineOptions) (rest [][]byte, err error) {
	switch {
	case takes&takesWeights != 0 && command.Is(option, "WEIGHTS") && len(args) >= len(r.inputs):
		for i := range r.inputs {
			var ok bool
			if r.inputs[i].Weight, ok = codec.ParseFloat(args[i]); !ok {
				return nil, command.Error("ERR weight value is not a float")
			}
		}
		return args[len(r.inputs):], nil
	case takes&takesWeights != 0 && command.Is(option, "AGGREGATE") && len(args) > 0:
		if i := slices.IndexFunc(aggregateWords, func(word string) bool { return command.Is(args[0], word) }); i >= 0 {
			r.aggregate = zset.Aggregate(i)
			return args[1:], nil
		}
	case takes&takesWithScores != 0 && command.Is(option, "WITHSCORES"):
		r.layout = withScores(c)
		return args, nil
	case takes&takesLimit != 0 && command.Is(option, "LIMIT") && len(args) > 0:
		r.limit, err = command.ParseIntBetween(args[0], 0, math.MaxInt64, command.Error("ERR LIMIT can't be negative"))
		return args[1:], err
	}
	return nil, command.ErrSyntax
}

// combiner is a union, an intersection or a difference.
type combiner struct {
	combine func([]zset.Input, zset.Aggregate) zset.Combination
	takes   combineOptions
}

func (z combiner) reply(c *command.Call) error {
	request, err := parseCombine(c, c.Args[1:], z.takes|takesWithScores)
	if err != nil {
		return err
	}
	size, members := z.combine(request.inputs, request.aggregate).ByScore(c.Tx)
	beginMembers(c, request.layout, size)
	for member, score := range members {
		replyMember(c, request.layout, member, score)
	}
	return nil
}

func (z combiner) store(c *command.Call) error {
	request, err := parseCombine(c, c.Args[2:], z.takes)
	if err != nil {
		return err
	}
	c.Out.Int(z.combine(request.inputs, request.aggregate).StoreAt(c.Tx.Key(c.Args[1])))
	return nil
}

func zintercard(c *command.Call) error {
	request, err := parseCombine(c, c.Args[1:], takesLimit)
	if err != nil {
		return err
	}
	c.Out.Int64(zset.Intersection(request.inputs, zset.AggregateCount).Count(command.ZeroAsUnlimited(request.limit)))
	return nil
}

package server

import (
	"math"
	"slices"

	"cairn/codec"
	"cairn/types"
)

func init() {
	const weighing = " [WEIGHTS weight ...] [AGGREGATE <SUM | MIN | MAX | COUNT>]"
	read := []keySpec{keysCountedAt(1, keyRO|keyAccess)}
	stored := []keySpec{keyAt(1, keyOW|keyUpdate), keysCountedAt(2, keyRO|keyAccess)}
	union := zcombiner{types.ScoredUnion, takesWeights}
	intersection := zcombiner{types.ScoredIntersection, takesWeights}
	difference := zcombiner{combine: types.ScoredDifference}
	register("sorted-set", []command{
		{name: "zunion", arity: -3, flags: readonly, keys: read, run: union.reply,
			usage: "numkeys key ..." + weighing + " [WITHSCORES]", summary: "Returns the members that any of several sorted sets has."},
		{name: "zinter", arity: -3, flags: readonly, keys: read, run: intersection.reply,
			usage: "numkeys key ..." + weighing + " [WITHSCORES]", summary: "Returns the members that several sorted sets share."},
		{name: "zdiff", arity: -3, flags: readonly, keys: read, run: difference.reply,
			usage: "numkeys key ... [WITHSCORES]", summary: "Returns the members that only the first of several sorted sets has."},
		{name: "zunionstore", arity: -4, flags: write | denyOOM, keys: stored, run: union.store,
			usage: "destination numkeys key ..." + weighing, summary: "Stores the members that any of several sorted sets has."},
		{name: "zinterstore", arity: -4, flags: write | denyOOM, keys: stored, run: intersection.store,
			usage: "destination numkeys key ..." + weighing, summary: "Stores the members that several sorted sets share."},
		{name: "zdiffstore", arity: -4, flags: write | denyOOM, keys: stored, run: difference.store,
			usage: "destination numkeys key ...", summary: "Stores the members that only the first of several sorted sets has."},
		{name: "zintercard", arity: -3, flags: readonly, keys: read, run: zintercard,
			usage: "numkeys key ... [LIMIT limit]", summary: "Counts the members that several sorted sets share."},
	})
}

// zcombineOptions says which options a command takes.
type zcombineOptions uint8

const (
	takesWeights zcombineOptions = 1 << iota // And AGGREGATE.
	takesWithScores
	takesLimit
)

type zcombineRequest struct {
	inputs    []types.ScoredInput
	aggregate types.Aggregate
	layout    scoreLayout
	limit     int64
}

var aggregateWords = []string{
	types.AggregateSum: "SUM", types.AggregateMin: "MIN", types.AggregateMax: "MAX", types.AggregateCount: "COUNT",
}

// parseZCombine reads "numkeys key ... [option ...]", and opens the keys.
func (c *call) parseZCombine(args [][]byte, takes zcombineOptions) (r zcombineRequest, err error) {
	n, err := parseInt(args[0])
	switch args = args[1:]; {
	case err != nil:
		return r, err
	case n < 1:
		return r, errorf("ERR at least 1 input key is needed for '%s' command", c.command.name)
	case n > int64(len(args)):
		return r, errSyntax
	}
	r.inputs = make([]types.ScoredInput, n)
	for i, key := range args[:n] {
		if r.inputs[i], err = types.OpenScoredInput(c.tx, key); err != nil {
			return r, err
		}
	}
	for args = args[n:]; len(args) > 0 && err == nil; {
		args, err = r.takeOption(c, args[0], args[1:], takes)
	}
	return r, err
}

// takeOption returns the arguments after the option's own.
func (r *zcombineRequest) takeOption(c *call, option []byte, args [][]byte, takes zcombineOptions) (rest [][]byte, err error) {
	switch {
	case takes&takesWeights != 0 && is(option, "WEIGHTS") && len(args) >= len(r.inputs):
		for i := range r.inputs {
			var ok bool
			if r.inputs[i].Weight, ok = codec.ParseFloat(args[i]); !ok {
				return nil, replyError("ERR weight value is not a float")
			}
		}
		return args[len(r.inputs):], nil
	case takes&takesWeights != 0 && is(option, "AGGREGATE") && len(args) > 0:
		if i := slices.IndexFunc(aggregateWords, func(word string) bool { return is(args[0], word) }); i >= 0 {
			r.aggregate = types.Aggregate(i)
			return args[1:], nil
		}
	case takes&takesWithScores != 0 && is(option, "WITHSCORES"):
		r.layout = c.withScores()
		return args, nil
	case takes&takesLimit != 0 && is(option, "LIMIT") && len(args) > 0:
		r.limit, err = parseIntBetween(args[0], 0, math.MaxInt64, replyError("ERR LIMIT can't be negative"))
		return args[1:], err
	}
	return nil, errSyntax
}

// zcombiner is a union, an intersection or a difference.
type zcombiner struct {
	combine func([]types.ScoredInput, types.Aggregate) types.Combination
	takes   zcombineOptions
}

func (z zcombiner) reply(c *call) error {
	request, err := c.parseZCombine(c.args[1:], z.takes|takesWithScores)
	if err != nil {
		return err
	}
	size, members := z.combine(request.inputs, request.aggregate).ByScore(c.tx)
	c.beginMembers(request.layout, size)
	for member, score := range members {
		c.replyMember(request.layout, member, score)
	}
	return nil
}

func (z zcombiner) store(c *call) error {
	request, err := c.parseZCombine(c.args[2:], z.takes)
	if err != nil {
		return err
	}
	c.out.Int(z.combine(request.inputs, request.aggregate).StoreAt(c.tx.Key(c.args[1])))
	return nil
}

func zintercard(c *call) error {
	request, err := c.parseZCombine(c.args[1:], takesLimit)
	if err != nil {
		return err
	}
	c.out.Int64(types.ScoredIntersection(request.inputs, types.AggregateCount).Count(zeroAsUnlimited(request.limit)))
	return nil
}

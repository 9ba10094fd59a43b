package zset

import (
	"bytes"
	"math"

	"cairn/codec"
	"cairn/server/command"
	"cairn/types"
	"cairn/types/ranks"
	"cairn/types/zset"
)

func rangeRows() []command.Spec {
	read, removed := command.FirstKey(command.KeyRO|command.KeyAccess), command.FirstKey(command.KeyRW|command.KeyDelete)
	return command.Group("sorted-set", []command.Spec{
		{Name: "zrange", Arity: -4, Flags: command.ReadOnly, Keys: read, Run: rangeForm{open: true}.reply,
			Usage: "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]", Summary: "Returns a range of members, by rank, score or name."},
		{Name: "zrevrange", Arity: -4, Flags: command.ReadOnly, Keys: read, Run: rangeForm{from: ranks.Back}.reply,
			Usage: "key start stop [WITHSCORES]", Summary: "Returns a range of members by rank, highest first."},
		{Name: "zrangebyscore", Arity: -4, Flags: command.ReadOnly, Keys: read, Run: rangeForm{kind: zset.ByScore}.reply,
			Usage: "key min max [WITHSCORES] [LIMIT offset count]", Summary: "Returns the members between two scores."},
		{Name: "zrevrangebyscore", Arity: -4, Flags: command.ReadOnly, Keys: read, Run: rangeForm{kind: zset.ByScore, from: ranks.Back}.reply,
			Usage: "key max min [WITHSCORES] [LIMIT offset count]", Summary: "Returns the members between two scores, highest first."},
		{Name: "zrangebylex", Arity: -4, Flags: command.ReadOnly, Keys: read, Run: rangeForm{kind: zset.ByLex}.reply,
			Usage: "key min max [LIMIT offset count]", Summary: "Returns the members between two names."},
		{Name: "zrevrangebylex", Arity: -4, Flags: command.ReadOnly, Keys: read, Run: rangeForm{kind: zset.ByLex, from: ranks.Back}.reply,
			Usage: "key max min [LIMIT offset count]", Summary: "Returns the members between two names, highest first."},
		{Name: "zrangestore", Arity: -5, Flags: command.Write | command.DenyOOM,
			Keys: []command.KeySpec{command.KeyAt(1, command.KeyOW|command.KeyUpdate), command.KeyAt(2, command.KeyRO|command.KeyAccess)}, Run: zrangestore,
			Echo: command.EchoResultAt(1), Usage: "dst src min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]", Summary: "Stores a range of members in a key."},
		{Name: "zcount", Arity: 4, Flags: command.ReadOnly | command.Fast, Keys: read, Run: rangeForm{kind: zset.ByScore}.count,
			Usage: "key min max", Summary: "Counts the members between two scores."},
		{Name: "zlexcount", Arity: 4, Flags: command.ReadOnly | command.Fast, Keys: read, Run: rangeForm{kind: zset.ByLex}.count,
			Usage: "key min max", Summary: "Counts the members between two names."},
		{Name: "zremrangebyrank", Arity: 4, Flags: command.Write, Keys: removed, Run: rangeForm{kind: zset.ByRank}.remove,
			Echo: command.EchoedWithin, Usage: "key start stop", Summary: "Removes the members between two ranks."},
		{Name: "zremrangebyscore", Arity: 4, Flags: command.Write, Keys: removed, Run: rangeForm{kind: zset.ByScore}.remove,
			Echo: command.EchoedWithin, Usage: "key min max", Summary: "Removes the members between two scores."},
		{Name: "zremrangebylex", Arity: 4, Flags: command.Write, Keys: removed, Run: rangeForm{kind: zset.ByLex}.remove,
			Echo: command.EchoedWithin, Usage: "key min max", Summary: "Removes the members between two names."},
	})
}

// rangeForm is what a command's name says of its range.
type rangeForm struct {
	kind   zset.RangeKind
	from   ranks.End
	open   bool // Options may choose the kind and the end.
	stores bool
}

// rangeRequest is a form with its arguments.
type rangeRequest struct {
	rangeForm
	set           zset.SortedSet
	bounds        zset.Range
	offset, limit int64
	layout        scoreLayout
}

// parse reads "key bound bound [option ...]".
func (f rangeForm) parse(c *command.Call, args [][]byte) (r rangeRequest, err error) {
	r = rangeRequest{rangeForm: f, limit: -1}
	if err = r.parseOptions(c, args[3:]); err == nil {
		r.bounds, err = parseBounds(r.kind, r.from, args[1], args[2])
	}
	if err == nil {
		r.set, err = zset.Open(c.Tx, args[0])
	}
	return r, err
}

// within is the ranks of the members that the request picks.
func (r *rangeRequest) within() ranks.Interval { return r.set.Locate(r.bounds, r.offset, r.limit) }

func (r *rangeRequest) parseOptions(c *command.Call, args [][]byte) error {
	for ; len(args) > 0; args = args[1:] {
		switch option := args[0]; {
		case command.Is(option, "WITHSCORES") && !r.stores:
			r.layout = withScores(c)
		case command.Is(option, "LIMIT") && len(args) > 2:
			offset, offsetOK := codec.ParseInt(args[1])
			limit, limitOK := codec.ParseInt(args[2])
			if !offsetOK || !limitOK {
				return types.ErrNotInteger
			}
			r.offset, r.limit, args = offset, limit, args[2:]
		case command.Is(option, "REV") && r.open && r.from == ranks.Front:
			r.from = ranks.Back
		case command.Is(option, "BYSCORE") && r.open && r.kind == zset.ByRank:
			r.kind = zset.ByScore
		case command.Is(option, "BYLEX") && r.open && r.kind == zset.ByRank:
			r.kind = zset.ByLex
		default:
			return command.ErrSyntax
		}
	}
	switch {
	case r.limit != -1 && r.kind == zset.ByRank:
		return command.ErrSyntax + ", LIMIT is only supported in combination with either BYSCORE or BYLEX"
	case r.layout != scoresOmitted && r.kind == zset.ByLex:
		return command.ErrSyntax + ", WITHSCORES not supported in combination with BYLEX"
	}
	return nil
}

// parseBounds reads two bounds, of which the one nearer to from comes first.
func parseBounds(kind zset.RangeKind, from ranks.End, first, second []byte) (r zset.Range, err error) {
	parse := parseIndexBound
	switch kind {
	case zset.ByScore:
		parse = parseScoreBound
	case zset.ByLex:
		parse = parseLexBound
	}
	if from == ranks.Back && kind != zset.ByRank {
		first, second = second, first
	}
	r.Kind, r.From = kind, from
	if r.Min, err = parse(first); err == nil {
		r.Max, err = parse(second)
	}
	return r, err
}

func parseIndexBound(arg []byte) (bound zset.Bound, err error) {
	bound.Index, err = command.ParseInt(arg)
	return bound, err
}

// parseScoreBound is as lax as C's strtod on a C string. Unlike a score, a bound
// may be empty, begin with spaces or overflow.
func parseScoreBound(arg []byte) (bound zset.Bound, err error) {
	arg, bound.Exclusive = bytes.CutPrefix(command.QuoteArg(arg, len(arg)), []byte("("))
	if n, ok := codec.ParseInt(arg); ok || len(arg) == 0 {
		bound.Score = float64(n)
		return bound, nil
	}
	score, _, ok := codec.Strtod(bytes.TrimLeft(arg, " \t\n\v\f\r"))
	bound.Score = score
	if !ok || math.IsNaN(score) {
		return bound, command.Error("ERR min or max is not a float")
	}
	return bound, nil
}

func parseLexBound(arg []byte) (zset.Bound, error) {
	switch start := command.QuoteArg(arg, 2); {
	case string(start) == "-":
		return zset.Bound{Infinity: -1}, nil
	case string(start) == "+":
		return zset.Bound{Infinity: 1}, nil
	case len(arg) > 0 && (arg[0] == '(' || arg[0] == '['):
		return zset.Bound{Member: arg[1:], Exclusive: arg[0] == '('}, nil
	}
	return zset.Bound{}, command.Error("ERR min or max not valid string range item")
}

// maxShortRange is the longest reply whose length is not worth finding out beforehand.
const maxShortRange = 128

func (f rangeForm) reply(c *command.Call) error {
	r, err := f.parse(c, c.Args[1:])
	if err != nil {
		return err
	}
	if r.kind == zset.ByScore && r.offset == 0 && r.limit > 0 && r.limit <= maxShortRange {
		start, n := c.Out.Mark(), 0
		for member, score := range r.set.FirstByScore(r.bounds, int(r.limit)) {
			replyMember(c, r.layout, member, score)
			n++
		}
		c.Out.Enclose(start, codec.Array, r.layout.elements(n))
		return nil
	}
	within := r.within()
	beginMembers(c, r.layout, within.Len())
	for member, score := range r.set.Entries(within, r.from) {
		replyMember(c, r.layout, member, score)
	}
	return nil
}

func (f rangeForm) count(c *command.Call) error {
	r, err := f.parse(c, c.Args[1:])
	if err != nil {
		return err
	}
	c.Out.Int(r.within().Len())
	return nil
}

func (f rangeForm) remove(c *command.Call) error {
	r, err := f.parse(c, c.Args[1:])
	if err != nil {
		return err
	}
	within := r.within()
	r.set.Remove(within)
	if within.Len() > 0 { // By name among different scores, Redis may find other members. Valkey reads fewer forms of scores.
		r.set.Key.Echo("ZREMRANGEBYRANK").Int(int64(within.From)).Int(int64(within.To - 1)).End()
	}
	c.Out.Int(within.Len())
	return nil
}

func zrangestore(c *command.Call) error {
	r, err := rangeForm{open: true, stores: true}.parse(c, c.Args[2:])
	if err != nil {
		return err
	}
	within := r.within()
	r.set.Extract(within).StoreAt(c.Tx.Key(c.Args[1]))
	c.Out.Int(within.Len())
	return nil
}

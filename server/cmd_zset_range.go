package server

import (
	"bytes"
	"math"

	"cairn/codec"
	"cairn/types"
)

func init() {
	read, removed := firstKey(keyRO|keyAccess), firstKey(keyRW|keyDelete)
	register("sorted-set", []command{
		{name: "zrange", arity: -4, flags: readonly, keys: read, run: zrangeForm{open: true}.reply,
			usage: "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]", summary: "Returns a range of members, by rank, score or name."},
		{name: "zrevrange", arity: -4, flags: readonly, keys: read, run: zrangeForm{from: types.Back}.reply,
			usage: "key start stop [WITHSCORES]", summary: "Returns a range of members by rank, highest first."},
		{name: "zrangebyscore", arity: -4, flags: readonly, keys: read, run: zrangeForm{kind: types.ByScore}.reply,
			usage: "key min max [WITHSCORES] [LIMIT offset count]", summary: "Returns the members between two scores."},
		{name: "zrevrangebyscore", arity: -4, flags: readonly, keys: read, run: zrangeForm{kind: types.ByScore, from: types.Back}.reply,
			usage: "key max min [WITHSCORES] [LIMIT offset count]", summary: "Returns the members between two scores, highest first."},
		{name: "zrangebylex", arity: -4, flags: readonly, keys: read, run: zrangeForm{kind: types.ByLex}.reply,
			usage: "key min max [LIMIT offset count]", summary: "Returns the members between two names."},
		{name: "zrevrangebylex", arity: -4, flags: readonly, keys: read, run: zrangeForm{kind: types.ByLex, from: types.Back}.reply,
			usage: "key max min [LIMIT offset count]", summary: "Returns the members between two names, highest first."},
		{name: "zrangestore", arity: -5, flags: write | denyOOM, keys: []keySpec{keyAt(1, keyOW|keyUpdate), keyAt(2, keyRO|keyAccess)}, run: zrangestore,
			usage: "dst src min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]", summary: "Stores a range of members in a key."},
		{name: "zcount", arity: 4, flags: readonly | fast, keys: read, run: zrangeForm{kind: types.ByScore}.count,
			usage: "key min max", summary: "Counts the members between two scores."},
		{name: "zlexcount", arity: 4, flags: readonly | fast, keys: read, run: zrangeForm{kind: types.ByLex}.count,
			usage: "key min max", summary: "Counts the members between two names."},
		{name: "zremrangebyrank", arity: 4, flags: write, keys: removed, run: zrangeForm{kind: types.ByRank}.remove,
			usage: "key start stop", summary: "Removes the members between two ranks."},
		{name: "zremrangebyscore", arity: 4, flags: write, keys: removed, run: zrangeForm{kind: types.ByScore}.remove,
			usage: "key min max", summary: "Removes the members between two scores."},
		{name: "zremrangebylex", arity: 4, flags: write, keys: removed, run: zrangeForm{kind: types.ByLex}.remove,
			usage: "key min max", summary: "Removes the members between two names."},
	})
}

// zrangeForm is what a command's name says of its range.
type zrangeForm struct {
	kind   types.RangeKind
	from   types.End
	open   bool // Options may choose the kind and the end.
	stores bool
}

// zrangeRequest is a form with its options.
type zrangeRequest struct {
	zrangeForm
	offset, limit int64
	layout        scoreLayout
}

// memberSelection is the members that a range picks, and how to show them.
type memberSelection struct {
	set    types.SortedSet
	within types.Interval
	from   types.End
	layout scoreLayout
}

// locate reads "key bound bound [option ...]".
func (f zrangeForm) locate(c *call, args [][]byte) (memberSelection, error) {
	r := zrangeRequest{zrangeForm: f, limit: -1}
	if err := r.parseOptions(c, args[3:]); err != nil {
		return memberSelection{}, err
	}
	bounds, err := parseBounds(r.kind, r.from, args[1], args[2])
	if err != nil {
		return memberSelection{}, err
	}
	set, err := types.OpenSortedSet(c.tx, args[0])
	if err != nil {
		return memberSelection{}, err
	}
	return memberSelection{set, set.Locate(bounds, r.offset, r.limit), r.from, r.layout}, nil
}

func (r *zrangeRequest) parseOptions(c *call, args [][]byte) error {
	for ; len(args) > 0; args = args[1:] {
		switch option := args[0]; {
		case is(option, "WITHSCORES") && !r.stores:
			r.layout = c.withScores()
		case is(option, "LIMIT") && len(args) > 2:
			offset, offsetOK := codec.ParseInt(args[1])
			limit, limitOK := codec.ParseInt(args[2])
			if !offsetOK || !limitOK {
				return types.ErrNotInteger
			}
			r.offset, r.limit, args = offset, limit, args[2:]
		case is(option, "REV") && r.open && r.from == types.Front:
			r.from = types.Back
		case is(option, "BYSCORE") && r.open && r.kind == types.ByRank:
			r.kind = types.ByScore
		case is(option, "BYLEX") && r.open && r.kind == types.ByRank:
			r.kind = types.ByLex
		default:
			return errSyntax
		}
	}
	switch {
	case r.limit != -1 && r.kind == types.ByRank:
		return errSyntax + ", LIMIT is only supported in combination with either BYSCORE or BYLEX"
	case r.layout != scoresOmitted && r.kind == types.ByLex:
		return errSyntax + ", WITHSCORES not supported in combination with BYLEX"
	}
	return nil
}

// parseBounds reads two bounds, of which the one nearer to from comes first.
func parseBounds(kind types.RangeKind, from types.End, first, second []byte) (r types.Range, err error) {
	parse := parseIndexBound
	switch kind {
	case types.ByScore:
		parse = parseScoreBound
	case types.ByLex:
		parse = parseLexBound
	}
	if from == types.Back && kind != types.ByRank {
		first, second = second, first
	}
	r.Kind, r.From = kind, from
	if r.Min, err = parse(first); err == nil {
		r.Max, err = parse(second)
	}
	return r, err
}

func parseIndexBound(arg []byte) (bound types.Bound, err error) {
	bound.Index, err = parseInt(arg)
	return bound, err
}

// parseScoreBound is as lax as C's strtod on a C string. Unlike a score, a bound
// may be empty, begin with spaces or overflow.
func parseScoreBound(arg []byte) (bound types.Bound, err error) {
	arg, bound.Exclusive = bytes.CutPrefix(quoteArg(arg, len(arg)), []byte("("))
	if n, ok := codec.ParseInt(arg); ok || len(arg) == 0 {
		bound.Score = float64(n)
		return bound, nil
	}
	score, _, ok := codec.Strtod(bytes.TrimLeft(arg, " \t\n\v\f\r"))
	if bound.Score = score; !ok || math.IsNaN(score) {
		return bound, replyError("ERR min or max is not a float")
	}
	return bound, nil
}

func parseLexBound(arg []byte) (types.Bound, error) {
	switch start := quoteArg(arg, 2); {
	case string(start) == "-":
		return types.Bound{Infinity: -1}, nil
	case string(start) == "+":
		return types.Bound{Infinity: 1}, nil
	case len(arg) > 0 && (arg[0] == '(' || arg[0] == '['):
		return types.Bound{Member: arg[1:], Exclusive: arg[0] == '('}, nil
	}
	return types.Bound{}, replyError("ERR min or max not valid string range item")
}

func (f zrangeForm) reply(c *call) error {
	picked, err := f.locate(c, c.args[1:])
	if err != nil {
		return err
	}
	c.beginMembers(picked.layout, picked.within.Len())
	for member, score := range picked.set.Entries(picked.within, picked.from) {
		c.replyMember(picked.layout, member, score)
	}
	return nil
}

func (f zrangeForm) count(c *call) error {
	picked, err := f.locate(c, c.args[1:])
	if err != nil {
		return err
	}
	c.out.Int(picked.within.Len())
	return nil
}

func (f zrangeForm) remove(c *call) error {
	picked, err := f.locate(c, c.args[1:])
	if err != nil {
		return err
	}
	picked.set.Remove(picked.within)
	c.out.Int(picked.within.Len())
	return nil
}

func zrangestore(c *call) error {
	picked, err := zrangeForm{open: true, stores: true}.locate(c, c.args[2:])
	if err != nil {
		return err
	}
	picked.set.Extract(picked.within).StoreAt(c.tx.Key(c.args[1]))
	c.out.Int(picked.within.Len())
	return nil
}

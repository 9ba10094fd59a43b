package server

import (
	"math"
	"strconv"

	"cairn/codec"
	"cairn/storage"
	"cairn/types"
)

func init() {
	read, unpredictable := firstKey(keyRO|keyAccess), []string{"nondeterministic_output"}
	register("sorted-set", []command{
		{name: "zadd", arity: -4, flags: write | denyOOM | fast, keys: firstKey(keyRW | keyUpdate), run: zaddCommand(types.AddOptions{}),
			usage: "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]", summary: "Adds members to a sorted set, or changes their scores."},
		{name: "zincrby", arity: 4, flags: write | denyOOM | fast, keys: firstKey(keyRW | keyAccess | keyUpdate), run: zaddCommand(types.AddOptions{Increment: true}),
			usage: "key increment member", summary: "Adds to a member's score."},
		{name: "zrem", arity: -3, flags: write | fast, keys: firstKey(keyRW | keyDelete), run: zrem,
			usage: "key member ...", summary: "Removes members from a sorted set."},
		{name: "zcard", arity: 2, flags: readonly | fast, keys: firstKey(keyRO), run: zcard,
			usage: "key", summary: "Counts a sorted set's members."},
		{name: "zscore", arity: 3, flags: readonly | fast, keys: read, run: zscore,
			usage: "key member", summary: "Returns a member's score."},
		{name: "zmscore", arity: -3, flags: readonly | fast, keys: read, run: zmscore,
			usage: "key member ...", summary: "Returns the scores of several members."},
		{name: "zrank", arity: -3, flags: readonly | fast, keys: read, run: zrankCommand(types.Front),
			usage: "key member [WITHSCORE]", summary: "Returns a member's place, counting from the lowest score."},
		{name: "zrevrank", arity: -3, flags: readonly | fast, keys: read, run: zrankCommand(types.Back),
			usage: "key member [WITHSCORE]", summary: "Returns a member's place, counting from the highest score."},
		{name: "zrandmember", arity: -2, flags: readonly, keys: read, tips: unpredictable, run: zrandmember,
			usage: "key [count [WITHSCORES]]", summary: "Returns random members of a sorted set."},
		{name: "zscan", arity: -3, flags: readonly, keys: read, tips: unpredictable, run: zscan,
			usage: "key cursor [MATCH pattern] [COUNT count]", summary: "Walks a sorted set's members and scores, some at a time."},
	})
}

// zaddRequest is the arguments of ZADD or ZINCRBY after the key.
type zaddRequest struct {
	types.AddOptions
	countChanged bool
	pairs        [][]byte
}

func (r *zaddRequest) parse(args [][]byte) error {
	for len(args) > 0 && r.takeOption(args[0]) {
		args = args[1:]
	}
	switch r.pairs = args; {
	case len(args) == 0 || len(args)%2 != 0:
		return errSyntax
	case r.OnlyNew && r.OnlyExisting:
		return replyError("ERR XX and NX options at the same time are not compatible")
	case r.OnlyNew && (r.OnlyGreater || r.OnlyLess), r.OnlyGreater && r.OnlyLess:
		return replyError("ERR GT, LT, and/or NX options at the same time are not compatible")
	case r.Increment && len(args) > 2:
		return replyError("ERR INCR option supports a single increment-element pair")
	}
	return nil
}

func (r *zaddRequest) takeOption(arg []byte) bool {
	switch {
	case is(arg, "NX"):
		r.OnlyNew = true
	case is(arg, "XX"):
		r.OnlyExisting = true
	case is(arg, "GT"):
		r.OnlyGreater = true
	case is(arg, "LT"):
		r.OnlyLess = true
	case is(arg, "INCR"):
		r.Increment = true
	case is(arg, "CH"):
		r.countChanged = true
	default:
		return false
	}
	return true
}

func zaddCommand(given types.AddOptions) func(*call) error {
	return func(c *call) error {
		request := zaddRequest{AddOptions: given}
		if err := request.parse(c.args[2:]); err != nil {
			return err
		}
		return request.run(c)
	}
}

func (r *zaddRequest) run(c *call) error {
	if r.Increment {
		c.tx.SetEvent("zincr")
	}
	set, wrongType := types.OpenSortedSet(c.tx, c.args[1])
	var (
		score   float64
		outcome types.AddOutcome
		count   int
		err     error
	)
	for pairs := r.pairs; len(pairs) > 0; pairs = pairs[2:] {
		// A bad score undoes the pairs before it, and is reported before a wrong type.
		if score, err = parseFloat(pairs[0]); err == nil && wrongType == nil {
			score, outcome, err = set.Add(pairs[1], score, r.AddOptions)
		}
		if err != nil {
			return err
		}
		if outcome == types.MemberAdded || outcome == types.MemberRescored && r.countChanged {
			count++
		}
	}
	if r.Increment {
		c.replyScore(score, outcome != types.MemberRefused)
	} else {
		c.out.Int(count)
	}
	return wrongType
}

func (c *call) replyScore(score float64, found bool) {
	if found {
		c.out.Double(score)
	} else {
		c.out.Null()
	}
}

func zrem(c *call) error {
	set, err := types.OpenSortedSet(c.tx, c.args[1])
	if err != nil {
		return err
	}
	removed := 0
	for _, member := range c.args[2:] {
		if set.Delete(member) {
			removed++
		}
	}
	c.out.Int(removed)
	return nil
}

func zcard(c *call) error {
	set, err := types.OpenSortedSet(c.tx, c.args[1])
	if err != nil {
		return err
	}
	c.out.Int(set.Len())
	return nil
}

func zscore(c *call) error {
	set, err := types.OpenSortedSet(c.tx, c.args[1])
	if err != nil {
		return err
	}
	for _, member := range c.args[2:] {
		c.replyScore(set.Score(member))
	}
	return nil
}

func zmscore(c *call) error {
	c.out.Array(len(c.args) - 2)
	return zscore(c)
}

func zrankCommand(from types.End) func(*call) error {
	return func(c *call) error {
		withScore := len(c.args) == 4
		if len(c.args) > 4 {
			return c.command.errArity()
		}
		if withScore && !is(c.args[3], "WITHSCORE") {
			return errSyntax
		}
		set, err := types.OpenSortedSet(c.tx, c.args[1])
		if err != nil {
			return err
		}
		switch rank, score, found := set.Rank(c.args[2], from); {
		case found && withScore:
			c.out.Array(2)
			c.out.Int(rank)
			c.out.Double(score)
		case found:
			c.out.Int(rank)
		case withScore:
			c.out.NullArray()
		default:
			c.out.Null()
		}
		return nil
	}
}

func zrandmember(c *call) error {
	pick, err := parseRandomPick(c.args[2:], "WITHSCORES")
	if err != nil {
		return err
	}
	set, err := types.OpenSortedSet(c.tx, c.args[1])
	if err != nil {
		return err
	}
	return c.replyRandom(pick, set.Members(), func(entry storage.Entry) { c.out.Double(types.ScoreOf(entry)) })
}

func zscan(c *call) error {
	s, err := c.beginScan(c.args[1], c.args[2])
	if err != nil {
		return err
	}
	set, err := types.OpenSortedSet(c.tx, c.args[1])
	if err == nil && set.Key.Exists() {
		err = s.parseOptions(c.args[3:])
	}
	if err != nil {
		return err
	}
	compact := set.Compact()
	var room [32]byte
	return s.finish(set.Scan(s.prefix(), s.from, s.pace(set.Len()), func(member []byte, score float64) {
		switch {
		case !s.offer(member):
		case compact || math.IsInf(score, 0):
			s.add(codec.AppendFloat(room[:0], score))
		default: // Only here does Redis give 17 digits.
			s.add(strconv.AppendFloat(room[:0], score, 'g', 17, 64))
		}
	}))
}

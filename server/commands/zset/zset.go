package zset

import (
	"math"
	"strconv"

	"cairn/codec"
	"cairn/server/command"
	"cairn/server/commands/collection"
	"cairn/storage/tree"
	"cairn/types/ranks"
	"cairn/types/zset"
)

func zsetRows() []command.Spec {
	read, unpredictable := command.FirstKey(command.KeyRO|command.KeyAccess), []string{"nondeterministic_output"}
	return command.Group("sorted-set", []command.Spec{
		{Name: "zadd", Arity: -4, Flags: command.Write | command.DenyOOM | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyUpdate),
			Run:  zaddCommand(zset.AddOptions{}),
			Echo: command.EchoInDecimal(1), Usage: "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]", Summary: "Adds members to a sorted set, or changes their scores."},
		{Name: "zincrby", Arity: 4, Flags: command.Write | command.DenyOOM | command.Fast,
			Keys: command.FirstKey(command.KeyRW | command.KeyAccess | command.KeyUpdate), Run: zaddCommand(zset.AddOptions{Increment: true}),
			Echo: command.EchoInDecimal(1), Usage: "key increment member", Summary: "Adds to a member's score."},
		{Name: "zrem", Arity: -3, Flags: command.Write | command.Fast, Keys: command.FirstKey(command.KeyRW | command.KeyDelete), Run: zrem,
			Usage: "key member ...", Summary: "Removes members from a sorted set."},
		{Name: "zcard", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.KeyRO), Run: zcard,
			Usage: "key", Summary: "Counts a sorted set's members."},
		{Name: "zscore", Arity: 3, Flags: command.ReadOnly | command.Fast, Keys: read, Run: zscore,
			Usage: "key member", Summary: "Returns a member's score."},
		{Name: "zmscore", Arity: -3, Flags: command.ReadOnly | command.Fast, Keys: read, Run: zmscore,
			Usage: "key member ...", Summary: "Returns the scores of several members."},
		{Name: "zrank", Arity: -3, Flags: command.ReadOnly | command.Fast, Keys: read, Run: zrankCommand(ranks.Front),
			Usage: "key member [WITHSCORE]", Summary: "Returns a member's place, counting from the lowest score."},
		{Name: "zrevrank", Arity: -3, Flags: command.ReadOnly | command.Fast, Keys: read, Run: zrankCommand(ranks.Back),
			Usage: "key member [WITHSCORE]", Summary: "Returns a member's place, counting from the highest score."},
		{Name: "zrandmember", Arity: -2, Flags: command.ReadOnly, Keys: read, Tips: unpredictable, Run: zrandmember,
			Usage: "key [count [WITHSCORES]]", Summary: "Returns random members of a sorted set."},
		{Name: "zscan", Arity: -3, Flags: command.ReadOnly, Keys: read, Tips: unpredictable, Run: zscan,
			Usage: "key cursor [MATCH pattern] [COUNT count]", Summary: "Walks a sorted set's members and scores, some at a time."},
	})
}

// addRequest is the arguments of ZADD or ZINCRBY after the key.
type addRequest struct {
	zset.AddOptions
	countChanged bool
	pairs        [][]byte
}

func (r *addRequest) parse(args [][]byte) error {
	for len(args) > 0 && r.takeOption(args[0]) {
		args = args[1:]
	}
	r.pairs = args
	switch {
	case len(args) == 0 || len(args)%2 != 0:
		return command.ErrSyntax
	case r.OnlyNew && r.OnlyExisting:
		return command.Error("ERR XX and NX options at the same time are not compatible")
	case r.OnlyNew && (r.OnlyGreater || r.OnlyLess), r.OnlyGreater && r.OnlyLess:
		return command.Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case r.Increment && len(args) > 2:
		return command.Error("ERR INCR option supports a single increment-element pair")
	}
	return nil
}

// takeOption reports whether arg was one of ZADD's options.
func (r *addRequest) takeOption(arg []byte) bool {
	switch {
	case command.Is(arg, "NX"):
		r.OnlyNew = true
	case command.Is(arg, "XX"):
		r.OnlyExisting = true
	case command.Is(arg, "GT"):
		r.OnlyGreater = true
	case command.Is(arg, "LT"):
		r.OnlyLess = true
	case command.Is(arg, "INCR"):
		r.Increment = true
	case command.Is(arg, "CH"):
		r.countChanged = true
	default:
		return false
	}
	return true
}

func zaddCommand(given zset.AddOptions) func(*command.Call) error {
	return func(c *command.Call) error {
		request := addRequest{AddOptions: given}
		if err := request.parse(c.Args[2:]); err != nil {
			return err
		}
		return request.run(c)
	}
}

func (r *addRequest) run(c *command.Call) error {
	if r.Increment {
		c.Tx.SetEvent("zincr")
	}
	set, wrongType := zset.Open(c.Tx, c.Args[1])
	var (
		score   float64
		outcome zset.AddOutcome
		count   int
		err     error
	)
	for pairs := r.pairs; len(pairs) > 0; pairs = pairs[2:] {
		// A bad score undoes the pairs before it, and is reported before a wrong type.
		if score, err = command.ParseFloat(pairs[0]); err == nil && wrongType == nil {
			score, outcome, err = set.Add(pairs[1], score, r.AddOptions)
		}
		if err != nil {
			return err
		}
		if outcome == zset.MemberAdded || outcome == zset.MemberRescored && r.countChanged {
			count++
		}
	}
	if r.Increment {
		replyScore(c, score, outcome != zset.MemberRefused)
	} else {
		c.Out.Int(count)
	}
	return wrongType
}

func replyScore(c *command.Call, score float64, found bool) {
	if found {
		c.Out.Double(score)
	} else {
		c.Out.Null()
	}
}

func zrem(c *command.Call) error {
	set, err := zset.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	removed := 0
	for _, member := range c.Args[2:] {
		if set.Delete(member) {
			removed++
		}
	}
	c.Out.Int(removed)
	return nil
}

func zcard(c *command.Call) error {
	set, err := zset.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	c.Out.Int(set.Len())
	return nil
}

func zscore(c *command.Call) error {
	set, err := zset.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	for _, member := range c.Args[2:] {
		score, found := set.Score(member)
		replyScore(c, score, found)
	}
	return nil
}

func zmscore(c *command.Call) error {
	c.Out.Array(len(c.Args) - 2)
	return zscore(c)
}

func zrankCommand(from ranks.End) func(*command.Call) error {
	return func(c *command.Call) error {
		withScore := len(c.Args) == 4
		if len(c.Args) > 4 {
			return c.Spec.ErrArity()
		}
		if withScore && !command.Is(c.Args[3], "WITHSCORE") {
			return command.ErrSyntax
		}
		set, err := zset.Open(c.Tx, c.Args[1])
		if err != nil {
			return err
		}
		switch rank, score, found := set.Rank(c.Args[2], from); {
		case found && withScore:
			c.Out.Array(2)
			c.Out.Int(rank)
			c.Out.Double(score)
		case found:
			c.Out.Int(rank)
		case withScore:
			c.Out.NullArray()
		default:
			c.Out.Null()
		}
		return nil
	}
}

func zrandmember(c *command.Call) error {
	pick, err := collection.ParseRandomPick(c.Args[2:], "WITHSCORES")
	if err != nil {
		return err
	}
	set, err := zset.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	return collection.ReplyRandom(c, pick, set.Members(), func(entry tree.Entry) { c.Out.Double(zset.ScoreOf(entry)) })
}

func zscan(c *command.Call) error {
	s, err := collection.BeginScan(c, c.Args[1], c.Args[2])
	if err != nil {
		return err
	}
	set, err := zset.Open(c.Tx, c.Args[1])
	if err == nil && set.Key.Exists() {
		err = s.ParseOptions(c.Args[3:], collection.TakesNothingMore)
	}
	if err != nil {
		return err
	}
	compact := set.Compact()
	var room [32]byte
	return s.Finish(set.Scan(s.Prefix(), s.From, s.Pace(set.Len()), func(member []byte, score float64) {
		switch {
		case !s.Offer(member):
		case compact || math.IsInf(score, 0):
			s.Add(codec.AppendFloat(room[:0], score))
		default: // Only here does Redis give 17 digits.
			s.Add(strconv.AppendFloat(room[:0], score, 'g', 17, 64))
		}
	}))
}

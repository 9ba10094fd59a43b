package zset

import (
	"cairn/server/command"
	"cairn/server/commands/collection"
	"cairn/types/ranks"
	"cairn/types/zset"
)

func popRows() []command.Spec {
	const taken = command.KeyRW | command.KeyAccess | command.KeyDelete
	return command.Group("sorted-set", []command.Spec{
		{Name: "zpopmin", Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(taken), Run: zpopCommand(ranks.Front),
			Usage: "key [count]", Summary: "Removes and returns the members with the lowest scores."},
		{Name: "zpopmax", Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(taken), Run: zpopCommand(ranks.Back),
			Usage: "key [count]", Summary: "Removes and returns the members with the highest scores."},
		{Name: "zmpop", Arity: -4, Flags: command.Write, Keys: []command.KeySpec{command.KeysCountedAt(1, taken)},
			Run:  collection.MultiPop(ends, popNamedSortedSet),
			Echo: command.EchoedWithin, Usage: "numkeys key ... <MIN | MAX> [COUNT count]", Summary: "Pops members from the first of several sorted sets that has any."},
		{Name: "bzpopmin", Arity: -3, Flags: command.Write | command.Blocking | command.Fast, Keys: collection.KeysBeforeTimeout,
			Run:  collection.BlockingPop(zset.Type, ranks.Front, popNamedMember),
			Echo: command.EchoedWithin, Usage: "key ... timeout", Summary: "Pops the lowest member of the first sorted set that has one, or waits for one."},
		{Name: "bzpopmax", Arity: -3, Flags: command.Write | command.Blocking | command.Fast, Keys: collection.KeysBeforeTimeout,
			Run:  collection.BlockingPop(zset.Type, ranks.Back, popNamedMember),
			Echo: command.EchoedWithin, Usage: "key ... timeout", Summary: "Pops the highest member of the first sorted set that has one, or waits for one."},
		{Name: "bzmpop", Arity: -5, Flags: command.Write | command.Blocking, Keys: collection.KeysAfterTimeout,
			Run:  collection.BlockingMultiPop(zset.Type, ends, popNamedSortedSet),
			Echo: command.EchoedWithin, Usage: "timeout numkeys key ... <MIN | MAX> [COUNT count]", Summary: "Is ZMPOP, but waits for members."},
	})
}

var (
	ends        = collection.EndWords{"MIN", "MAX"}
	popCommands = [...]string{ranks.Front: "ZPOPMIN", ranks.Back: "ZPOPMAX"}
	popEvents   = [...]string{ranks.Front: "zpopmin", ranks.Back: "zpopmax"}
)

func zpopCommand(from ranks.End) func(*command.Call) error {
	return func(c *command.Call) (err error) {
		if len(c.Args) > 3 {
			return command.ErrSyntax
		}
		count, layout := int64(1), scoresFlat
		if len(c.Args) == 3 {
			if count, err = collection.ParsePopCount(c.Args[2]); err != nil {
				return err
			}
			layout = withScores(c)
		}
		set, err := zset.Open(c.Tx, c.Args[1])
		if err != nil {
			return err
		}
		beginMembers(c, layout, int(min(count, int64(set.Len()))))
		popMembers(c, set, from, count, layout)
		return nil
	}
}

// popMembers pops up to count members, and writes them into an array that the caller began.
func popMembers(c *command.Call, set zset.SortedSet, from ranks.End, count int64, layout scoreLayout) {
	popped := set.All().Limit(from, 0, count)
	for member, score := range set.Entries(popped, from) {
		replyMember(c, layout, member, score)
	}
	c.Tx.SetEvent(popEvents[from])
	set.Remove(popped)
}

// popNamedSortedSet is the collection.KeyPop of ZMPOP.
func popNamedSortedSet(c *command.Call, key []byte, from ranks.End, count int64) (served bool, err error) {
	set, err := zset.Open(c.Tx, key)
	if err != nil || !set.Key.Exists() {
		return false, err
	}
	c.Out.Array(2)
	c.Out.Bulk(key)
	count = min(count, int64(set.Len()))
	set.Key.Echo(popCommands[from]).Int(count).End()
	beginMembers(c, scoresPaired, int(count))
	popMembers(c, set, from, count, scoresPaired)
	return true, nil
}

// popNamedMember is the collection.KeyPop of BZPOPMIN.
func popNamedMember(c *command.Call, key []byte, from ranks.End, _ int64) (served bool, err error) {
	set, err := zset.Open(c.Tx, key)
	if err != nil || !set.Key.Exists() {
		return false, err
	}
	c.Out.Array(3)
	c.Out.Bulk(key)
	set.Key.Echo(popCommands[from]).End()
	popMembers(c, set, from, 1, scoresFlat)
	return true, nil
}

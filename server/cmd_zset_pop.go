package server

import "cairn/types"

func init() {
	const taken = keyRW | keyAccess | keyDelete
	register("sorted-set", []command{
		{name: "zpopmin", arity: -2, flags: write | fast, keys: firstKey(taken), run: zpopCommand(types.Front),
			usage: "key [count]", summary: "Removes and returns the members with the lowest scores."},
		{name: "zpopmax", arity: -2, flags: write | fast, keys: firstKey(taken), run: zpopCommand(types.Back),
			usage: "key [count]", summary: "Removes and returns the members with the highest scores."},
		{name: "zmpop", arity: -4, flags: write, keys: []keySpec{keysCountedAt(1, taken)}, run: multiPopCommand(sortedSetEnds, popNamedSortedSet),
			usage: "numkeys key ... <MIN | MAX> [COUNT count]", summary: "Pops members from the first of several sorted sets that has any."},
	})
}

var (
	sortedSetEnds      = endWords{"MIN", "MAX"}
	sortedSetPopEvents = [...]string{types.Front: "zpopmin", types.Back: "zpopmax"}
)

func zpopCommand(from types.End) func(*call) error {
	return func(c *call) (err error) {
		if len(c.args) > 3 {
			return errSyntax
		}
		count, layout := int64(1), scoresFlat
		if len(c.args) == 3 {
			if count, err = parsePopCount(c.args[2]); err != nil {
				return err
			}
			layout = c.withScores()
		}
		set, err := types.OpenSortedSet(c.tx, c.args[1])
		if err != nil {
			return err
		}
		c.beginMembers(layout, int(min(count, int64(set.Len()))))
		c.popMembers(set, from, count, layout)
		return nil
	}
}

// popMembers pops up to count members, and writes them into an array that the caller began.
func (c *call) popMembers(set types.SortedSet, from types.End, count int64, layout scoreLayout) {
	popped := set.All().Limit(from, 0, count)
	for member, score := range set.Entries(popped, from) {
		c.replyMember(layout, member, score)
	}
	c.tx.SetEvent(sortedSetPopEvents[from])
	set.Remove(popped)
}

// popNamedSortedSet is the keyPop of ZMPOP.
func popNamedSortedSet(c *call, key []byte, from types.End, count int64) (served bool, err error) {
	set, err := types.OpenSortedSet(c.tx, key)
	if err != nil || !set.Key.Exists() {
		return false, err
	}
	c.out.Array(2)
	c.out.Bulk(key)
	c.beginMembers(scoresPaired, int(min(count, int64(set.Len()))))
	c.popMembers(set, from, count, scoresPaired)
	return true, nil
}

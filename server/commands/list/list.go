package list

import (
	"math"

	"cairn/codec"
	"cairn/server/command"
	"cairn/server/commands/collection"
	"cairn/types"
	"cairn/types/list"
	"cairn/types/ranks"
)

func listRows() []command.Spec {
	const pushing = command.Write | command.DenyOOM | command.Fast
	read, inserted, removed := command.FirstKey(command.KeyRO|command.KeyAccess), command.FirstKey(command.KeyRW|command.KeyInsert), command.FirstKey(command.KeyRW|command.KeyDelete)
	return command.Group("list", []command.Spec{
		{Name: "lpush", Arity: -3, Flags: pushing, Keys: inserted, Run: push{to: ranks.Front}.run,
			Usage: "key element ...", Summary: "Adds elements to the front of a list."},
		{Name: "rpush", Arity: -3, Flags: pushing, Keys: inserted, Run: push{to: ranks.Back}.run,
			Usage: "key element ...", Summary: "Adds elements to the back of a list."},
		{Name: "lpushx", Arity: -3, Flags: pushing, Keys: inserted, Event: "lpush", Run: push{to: ranks.Front, mustExist: true}.run,
			Usage: "key element ...", Summary: "Adds elements to the front of a list, if it exists."},
		{Name: "rpushx", Arity: -3, Flags: pushing, Keys: inserted, Event: "rpush", Run: push{to: ranks.Back, mustExist: true}.run,
			Usage: "key element ...", Summary: "Adds elements to the back of a list, if it exists."},
		{Name: "linsert", Arity: 5, Flags: command.Write | command.DenyOOM, Keys: inserted, Run: linsert,
			Usage: "key <BEFORE | AFTER> pivot element", Summary: "Adds an element beside another."},
		{Name: "llen", Arity: 2, Flags: command.ReadOnly | command.Fast, Keys: command.FirstKey(command.KeyRO), Run: llen,
			Usage: "key", Summary: "Counts a list's elements."},
		{Name: "lindex", Arity: 3, Flags: command.ReadOnly, Keys: read, Run: lindex,
			Usage: "key index", Summary: "Returns the element at an index."},
		{Name: "lrange", Arity: 4, Flags: command.ReadOnly, Keys: read, Run: lrange,
			Usage: "key start stop", Summary: "Returns the elements from one index to another."},
		{Name: "lpos", Arity: -3, Flags: command.ReadOnly, Keys: read, Run: lpos,
			Usage: "key element [RANK rank] [COUNT num-matches] [MAXLEN len]", Summary: "Finds the indexes at which an element stands."},
		{Name: "lset", Arity: 4, Flags: command.Write | command.DenyOOM, Keys: command.FirstKey(command.KeyRW | command.KeyUpdate), Run: lset,
			Usage: "key index element", Summary: "Replaces the element at an index."},
		{Name: "lrem", Arity: 4, Flags: command.Write, Keys: removed, Run: lrem,
			Usage: "key count element", Summary: "Removes copies of an element."},
		{Name: "ltrim", Arity: 4, Flags: command.Write, Keys: removed, Run: ltrim,
			Usage: "key start stop", Summary: "Keeps only the elements from one index to another."},
	})
}

type push struct {
	to        ranks.End
	mustExist bool
}

func (p push) run(c *command.Call) error {
	l, err := list.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	if l.Key.Exists() || !p.mustExist {
		for _, element := range c.Args[2:] {
			l.Push(p.to, element)
		}
	}
	c.Out.Int(l.Len())
	return nil
}

func linsert(c *command.Call) error {
	side, err := collection.EndWords{"BEFORE", "AFTER"}.Parse(c.Args[2])
	if err != nil {
		return err
	}
	switch l, err := list.Open(c.Tx, c.Args[1]); {
	case err != nil:
		return err
	case !l.Key.Exists() || l.InsertBeside(c.Args[3], side, c.Args[4]):
		c.Out.Int(l.Len())
	default:
		c.Out.Int(-1)
	}
	return nil
}

func llen(c *command.Call) error {
	l, err := list.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	c.Out.Int(l.Len())
	return nil
}

// openIndex reads "key index". The index of a missing list is not looked at.
func openIndex(c *command.Call) (l list.List, index int64, err error) {
	if l, err = list.Open(c.Tx, c.Args[1]); err == nil && l.Key.Exists() {
		index, err = command.ParseInt(c.Args[2])
	}
	return l, index, err
}

func lindex(c *command.Call) error {
	l, index, err := openIndex(c)
	if err != nil {
		return err
	}
	c.Out.BulkOrNull(l.Get(index))
	return nil
}

func lset(c *command.Call) error {
	l, index, err := openIndex(c)
	if err != nil {
		return err
	}
	if !l.Key.Exists() {
		return types.ErrNoSuchKey
	}
	c.Out.OK()
	return l.Set(index, c.Args[3])
}

// openRange reads "key start stop".
func openRange(c *command.Call) (l list.List, within ranks.Interval, err error) {
	start, startOK := codec.ParseInt(c.Args[2])
	stop, stopOK := codec.ParseInt(c.Args[3])
	if !startOK || !stopOK {
		return l, within, types.ErrNotInteger
	}
	if l, err = list.Open(c.Tx, c.Args[1]); err == nil {
		within = l.Between(start, stop)
	}
	return l, within, err
}

func lrange(c *command.Call) error {
	l, within, err := openRange(c)
	if err != nil {
		return err
	}
	replyElements(c, l, within, ranks.Front)
	return nil
}

func replyElements(c *command.Call, l list.List, within ranks.Interval, from ranks.End) {
	c.Out.Array(within.Len())
	for element := range l.Elements(within, from) {
		c.Out.Bulk(element)
	}
}

func ltrim(c *command.Call) error {
	l, within, err := openRange(c)
	if err != nil {
		return err
	}
	if l.Key.Exists() {
		l.Key.Raise("ltrim") // Redis announces even a trim that removes nothing.
		l.Keep(within)
	}
	c.Out.OK()
	return nil
}

// parseDirectedCount reads a number that counts from the back if it is negative.
func parseDirectedCount(arg []byte) (n int64, from ranks.End, err error) {
	n, err = command.ParseIntBetween(arg, -math.MaxInt64, math.MaxInt64, nil)
	if n < 0 {
		return -n, ranks.Back, err
	}
	return n, ranks.Front, err
}

func lrem(c *command.Call) error {
	count, from, err := parseDirectedCount(c.Args[2])
	if err != nil {
		return err
	}
	l, err := list.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	c.Out.Int64(l.RemoveEqual(c.Args[3], from, command.ZeroAsUnlimited(count)))
	return nil
}

// searchOptions is LPOS's options.
type searchOptions struct {
	from                ranks.End
	rank, count, maxLen int64
	counted             bool
}

const errZeroRank command.Error = "ERR RANK can't be zero: use 1 to start from the first match, " +
	"2 from the second ... or use negative to start from the end of the list"

func parseSearchOptions(args [][]byte) (search searchOptions, err error) {
	search.rank, search.count = 1, 1
	for ; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) < 2:
			return search, command.ErrSyntax
		case command.Is(args[0], "RANK"):
			if search.rank, search.from, err = parseDirectedCount(args[1]); err == nil && search.rank == 0 {
				err = errZeroRank
			}
		case command.Is(args[0], "COUNT"):
			search.counted = true
			search.count, err = command.ParseIntBetween(args[1], 0, math.MaxInt64, command.Error("ERR COUNT can't be negative"))
		case command.Is(args[0], "MAXLEN"):
			search.maxLen, err = command.ParseIntBetween(args[1], 0, math.MaxInt64, command.Error("ERR MAXLEN can't be negative"))
		default:
			err = command.ErrSyntax
		}
	}
	return search, err
}

func lpos(c *command.Call) error {
	search, err := parseSearchOptions(c.Args[3:])
	if err != nil {
		return err
	}
	l, err := list.Open(c.Tx, c.Args[1])
	if err != nil {
		return err
	}
	start, found := c.Out.Mark(), 0
	within := l.All().Limit(search.from, 0, command.ZeroAsUnlimited(search.maxLen))
	for position := range l.Positions(c.Args[2], within, search.from) {
		search.rank--
		if search.rank > 0 {
			continue
		}
		c.Out.Int(position)
		found++
		if int64(found) == search.count {
			break
		}
	}
	if search.counted {
		c.Out.Enclose(start, codec.Array, found)
	} else if found == 0 {
		c.Out.Null()
	}
	return nil
}

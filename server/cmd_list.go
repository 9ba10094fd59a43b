package server

import (
	"math"

	"cairn/codec"
	"cairn/types"
)

func init() {
	const pushing = write | denyOOM | fast
	read, inserted, removed := firstKey(keyRO|keyAccess), firstKey(keyRW|keyInsert), firstKey(keyRW|keyDelete)
	register("list", []command{
		{name: "lpush", arity: -3, flags: pushing, keys: inserted, run: listPush{to: types.Front}.run,
			usage: "key element ...", summary: "Adds elements to the front of a list."},
		{name: "rpush", arity: -3, flags: pushing, keys: inserted, run: listPush{to: types.Back}.run,
			usage: "key element ...", summary: "Adds elements to the back of a list."},
		{name: "lpushx", arity: -3, flags: pushing, keys: inserted, event: "lpush", run: listPush{to: types.Front, mustExist: true}.run,
			usage: "key element ...", summary: "Adds elements to the front of a list, if it exists."},
		{name: "rpushx", arity: -3, flags: pushing, keys: inserted, event: "rpush", run: listPush{to: types.Back, mustExist: true}.run,
			usage: "key element ...", summary: "Adds elements to the back of a list, if it exists."},
		{name: "linsert", arity: 5, flags: write | denyOOM, keys: inserted, run: linsert,
			usage: "key <BEFORE | AFTER> pivot element", summary: "Adds an element beside another."},
		{name: "llen", arity: 2, flags: readonly | fast, keys: firstKey(keyRO), run: llen,
			usage: "key", summary: "Counts a list's elements."},
		{name: "lindex", arity: 3, flags: readonly, keys: read, run: lindex,
			usage: "key index", summary: "Returns the element at an index."},
		{name: "lrange", arity: 4, flags: readonly, keys: read, run: lrange,
			usage: "key start stop", summary: "Returns the elements from one index to another."},
		{name: "lpos", arity: -3, flags: readonly, keys: read, run: lpos,
			usage: "key element [RANK rank] [COUNT num-matches] [MAXLEN len]", summary: "Finds the indexes at which an element stands."},
		{name: "lset", arity: 4, flags: write | denyOOM, keys: firstKey(keyRW | keyUpdate), run: lset,
			usage: "key index element", summary: "Replaces the element at an index."},
		{name: "lrem", arity: 4, flags: write, keys: removed, run: lrem,
			usage: "key count element", summary: "Removes copies of an element."},
		{name: "ltrim", arity: 4, flags: write, keys: removed, run: ltrim,
			usage: "key start stop", summary: "Keeps only the elements from one index to another."},
	})
}

type listPush struct {
	to        types.End
	mustExist bool
}

func (p listPush) run(c *call) error {
	list, err := types.OpenList(c.tx, c.args[1])
	if err != nil {
		return err
	}
	if list.Key.Exists() || !p.mustExist {
		for _, element := range c.args[2:] {
			list.Push(p.to, element)
		}
	}
	c.out.Int(list.Len())
	return nil
}

func linsert(c *call) error {
	side, err := endWords{"BEFORE", "AFTER"}.parse(c.args[2])
	if err != nil {
		return err
	}
	switch list, err := types.OpenList(c.tx, c.args[1]); {
	case err != nil:
		return err
	case !list.Key.Exists() || list.InsertBeside(c.args[3], side, c.args[4]):
		c.out.Int(list.Len())
	default:
		c.out.Int(-1)
	}
	return nil
}

func llen(c *call) error {
	list, err := types.OpenList(c.tx, c.args[1])
	if err != nil {
		return err
	}
	c.out.Int(list.Len())
	return nil
}

// openListIndex reads "key index". The index of a missing list is not looked at.
func (c *call) openListIndex() (list types.List, index int64, err error) {
	if list, err = types.OpenList(c.tx, c.args[1]); err == nil && list.Key.Exists() {
		index, err = parseInt(c.args[2])
	}
	return list, index, err
}

func lindex(c *call) error {
	list, index, err := c.openListIndex()
	if err != nil {
		return err
	}
	c.out.BulkOrNull(list.Get(index))
	return nil
}

func lset(c *call) error {
	list, index, err := c.openListIndex()
	if err != nil {
		return err
	}
	if !list.Key.Exists() {
		return types.ErrNoSuchKey
	}
	c.out.OK()
	return list.Set(index, c.args[3])
}

// openListRange reads "key start stop".
func (c *call) openListRange() (list types.List, within types.Interval, err error) {
	start, startOK := codec.ParseInt(c.args[2])
	stop, stopOK := codec.ParseInt(c.args[3])
	if !startOK || !stopOK {
		return list, within, types.ErrNotInteger
	}
	if list, err = types.OpenList(c.tx, c.args[1]); err == nil {
		within = list.Between(start, stop)
	}
	return list, within, err
}

func lrange(c *call) error {
	list, within, err := c.openListRange()
	if err != nil {
		return err
	}
	c.replyElements(list, within, types.Front)
	return nil
}

func (c *call) replyElements(list types.List, within types.Interval, from types.End) {
	c.out.Array(within.Len())
	for element := range list.Elements(within, from) {
		c.out.Bulk(element)
	}
}

func ltrim(c *call) error {
	list, within, err := c.openListRange()
	if err != nil {
		return err
	}
	if list.Key.Exists() {
		list.Key.Raise("ltrim") // Redis announces even a trim that removes nothing.
		list.Keep(within)
	}
	c.out.OK()
	return nil
}

// parseDirectedCount reads a number that counts from the back if it is negative.
func parseDirectedCount(arg []byte) (n int64, from types.End, err error) {
	if n, err = parseIntBetween(arg, -math.MaxInt64, math.MaxInt64, nil); n < 0 {
		return -n, types.Back, err
	}
	return n, types.Front, err
}

// zeroAsUnlimited is for counts in which 0 asks for everything.
func zeroAsUnlimited(n int64) int64 {
	if n == 0 {
		return math.MaxInt64
	}
	return n
}

func lrem(c *call) error {
	count, from, err := parseDirectedCount(c.args[2])
	if err != nil {
		return err
	}
	list, err := types.OpenList(c.tx, c.args[1])
	if err != nil {
		return err
	}
	c.out.Int64(list.RemoveEqual(c.args[3], from, zeroAsUnlimited(count)))
	return nil
}

// listSearch is LPOS's options.
type listSearch struct {
	from                types.End
	rank, count, maxLen int64
	counted             bool
}

const errZeroRank replyError = "ERR RANK can't be zero: use 1 to start from the first match, " +
	"2 from the second ... or use negative to start from the end of the list"

func parseListSearch(args [][]byte) (search listSearch, err error) {
	search.rank, search.count = 1, 1
	for ; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) < 2:
			return search, errSyntax
		case is(args[0], "RANK"):
			if search.rank, search.from, err = parseDirectedCount(args[1]); err == nil && search.rank == 0 {
				err = errZeroRank
			}
		case is(args[0], "COUNT"):
			search.counted = true
			search.count, err = parseIntBetween(args[1], 0, math.MaxInt64, replyError("ERR COUNT can't be negative"))
		case is(args[0], "MAXLEN"):
			search.maxLen, err = parseIntBetween(args[1], 0, math.MaxInt64, replyError("ERR MAXLEN can't be negative"))
		default:
			err = errSyntax
		}
	}
	return search, err
}

func lpos(c *call) error {
	search, err := parseListSearch(c.args[3:])
	if err != nil {
		return err
	}
	list, err := types.OpenList(c.tx, c.args[1])
	if err != nil {
		return err
	}
	start, found := c.out.Mark(), 0
	within := list.All().Limit(search.from, 0, zeroAsUnlimited(search.maxLen))
	for position := range list.Positions(c.args[2], within, search.from) {
		if search.rank--; search.rank > 0 {
			continue
		}
		c.out.Int(position)
		if found++; int64(found) == search.count {
			break
		}
	}
	if search.counted {
		c.out.Enclose(start, codec.Array, found)
	} else if found == 0 {
		c.out.Null()
	}
	return nil
}

package server

import (
	"cairn/storage"
	"cairn/types"
)

func init() {
	const taken = keyRW | keyAccess | keyDelete
	beforeTimeout := []keySpec{{flags: taken, index: 1, last: -2, step: 1}}
	counted := []keySpec{keysCountedAt(2, taken)}
	moved := []keySpec{keyAt(1, taken), keyAt(2, keyRW|keyInsert)}
	register("list", []command{
		{name: "blpop", arity: -3, flags: write | blocking, keys: beforeTimeout, run: blockingPop(types.TypeList, types.Front, popNamedElement),
			usage: "key ... timeout", summary: "Pops the first element of the first list that has one, or waits for one."},
		{name: "brpop", arity: -3, flags: write | blocking, keys: beforeTimeout, run: blockingPop(types.TypeList, types.Back, popNamedElement),
			usage: "key ... timeout", summary: "Pops the last element of the first list that has one, or waits for one."},
		{name: "blmpop", arity: -5, flags: write | blocking, keys: counted, run: blockingMultiPop(types.TypeList, listEnds, popNamedList),
			usage: "timeout numkeys key ... <LEFT | RIGHT> [COUNT count]", summary: "Is LMPOP, but waits for elements."},
		{name: "blmove", arity: 6, flags: write | denyOOM | blocking, keys: moved, run: blmove,
			usage: "source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout", summary: "Is LMOVE, but waits for an element."},
		{name: "brpoplpush", arity: 4, flags: write | denyOOM | blocking, keys: moved, run: brpoplpush,
			usage: "source destination timeout", summary: "Is RPOPLPUSH, but waits for an element."},
	})
	register("sorted-set", []command{
		{name: "bzpopmin", arity: -3, flags: write | blocking | fast, keys: beforeTimeout, run: blockingPop(types.TypeSortedSet, types.Front, popNamedMember),
			usage: "key ... timeout", summary: "Pops the lowest member of the first sorted set that has one, or waits for one."},
		{name: "bzpopmax", arity: -3, flags: write | blocking | fast, keys: beforeTimeout, run: blockingPop(types.TypeSortedSet, types.Back, popNamedMember),
			usage: "key ... timeout", summary: "Pops the highest member of the first sorted set that has one, or waits for one."},
		{name: "bzmpop", arity: -5, flags: write | blocking, keys: counted, run: blockingMultiPop(types.TypeSortedSet, sortedSetEnds, popNamedSortedSet),
			usage: "timeout numkeys key ... <MIN | MAX> [COUNT count]", summary: "Is ZMPOP, but waits for members."},
	})
	registerUnder("client", "connection", []command{
		{name: "unblock", arity: -3, flags: admin | noScript | loading | stale, run: clientUnblock,
			usage: "client-id [TIMEOUT | ERROR]", summary: "Ends another client's blocking command."},
	})
}

func blockingPop(kind storage.Type, from types.End, pop keyPop) func(*call) error {
	return func(c *call) error {
		last := len(c.args) - 1
		return multiPop{keys: c.args[1:last], from: from, count: 1}.popOrBlock(c, kind, pop, c.args[last])
	}
}

func blockingMultiPop(kind storage.Type, ends endWords, pop keyPop) func(*call) error {
	return func(c *call) error {
		request, err := parseMultiPop(c.args[2:], ends)
		if err != nil {
			return err
		}
		return request.popOrBlock(c, kind, pop, c.args[1])
	}
}

func (m multiPop) popOrBlock(c *call, kind storage.Type, pop keyPop, timeoutArg []byte) error {
	timeout, err := c.parseTimeout(timeoutArg)
	if err != nil {
		return err
	}
	if served, err := m.popFirst(c, pop); served || err != nil {
		return err
	}
	return c.block(wait{keys: m.keys, kind: kind, timeout: timeout})
}

// popNamedElement is the keyPop of BLPOP.
func popNamedElement(c *call, key []byte, from types.End, _ int64) (served bool, err error) {
	list, err := types.OpenList(c.tx, key)
	if err != nil || !list.Key.Exists() {
		return false, err
	}
	c.out.Array(2)
	c.out.Bulk(key)
	c.popElement(list, from)
	return true, nil
}

// popNamedMember is the keyPop of BZPOPMIN.
func popNamedMember(c *call, key []byte, from types.End, _ int64) (served bool, err error) {
	set, err := types.OpenSortedSet(c.tx, key)
	if err != nil || !set.Key.Exists() {
		return false, err
	}
	c.out.Array(3)
	c.out.Bulk(key)
	c.popMembers(set, from, 1, scoresFlat)
	return true, nil
}

func blmove(c *call) error {
	move, err := parseListMove(c.args[1:])
	if err != nil {
		return err
	}
	return move.moveOrBlock(c)
}

func brpoplpush(c *call) error {
	return listMove{c.args[1], c.args[2], types.Back, types.Front}.moveOrBlock(c)
}

func (m listMove) moveOrBlock(c *call) error {
	timeout, err := c.parseTimeout(c.args[len(c.args)-1])
	if err != nil {
		return err
	}
	if !c.mayBlock() {
		return m.run(c)
	}
	if served, err := m.try(c); served || err != nil {
		return err
	}
	return c.block(wait{keys: c.args[1:2], kind: types.TypeList, timeout: timeout})
}

func clientUnblock(c *call) error {
	var outcome error
	switch {
	case len(c.args) > 4:
		return c.errSubcommandSyntax()
	case len(c.args) == 3 || is(c.args[3], "TIMEOUT"):
	case is(c.args[3], "ERROR"):
		outcome = replyError("UNBLOCKED client unblocked via CLIENT UNBLOCK")
	default:
		return replyError("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	var w *waiter
	if target := c.server.clients.find(id); target != nil {
		w = target.waiter.Load()
	}
	if w == nil || c.within == topLevel {
		c.out.Flag(w != nil && w.cancel(outcome))
		return nil
	}
	// The command may be on trial, waiting for the store that this EXEC holds.
	c.server.tasks.Go(func() { w.cancel(outcome) })
	c.out.Flag(true)
	return nil
}

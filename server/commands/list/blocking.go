package list

import (
	"cairn/server/command"
	"cairn/server/commands/collection"
	"cairn/types/list"
	"cairn/types/ranks"
)

func blockingRows() []command.Spec {
	const taken = command.KeyRW | command.KeyAccess | command.KeyDelete
	moved := []command.KeySpec{command.KeyAt(1, taken), command.KeyAt(2, command.KeyRW|command.KeyInsert)}
	return command.Group("list", []command.Spec{
		{Name: "blpop", Arity: -3, Flags: command.Write | command.Blocking, Keys: collection.KeysBeforeTimeout,
			Run:  collection.BlockingPop(list.Type, ranks.Front, popNamedElement),
			Echo: command.EchoedWithin, Usage: "key ... timeout", Summary: "Pops the first element of the first list that has one, or waits for one."},
		{Name: "brpop", Arity: -3, Flags: command.Write | command.Blocking, Keys: collection.KeysBeforeTimeout,
			Run:  collection.BlockingPop(list.Type, ranks.Back, popNamedElement),
			Echo: command.EchoedWithin, Usage: "key ... timeout", Summary: "Pops the last element of the first list that has one, or waits for one."},
		{Name: "blmpop", Arity: -5, Flags: command.Write | command.Blocking, Keys: collection.KeysAfterTimeout,
			Run:  collection.BlockingMultiPop(list.Type, ends, popNamedList),
			Echo: command.EchoedWithin, Usage: "timeout numkeys key ... <LEFT | RIGHT> [COUNT count]", Summary: "Is LMPOP, but waits for elements."},
		{Name: "blmove", Arity: 6, Flags: command.Write | command.DenyOOM | command.Blocking, Keys: moved, Run: blmove,
			Echo: echoWithoutTimeout("LMOVE"), Usage: "source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout", Summary: "Is LMOVE, but waits for an element."},
		{Name: "brpoplpush", Arity: 4, Flags: command.Write | command.DenyOOM | command.Blocking, Keys: moved, Run: brpoplpush,
			Echo: echoWithoutTimeout("RPOPLPUSH"), Usage: "source destination timeout", Summary: "Is RPOPLPUSH, but waits for an element."},
	})
}

// popNamedElement is the collection.KeyPop of BLPOP.
func popNamedElement(c *command.Call, key []byte, from ranks.End, _ int64) (served bool, err error) {
	l, err := list.Open(c.Tx, key)
	if err != nil || !l.Key.Exists() {
		return false, err
	}
	c.Out.Array(2)
	c.Out.Bulk(key)
	popElement(c, l, from)
	l.Key.Echo(popCommands[from]).End()
	return true, nil
}

// echoWithoutTimeout makes the Echo of a command that is another one but for its last argument.
func echoWithoutTimeout(name string) func(*command.Call) {
	return func(c *command.Call) { c.Echo(name).Arg(c.Args[1 : len(c.Args)-1]...).End() }
}

func blmove(c *command.Call) error {
	move, err := parseListMove(c.Args[1:])
	if err != nil {
		return err
	}
	return move.moveOrBlock(c)
}

func brpoplpush(c *command.Call) error {
	return listMove{c.Args[1], c.Args[2], ranks.Back, ranks.Front}.moveOrBlock(c)
}

func (m listMove) moveOrBlock(c *command.Call) error {
	timeout, err := c.ParseTimeout(c.Args[len(c.Args)-1])
	if err != nil {
		return err
	}
	if !c.MayBlock() {
		return m.run(c)
	}
	if served, err := m.try(c); served || err != nil {
		return err
	}
	return c.Block(command.Wait{Keys: c.Args[1:2], Kind: list.Type, Timeout: timeout})
}

package list

import (
	"cairn/server/command"
	"cairn/server/commands/collection"
	"cairn/types/list"
	"cairn/types/ranks"
)

func popRows() []command.Spec {
	const taken = command.KeyRW | command.KeyAccess | command.KeyDelete
	moved := []command.KeySpec{command.KeyAt(1, taken), command.KeyAt(2, command.KeyRW|command.KeyInsert)}
	return command.Group("list", []command.Spec{
		{Name: "lpop", Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(taken), Run: popCommand(ranks.Front),
			Usage: "key [count]", Summary: "Removes and returns a list's first elements."},
		{Name: "rpop", Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(taken), Run: popCommand(ranks.Back),
			Usage: "key [count]", Summary: "Removes and returns a list's last elements."},
		{Name: "lmpop", Arity: -4, Flags: command.Write, Keys: []command.KeySpec{command.KeysCountedAt(1, taken)},
			Run:  collection.MultiPop(ends, popNamedList),
			Echo: command.EchoedWithin, Usage: "numkeys key ... <LEFT | RIGHT> [COUNT count]", Summary: "Pops elements from the first of several lists that has any."},
		{Name: "lmove", Arity: 5, Flags: command.Write | command.DenyOOM, Keys: moved, Run: lmove,
			Usage: "source destination <LEFT | RIGHT> <LEFT | RIGHT>", Summary: "Moves an element from an end of one list to an end of another, and returns it."},
		{Name: "rpoplpush", Arity: 3, Flags: command.Write | command.DenyOOM, Keys: moved, Run: rpoplpush,
			Usage: "source destination", Summary: "Moves one list's last element to the front of another, and returns it."},
	})
}

var (
	ends        = collection.EndWords{"LEFT", "RIGHT"}
	popEvents   = [...]string{ranks.Front: "lpop", ranks.Back: "rpop"}
	popCommands = [...]string{ranks.Front: "LPOP", ranks.Back: "RPOP"}
	pushEvents  = [...]string{ranks.Front: "lpush", ranks.Back: "rpush"}
)

func popCommand(from ranks.End) func(*command.Call) error {
	return func(c *command.Call) (err error) {
		if len(c.Args) > 3 {
			return c.Spec.ErrArity()
		}
		var count int64
		counted := len(c.Args) == 3
		if counted {
			if count, err = collection.ParsePopCount(c.Args[2]); err != nil {
				return err
			}
		}
		switch l, err := list.Open(c.Tx, c.Args[1]); {
		case err != nil:
			return err
		case l.Key.Exists() && counted:
			popElements(c, l, from, count)
		case l.Key.Exists():
			popElement(c, l, from)
		case counted:
			c.Out.NullArray()
		default:
			c.Out.Null()
		}
		return nil
	}
}

// popElement pops from a list that exists, and writes the element.
func popElement(c *command.Call, l list.List, from ranks.End) {
	c.Tx.SetEvent(popEvents[from])
	l.Pop(from, c.Out.Bulk)
}

// popElements pops up to count elements, and writes them as an array.
func popElements(c *command.Call, l list.List, from ranks.End, count int64) {
	popped := l.All().Limit(from, 0, count)
	replyElements(c, l, popped, from)
	c.Tx.SetEvent(popEvents[from])
	l.Remove(popped)
}

// popNamedList is the collection.KeyPop of LMPOP.
func popNamedList(c *command.Call, key []byte, from ranks.End, count int64) (served bool, err error) {
	l, err := list.Open(c.Tx, key)
	if err != nil || !l.Key.Exists() {
		return false, err
	}
	c.Out.Array(2)
	c.Out.Bulk(key)
	l.Key.Echo(popCommands[from]).Int(min(count, int64(l.Len()))).End()
	popElements(c, l, from, count)
	return true, nil
}

// listMove asks for an element to go from one list to another, or to the same.
type listMove struct {
	source, destination []byte
	from, to            ranks.End
}

// parseListMove reads "source destination end end".
func parseListMove(args [][]byte) (move listMove, err error) {
	move.source, move.destination = args[0], args[1]
	if move.from, err = ends.Parse(args[2]); err == nil {
		move.to, err = ends.Parse(args[3])
	}
	return move, err
}

// try moves the element and writes it. For a missing source it writes nothing and reports false.
func (m listMove) try(c *command.Call) (served bool, err error) {
	source, err := list.Open(c.Tx, m.source)
	if err != nil || !source.Key.Exists() {
		return false, err
	}
	destination, err := list.Open(c.Tx, m.destination)
	if err != nil {
		return false, err
	}
	// Pushing first keeps a list of one element, and its deadline, through a rotation.
	c.Tx.SetEvent(pushEvents[m.to])
	destination.Push(m.to, c.Tx.Clone(source.Peek(m.from)))
	popElement(c, source, m.from)
	return true, nil
}

func (m listMove) run(c *command.Call) error {
	served, err := m.try(c)
	if !served {
		c.Out.Null()
	}
	return err
}

func lmove(c *command.Call) error {
	move, err := parseListMove(c.Args[1:])
	if err != nil {
		return err
	}
	return move.run(c)
}

func rpoplpush(c *command.Call) error {
	return listMove{c.Args[1], c.Args[2], ranks.Back, ranks.Front}.run(c)
}

package server

import "cairn/types"

func init() {
	const taken = keyRW | keyAccess | keyDelete
	moved := []keySpec{keyAt(1, taken), keyAt(2, keyRW|keyInsert)}
	register("list", []command{
		{name: "lpop", arity: -2, flags: write | fast, keys: firstKey(taken), run: listPopCommand(types.Front),
			usage: "key [count]", summary: "Removes and returns a list's first elements."},
		{name: "rpop", arity: -2, flags: write | fast, keys: firstKey(taken), run: listPopCommand(types.Back),
			usage: "key [count]", summary: "Removes and returns a list's last elements."},
		{name: "lmpop", arity: -4, flags: write, keys: []keySpec{keysCountedAt(1, taken)}, run: multiPopCommand(listEnds, popNamedList),
			usage: "numkeys key ... <LEFT | RIGHT> [COUNT count]", summary: "Pops elements from the first of several lists that has any."},
		{name: "lmove", arity: 5, flags: write | denyOOM, keys: moved, run: lmove,
			usage: "source destination <LEFT | RIGHT> <LEFT | RIGHT>", summary: "Moves an element from an end of one list to an end of another, and returns it."},
		{name: "rpoplpush", arity: 3, flags: write | denyOOM, keys: moved, run: rpoplpush,
			usage: "source destination", summary: "Moves one list's last element to the front of another, and returns it."},
	})
}

var (
	listEnds       = endWords{"LEFT", "RIGHT"}
	listPopEvents  = [...]string{types.Front: "lpop", types.Back: "rpop"}
	listPushEvents = [...]string{types.Front: "lpush", types.Back: "rpush"}
)

func listPopCommand(from types.End) func(*call) error {
	return func(c *call) (err error) {
		if len(c.args) > 3 {
			return c.command.errArity()
		}
		var count int64
		counted := len(c.args) == 3
		if counted {
			if count, err = parsePopCount(c.args[2]); err != nil {
				return err
			}
		}
		switch list, err := types.OpenList(c.tx, c.args[1]); {
		case err != nil:
			return err
		case list.Key.Exists() && counted:
			c.popElements(list, from, count)
		case list.Key.Exists():
			c.popElement(list, from)
		case counted:
			c.out.NullArray()
		default:
			c.out.Null()
		}
		return nil
	}
}

// popElement pops from a list that exists, and writes the element.
func (c *call) popElement(list types.List, from types.End) {
	c.tx.SetEvent(listPopEvents[from])
	list.Pop(from, c.out.Bulk)
}

// popElements pops up to count elements, and writes them as an array.
func (c *call) popElements(list types.List, from types.End, count int64) {
	popped := list.All().Limit(from, 0, count)
	c.replyElements(list, popped, from)
	c.tx.SetEvent(listPopEvents[from])
	list.Remove(popped)
}

// popNamedList is the keyPop of LMPOP.
func popNamedList(c *call, key []byte, from types.End, count int64) (served bool, err error) {
	list, err := types.OpenList(c.tx, key)
	if err != nil || !list.Key.Exists() {
		return false, err
	}
	c.out.Array(2)
	c.out.Bulk(key)
	c.popElements(list, from, count)
	return true, nil
}

// listMove asks for an element to go from one list to another, or to the same.
type listMove struct {
	source, destination []byte
	from, to            types.End
}

// parseListMove reads "source destination end end".
func parseListMove(args [][]byte) (move listMove, err error) {
	move.source, move.destination = args[0], args[1]
	if move.from, err = listEnds.parse(args[2]); err == nil {
		move.to, err = listEnds.parse(args[3])
	}
	return move, err
}

// try moves the element and writes it. For a missing source it writes nothing and reports false.
func (m listMove) try(c *call) (served bool, err error) {
	source, err := types.OpenList(c.tx, m.source)
	if err != nil || !source.Key.Exists() {
		return false, err
	}
	destination, err := types.OpenList(c.tx, m.destination)
	if err != nil {
		return false, err
	}
	// Pushing first keeps a list of one element, and its deadline, through a rotation.
	c.tx.SetEvent(listPushEvents[m.to])
	destination.Push(m.to, c.tx.Clone(source.Peek(m.from)))
	c.popElement(source, m.from)
	return true, nil
}

func (m listMove) run(c *call) error {
	served, err := m.try(c)
	if !served {
		c.out.Null()
	}
	return err
}

func lmove(c *call) error {
	move, err := parseListMove(c.args[1:])
	if err != nil {
		return err
	}
	return move.run(c)
}

func rpoplpush(c *call) error {
	return listMove{c.args[1], c.args[2], types.Back, types.Front}.run(c)
}

package keyspace

import (
	"cairn/codec"
	"cairn/server/command"
	"cairn/types/sorting"
)

func sortRows() []command.Spec {
	const options = "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA]"
	categories := []string{"set", "sortedset", "list", "dangerous"}
	source := command.KeyAt(1, command.KeyRO|command.KeyAccess)
	// The keys that BY and GET name depend on the data.
	patterns := command.KeySpec{Flags: command.KeyRO | command.KeyAccess, Find: func([][]byte) (first, last int) { return 0, -1 }}
	destination := command.KeySpec{Flags: command.KeyOW | command.KeyUpdate, Find: findSortDestination}
	return command.Group("generic", []command.Spec{
		{Name: "sort", Arity: -2, Flags: command.Write | command.DenyOOM, Keys: []command.KeySpec{source, patterns, destination},
			Categories: categories, Event: "sortstore", Run: sortCommand,
			Echo: command.EchoedWithin, Usage: options + " [STORE destination]", Summary: "Sorts a list, a set or a sorted set, and returns or stores the result."},
		{Name: "sort_ro", Arity: -2, Flags: command.ReadOnly, Keys: []command.KeySpec{source, patterns}, Categories: categories, Run: sortCommand,
			Usage: options, Summary: "Returns the elements of a list, a set or a sorted set in order."},
	})
}

// findSortDestination finds the last STORE that is not another option's value.
func findSortDestination(args [][]byte) (first, last int) {
	first, last = 0, -1
	for i := 2; i < len(args)-1; i++ {
		switch {
		case command.Is(args[i], "LIMIT"):
			i += 2
		case command.Is(args[i], "BY"), command.Is(args[i], "GET"):
			i++
		case command.Is(args[i], "STORE"):
			i++
			first, last = i, i
		}
	}
	return first, last
}

// sortRequest is the arguments of SORT or SORT_RO.
type sortRequest struct {
	sorting.Request
	stores      bool
	destination []byte
}

// take reads the option that args begin with, and returns how many of them it used.
func (r *sortRequest) take(c *command.Call, args [][]byte) (used int, err error) {
	switch word := args[0]; {
	case command.Is(word, "ASC"), command.Is(word, "DESC"):
		r.Descending = command.Is(word, "DESC")
		return 1, nil
	case command.Is(word, "ALPHA"):
		r.Alpha = true
		return 1, nil
	case command.Is(word, "LIMIT") && len(args) > 2:
		if r.Offset, err = command.ParseInt(args[1]); err == nil {
			r.Count, err = command.ParseInt(args[2])
		}
		return 3, err
	case command.Is(word, "STORE") && len(args) > 1 && c.Spec.Has(command.Write):
		r.stores, r.destination = true, args[1]
	case command.Is(word, "BY") && len(args) > 1:
		r.By = sorting.ParsePattern(args[1])
		r.Unsorted = r.Unsorted || !r.By.NamesKeys()
		if !r.By.NamesKeys() {
			break
		}
		if err := checkSortPattern(c, "BY", args[1]); err != nil {
			return 0, err
		}
		if !c.Host.MayReadAnyKey() {
			return 0, command.Error("ERR BY option of SORT denied due to insufficient ACL permissions.")
		}
	case command.Is(word, "GET") && len(args) > 1:
		if err := checkSortPattern(c, "GET", args[1]); err != nil && string(args[1]) != "#" {
			return 0, err
		}
		if !c.Host.MayReadAnyKey() {
			return 0, command.Error("ERR GET option of SORT denied due to insufficient ACL permissions.")
		}
		r.Get = append(r.Get, sorting.ParsePattern(args[1]))
	default:
		return 0, command.ErrSyntax
	}
	return 2, nil
}

func sortCommand(c *command.Call) error {
	request := sortRequest{Request: sorting.Request{Source: c.Args[1], Count: -1, Repeatable: c.Within == command.WithinScript}}
	for args := c.Args[2:]; len(args) > 0; {
		used, err := request.take(c, args)
		if err != nil {
			return err
		}
		args = args[used:]
	}
	if request.stores {
		length, err := request.Store(c.Tx, request.destination)
		c.Out.Int(length)
		if err == nil && c.Tx.Echo() != nil { // Ties may come in another order in Redis.
			command.EchoValue(c.Tx.Key(request.destination))
		}
		return err
	}
	start, length := c.Out.Mark(), 0
	err := request.Run(c.Tx, func(value []byte, found bool) {
		c.Out.BulkOrNull(value, found)
		length++
	})
	c.Out.Enclose(start, codec.Array, length)
	return err
}

// checkSortPattern refuses a BY or GET whose keys may lie outside the sorted key's slot.
func checkSortPattern(c *command.Call, option string, pattern []byte) error {
	if !c.InCluster() {
		return nil
	}
	if slot, shared := codec.GlobSlot(pattern); shared && slot == codec.Slot(c.Args[1]) {
		return nil
	}
	return command.Errorf("ERR %s option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots.", option)
}

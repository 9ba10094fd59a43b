package server

import (
	"cairn/codec"
	"cairn/types"
)

func init() {
	const options = "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA]"
	categories := []string{"set", "sortedset", "list", "dangerous"}
	source := keyAt(1, keyRO|keyAccess)
	// The keys that BY and GET name depend on the data.
	patterns := keySpec{flags: keyRO | keyAccess, find: func([][]byte) (first, last int) { return 0, -1 }}
	destination := keySpec{flags: keyOW | keyUpdate, find: findSortDestination}
	register("generic", []command{
		{name: "sort", arity: -2, flags: write | denyOOM, keys: []keySpec{source, patterns, destination},
			categories: categories, event: "sortstore", run: sortCommand,
			usage: options + " [STORE destination]", summary: "Sorts a list, a set or a sorted set, and returns or stores the result."},
		{name: "sort_ro", arity: -2, flags: readonly, keys: []keySpec{source, patterns}, categories: categories, run: sortCommand,
			usage: options, summary: "Returns the elements of a list, a set or a sorted set in order."},
	})
}

// findSortDestination finds the last STORE that is not another option's value.
func findSortDestination(args [][]byte) (first, last int) {
	first, last = 0, -1
	for i := 2; i < len(args)-1; i++ {
		switch {
		case is(args[i], "LIMIT"):
			i += 2
		case is(args[i], "BY"), is(args[i], "GET"):
			i++
		case is(args[i], "STORE"):
			i++
			first, last = i, i
		}
	}
	return first, last
}

// sortRequest is the arguments of SORT or SORT_RO.
type sortRequest struct {
	types.Sort
	stores      bool
	destination []byte
}

// take reads the option that args begin with, and returns how many of them it used.
func (r *sortRequest) take(c *call, args [][]byte) (used int, err error) {
	switch word := args[0]; {
	case is(word, "ASC"), is(word, "DESC"):
		r.Descending = is(word, "DESC")
		return 1, nil
	case is(word, "ALPHA"):
		r.Alpha = true
		return 1, nil
	case is(word, "LIMIT") && len(args) > 2:
		if r.Offset, err = parseInt(args[1]); err == nil {
			r.Count, err = parseInt(args[2])
		}
		return 3, err
	case is(word, "STORE") && len(args) > 1 && c.command.flags&write != 0:
		r.stores, r.destination = true, args[1]
	case is(word, "BY") && len(args) > 1:
		r.By = types.ParseSortPattern(args[1])
		r.Unsorted = r.Unsorted || !r.By.NamesKeys()
		if !r.By.NamesKeys() {
			break
		}
		if err := c.checkSortPattern("BY", args[1]); err != nil {
			return 0, err
		}
		if !c.mayReadAnyKey() {
			return 0, replyError("ERR BY option of SORT denied due to insufficient ACL permissions.")
		}
	case is(word, "GET") && len(args) > 1:
		if err := c.checkSortPattern("GET", args[1]); err != nil && string(args[1]) != "#" {
			return 0, err
		}
		if !c.mayReadAnyKey() {
			return 0, replyError("ERR GET option of SORT denied due to insufficient ACL permissions.")
		}
		r.Get = append(r.Get, types.ParseSortPattern(args[1]))
	default:
		return 0, errSyntax
	}
	return 2, nil
}

func sortCommand(c *call) error {
	request := sortRequest{Sort: types.Sort{Source: c.args[1], Count: -1, Repeatable: c.within == withinScript}}
	for args := c.args[2:]; len(args) > 0; {
		used, err := request.take(c, args)
		if err != nil {
			return err
		}
		args = args[used:]
	}
	if request.stores {
		length, err := request.Store(c.tx, request.destination)
		c.out.Int(length)
		return err
	}
	start, length := c.out.Mark(), 0
	err := request.Run(c.tx, func(value []byte, found bool) {
		c.out.BulkOrNull(value, found)
		length++
	})
	c.out.Enclose(start, codec.Array, length)
	return err
}

package collection

import (
	"math"

	"cairn/server/command"
	"cairn/types/ranks"
)

// EndWords are the words for the front and the back of a collection.
type EndWords [2]string

// Parse reads one of the words.
func (w EndWords) Parse(arg []byte) (ranks.End, error) {
	for end, word := range w {
		if command.Is(arg, word) {
			return ranks.End(end), nil
		}
	}
	return 0, command.ErrSyntax
}

// ParsePopCount reads how many elements a pop from one key asks for.
func ParsePopCount(arg []byte) (int64, error) {
	return command.ParseIntBetween(arg, 0, math.MaxInt64, command.ErrNotPositive)
}

// multiPop asks for elements from the first of several keys that has any.
type multiPop struct {
	keys  [][]byte
	from  ranks.End
	count int64
}

// parseMultiPop reads "numkeys key ... end [COUNT count]".
func parseMultiPop(args [][]byte, ends EndWords) (multiPop, error) {
	n, err := command.ParseIntBetween(args[0], 1, math.MaxInt64, command.Error("ERR numkeys should be greater than 0"))
	if err != nil {
		return multiPop{}, err
	}
	args = args[1:]
	if n >= int64(len(args)) {
		return multiPop{}, command.ErrSyntax
	}
	request, options := multiPop{keys: args[:n], count: 1}, args[n+1:]
	if request.from, err = ends.Parse(args[n]); err != nil {
		return request, err
	}
	if len(options) >= 2 && command.Is(options[0], "COUNT") {
		request.count, err = command.ParseIntBetween(options[1], 1, math.MaxInt64, command.Error("ERR count should be greater than 0"))
		options = options[2:]
	}
	if err == nil && len(options) > 0 {
		err = command.ErrSyntax
	}
	return request, err
}

// KeyPop pops from one key and writes the whole reply. For a missing key it
// writes nothing and reports false, so that its caller may try another, or wait.
type KeyPop func(c *command.Call, key []byte, from ranks.End, count int64) (served bool, err error)

// popFirst serves the request from the first of its keys that exists, if any does.
func (m multiPop) popFirst(c *command.Call, pop KeyPop) (served bool, err error) {
	for _, key := range m.keys {
		if served, err = pop(c, key, m.from, m.count); served || err != nil {
			break
		}
	}
	return served, err
}

// MultiPop makes the handler of LMPOP or ZMPOP.
func MultiPop(ends EndWords, pop KeyPop) func(*command.Call) error {
	return func(c *command.Call) error {
		request, err := parseMultiPop(c.Args[1:], ends)
		if err != nil {
			return err
		}
		served, err := request.popFirst(c, pop)
		if !served {
			c.Out.NullArray()
		}
		return err
	}
}

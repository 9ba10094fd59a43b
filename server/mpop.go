package server

import (
	"math"

	"cairn/types"
)

// endWords are the words for the front and the back of a collection.
type endWords [2]string

func (w endWords) parse(arg []byte) (types.End, error) {
	for end, word := range w {
		if is(arg, word) {
			return types.End(end), nil
		}
	}
	return 0, errSyntax
}

// parsePopCount reads how many elements a pop from one key asks for.
func parsePopCount(arg []byte) (int64, error) {
	return parseIntBetween(arg, 0, math.MaxInt64, errNotPositive)
}

// multiPop asks for elements from the first of several keys that has any.
type multiPop struct {
	keys  [][]byte
	from  types.End
	count int64
}

// parseMultiPop reads "numkeys key ... end [COUNT count]".
func parseMultiPop(args [][]byte, ends endWords) (multiPop, error) {
	n, err := parseIntBetween(args[0], 1, math.MaxInt64, replyError("ERR numkeys should be greater than 0"))
	if err != nil {
		return multiPop{}, err
	}
	if args = args[1:]; n >= int64(len(args)) {
		return multiPop{}, errSyntax
	}
	request, options := multiPop{keys: args[:n], count: 1}, args[n+1:]
	if request.from, err = ends.parse(args[n]); err != nil {
		return request, err
	}
	if len(options) >= 2 && is(options[0], "COUNT") {
		request.count, err = parseIntBetween(options[1], 1, math.MaxInt64, replyError("ERR count should be greater than 0"))
		options = options[2:]
	}
	if err == nil && len(options) > 0 {
		err = errSyntax
	}
	return request, err
}

// keyPop pops from one key and writes the whole reply. For a missing key it
// writes nothing and reports false, so that its caller may try another, or wait.
type keyPop func(c *call, key []byte, from types.End, count int64) (served bool, err error)

// popFirst serves the request from the first of its keys that exists, if any does.
func (m multiPop) popFirst(c *call, pop keyPop) (served bool, err error) {
	for _, key := range m.keys {
		if served, err = pop(c, key, m.from, m.count); served || err != nil {
			break
		}
	}
	return served, err
}

// multiPopCommand makes the handler of LMPOP or ZMPOP.
func multiPopCommand(ends endWords, pop keyPop) func(*call) error {
	return func(c *call) error {
		request, err := parseMultiPop(c.args[1:], ends)
		if err != nil {
			return err
		}
		served, err := request.popFirst(c, pop)
		if !served {
			c.out.NullArray()
		}
		return err
	}
}

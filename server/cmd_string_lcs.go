package server

import (
	"slices"

	"cairn/types"
)

func init() {
	register("string", []command{
		{name: "lcs", arity: -3, flags: readonly, keys: []keySpec{{flags: keyRO | keyAccess, index: 1, last: 1, step: 1}}, run: lcs,
			usage:   "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
			summary: "Finds the longest common subsequence of two strings."},
	})
}

type lcsOptions struct {
	length, indexes, withMatchLength bool
	minMatchLength                   int64
}

func parseLCSOptions(args [][]byte) (o lcsOptions, err error) {
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case is(args[0], "LEN"):
			o.length = true
		case is(args[0], "IDX"):
			o.indexes = true
		case is(args[0], "WITHMATCHLEN"):
			o.withMatchLength = true
		case is(args[0], "MINMATCHLEN") && len(args) > 1:
			args = args[1:]
			o.minMatchLength, err = parseInt(args[0])
		default:
			err = errSyntax
		}
	}
	if err == nil && o.length && o.indexes {
		err = replyError("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

func lcs(c *call) error {
	first, firstErr := types.OpenString(c.tx, c.args[1])
	second, secondErr := types.OpenString(c.tx, c.args[2])
	if firstErr != nil || secondErr != nil {
		return replyError("ERR The specified keys must contain string values")
	}
	options, err := parseLCSOptions(c.args[3:])
	if err != nil {
		return err
	}
	switch common, err := types.NewLCS(c.tx, first, second, c.maxStringBytes()); {
	case err != nil:
		return err
	case options.length:
		c.out.Int(common.Len())
	case options.indexes:
		c.replyMatches(common, options)
	default:
		matches, length := common.Matches()
		c.out.BeginBulk(length)
		for _, match := range slices.Backward(matches) {
			c.out.Raw(match.Text)
		}
		c.out.EndBulk()
	}
	return nil
}

func (c *call) replyMatches(common types.LCS, options lcsOptions) {
	matches, length := common.Matches()
	matches = slices.DeleteFunc(matches, func(m types.Match) bool { return int64(len(m.Text)) < options.minMatchLength })
	c.out.Map(2)
	c.out.BulkString("matches")
	c.out.Array(len(matches))
	for _, match := range matches {
		if options.withMatchLength {
			c.out.Array(3)
		} else {
			c.out.Array(2)
		}
		for _, start := range [...]int{match.InFirst, match.InSecond} {
			c.out.Array(2)
			c.out.Int(start)
			c.out.Int(start + len(match.Text) - 1)
		}
		if options.withMatchLength {
			c.out.Int(len(match.Text))
		}
	}
	c.out.BulkString("len")
	c.out.Int(length)
}

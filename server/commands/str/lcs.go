package str

import (
	"slices"

	"cairn/server/command"
	"cairn/types/str"
)

func lcsRows() []command.Spec {
	return command.Group("string", []command.Spec{
		{Name: "lcs", Arity: -3, Flags: command.ReadOnly, Keys: []command.KeySpec{{Flags: command.KeyRO | command.KeyAccess, Index: 1, Last: 1, Step: 1}},
			Run:     lcs,
			Usage:   "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
			Summary: "Finds the longest common subsequence of two strings."},
	})
}

type lcsOptions struct {
	length, indexes, withMatchLength bool
	minMatchLength                   int64
}

func parseLCSOptions(args [][]byte) (o lcsOptions, err error) {
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case command.Is(args[0], "LEN"):
			o.length = true
		case command.Is(args[0], "IDX"):
			o.indexes = true
		case command.Is(args[0], "WITHMATCHLEN"):
			o.withMatchLength = true
		case command.Is(args[0], "MINMATCHLEN") && len(args) > 1:
			args = args[1:]
			o.minMatchLength, err = command.ParseInt(args[0])
		default:
			err = command.ErrSyntax
		}
	}
	if err == nil && o.length && o.indexes {
		err = command.Error("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

func lcs(c *command.Call) error {
	first, firstErr := str.Open(c.Tx, c.Args[1])
	second, secondErr := str.Open(c.Tx, c.Args[2])
	if firstErr != nil || secondErr != nil {
		return command.Error("ERR The specified keys must contain string values")
	}
	options, err := parseLCSOptions(c.Args[3:])
	if err != nil {
		return err
	}
	switch common, err := str.NewLCS(c.Tx, first, second, c.MaxStringBytes()); {
	case err != nil:
		return err
	case options.length:
		c.Out.Int(common.Len())
	case options.indexes:
		replyMatches(c, common, options)
	default:
		matches, length := common.Matches()
		c.Out.BeginBulk(length)
		for _, match := range slices.Backward(matches) {
			c.Out.Raw(match.Text)
		}
		c.Out.EndBulk()
	}
	return nil
}

func replyMatches(c *command.Call, common str.LCS, options lcsOptions) {
	matches, length := common.Matches()
	matches = slices.DeleteFunc(matches, func(m str.Match) bool { return int64(len(m.Text)) < options.minMatchLength })
	c.Out.Map(2)
	c.Out.BulkString("matches")
	c.Out.Array(len(matches))
	for _, match := range matches {
		if options.withMatchLength {
			c.Out.Array(3)
		} else {
			c.Out.Array(2)
		}
		for _, start := range [...]int{match.InFirst, match.InSecond} {
			c.Out.Array(2)
			c.Out.Int(start)
			c.Out.Int(start + len(match.Text) - 1)
		}
		if options.withMatchLength {
			c.Out.Int(len(match.Text))
		}
	}
	c.Out.BulkString("len")
	c.Out.Int(length)
}

package collection

import (
	"iter"
	"math"

	"cairn/server/command"
	"cairn/storage/tree"
	"cairn/types/sample"
)

const (
	// maxRepeatingReplyBytes bounds a reply whose size follows from a client's
	// number, and not from the data.
	maxRepeatingReplyBytes = 1 << 30
	// minElementBytes is what the empty string takes.
	minElementBytes = len("$0\r\n\r\n")

	errRepeatingReply command.Error = "ERR count is too large: a reply with repeated elements is limited to 1 GB"
)

// RandomPick is what HRANDFIELD, SRANDMEMBER or ZRANDMEMBER asks for.
type RandomPick struct {
	Count      int64 // Negative allows repeats.
	counted    bool  // Without a count, the reply is one element and not an array.
	withValues bool
}

// ParseRandomPick reads the arguments after the key. Option is the word that asks
// for values, or "" for a command without one.
func ParseRandomPick(args [][]byte, option string) (RandomPick, error) {
	if len(args) == 0 {
		return RandomPick{Count: 1}, nil
	}
	if option == "" && len(args) > 1 {
		return RandomPick{}, command.ErrSyntax
	}
	count, err := command.ParseIntBetween(args[0], -math.MaxInt64, math.MaxInt64, nil)
	pick := RandomPick{Count: count, counted: true, withValues: len(args) > 1}
	switch {
	case err != nil || !pick.withValues:
		return pick, err
	case len(args) > 2 || !command.Is(args[1], option):
		return pick, command.ErrSyntax
	case max(count, -count) > math.MaxInt64/2:
		return pick, command.Error("ERR value is out of range")
	}
	return pick, nil
}

// ReplyRandom writes the keys of random entries of a tree. If values were asked
// for, it calls writeValue after each.
func ReplyRandom(c *command.Call, pick RandomPick, table tree.Tree, writeValue func(tree.Entry)) error {
	return ReplyPicks(c, pick, int64(table.Len()), sample.Entries(c.Tx, table, pick.Count), writeValue)
}

// ReplyPicks is like ReplyRandom, for entries that were picked out of size.
func ReplyPicks(c *command.Call, pick RandomPick, size int64, entries iter.Seq[tree.Entry], writeValue func(tree.Entry)) error {
	switch {
	case !pick.counted && size == 0:
		c.Out.Null()
	case !pick.counted:
	case pick.Count >= 0 || size == 0:
		beginPicks(c, pick, min(size, max(pick.Count, 0)))
	case -pick.Count > int64(maxRepeatingReplyBytes/minElementBytes):
		return errRepeatingReply
	default:
		beginPicks(c, pick, -pick.Count)
	}
	start := c.Out.Mark()
	for entry := range entries {
		if pick.withValues && c.Out.RESP3 {
			c.Out.Array(2)
		}
		c.Out.Bulk(entry.Key)
		if pick.withValues {
			writeValue(entry)
		}
		if pick.Count < 0 && c.Out.Mark()-start > maxRepeatingReplyBytes {
			return errRepeatingReply
		}
	}
	return nil
}

func beginPicks(c *command.Call, pick RandomPick, picks int64) {
	if pick.withValues && !c.Out.RESP3 {
		picks *= 2
	}
	c.Out.Array(int(picks))
}

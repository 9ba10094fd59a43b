package server

import (
	"iter"
	"math"

	"cairn/storage"
	"cairn/types"
)

const (
	// maxRepeatingReplyBytes bounds a reply whose size follows from a client's
	// number, and not from the data.
	maxRepeatingReplyBytes = 1 << 30
	// minElementBytes is what the empty string takes.
	minElementBytes = len("$0\r\n\r\n")

	errRepeatingReply replyError = "ERR count is too large: a reply with repeated elements is limited to 1 GB"
)

// randomPick is what HRANDFIELD, SRANDMEMBER or ZRANDMEMBER asks for.
type randomPick struct {
	count      int64 // Negative allows repeats.
	counted    bool  // Without a count, the reply is one element and not an array.
	withValues bool
}

// parseRandomPick reads the arguments after the key. Option is the word that asks
// for values, or "" for a command without one.
func parseRandomPick(args [][]byte, option string) (randomPick, error) {
	if len(args) == 0 {
		return randomPick{count: 1}, nil
	}
	if option == "" && len(args) > 1 {
		return randomPick{}, errSyntax
	}
	count, err := parseIntBetween(args[0], -math.MaxInt64, math.MaxInt64, nil)
	pick := randomPick{count: count, counted: true, withValues: len(args) > 1}
	switch {
	case err != nil || !pick.withValues:
		return pick, err
	case len(args) > 2 || !is(args[1], option):
		return pick, errSyntax
	case max(count, -count) > math.MaxInt64/2:
		return pick, replyError("ERR value is out of range")
	}
	return pick, nil
}

// replyRandom writes the keys of random entries of a tree. If values were asked
// for, it calls writeValue after each.
func (c *call) replyRandom(pick randomPick, tree storage.Tree, writeValue func(storage.Entry)) error {
	return c.replyPicks(pick, int64(tree.Len()), types.RandomEntries(c.tx, tree, pick.count), writeValue)
}

// replyPicks is like replyRandom, for entries that were picked out of size.
func (c *call) replyPicks(pick randomPick, size int64, entries iter.Seq[storage.Entry], writeValue func(storage.Entry)) error {
	switch {
	case !pick.counted && size == 0:
		c.out.Null()
	case !pick.counted:
	case pick.count >= 0 || size == 0:
		c.beginPicks(pick, min(size, max(pick.count, 0)))
	case -pick.count > int64(maxRepeatingReplyBytes/minElementBytes):
		return errRepeatingReply
	default:
		c.beginPicks(pick, -pick.count)
	}
	start := c.out.Mark()
	for entry := range entries {
		if pick.withValues && c.out.RESP3 {
			c.out.Array(2)
		}
		c.out.Bulk(entry.Key)
		if pick.withValues {
			writeValue(entry)
		}
		if pick.count < 0 && c.out.Mark()-start > maxRepeatingReplyBytes {
			return errRepeatingReply
		}
	}
	return nil
}

func (c *call) beginPicks(pick randomPick, picks int64) {
	if pick.withValues && !c.out.RESP3 {
		picks *= 2
	}
	c.out.Array(int(picks))
}

package workload

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"cairn/types/str"
)

// isUnfit picks out arguments that must not be sent to the command with that name in the table:
// those that would block, depend on the clock, make a reply of gigabytes or meet a fault of Redis.
func isUnfit(name string, args []string) bool {
	switch name {
	case "set":
		return getsWithBadDigest(args)
	case "setbit":
		return len(args) > 2 && growsHuge(args[2])
	case "bitfield":
		return writesFarField(args)
	case "pfadd":
		// On finding a value damaged, Redis keeps what earlier elements changed. Here the command fails whole.
		return len(args) > 3 && !strings.HasPrefix(args[1], "hll")
	case "lset":
		return hasWideIndex(args)
	case "hrandfield", "srandmember", "zrandmember":
		return picksTooMany(args)
	case "zadd":
		return changesLexScore(args)
	case "zrangestore":
		return len(args) > 1 && strings.HasPrefix(args[1], "lex")
	case "zremrangebylex":
		return len(args) == 4 && args[1] != "mixed" && !strings.HasPrefix(args[1], "lex")
	case "sort", "sort_ro":
		// Sorting changes the encoding of Redis's sorted sets, which other families' replies show.
		return len(args) > 1 && !strings.HasPrefix(args[1], "sort")
	case "blpop", "brpop", "blmove", "brpoplpush", "bzpopmin", "bzpopmax":
		return waitsLong(args[len(args)-1])
	case "blmpop", "bzmpop":
		return len(args) > 1 && waitsLong(args[1])
	case "xread":
		return Follows(args, "BLOCK", isLongWait)
	case "xreadgroup":
		return Follows(args, "BLOCK", isLongWait) || Follows(args, "CLAIM", isShortAge)
	case "xpending":
		return Follows(args, "IDLE", isShortAge)
	case "xclaim", "xautoclaim":
		return len(args) > 4 && IsNumber(args[4], isShortAge) || Follows(args, "IDLE", isShortAge) || Follows(args, "COUNT", isHugeCount)
	}
	return false
}

// getsWithBadDigest picks out the SETs to which Redis 8.8 sends two replies: the
// old value, and then an error.
func getsWithBadDigest(args []string) bool {
	words := strings.Split(strings.ToUpper(strings.Join(args, " ")), " ")
	for i, word := range words[1:] {
		if (words[i] == "IFDEQ" || words[i] == "IFDNE") && len(word) != str.DigestBytes {
			return slices.Contains(words, "GET")
		}
	}
	return false
}

// growsHuge picks out the bit offsets that are valid, but make a string too long to compare often.
func growsHuge(offset string) bool {
	n, err := strconv.ParseUint(offset, 10, 32)
	return err == nil && n > 1<<20
}

func writesFarField(args []string) bool {
	for i := 2; i+2 < len(args); i++ {
		if (strings.EqualFold(args[i], "SET") || strings.EqualFold(args[i], "INCRBY")) && growsHuge(args[i+2]) {
			return true
		}
	}
	return false
}

// hasWideIndex picks out an LSET whose index Redis cuts to 32 bits in a small list, so that it
// overwrites some other element. cairn reports that the index is out of range.
func hasWideIndex(args []string) bool {
	return len(args) > 2 && IsNumber(args[2], func(index int64) bool { return index != int64(int32(index)) })
}

// picksTooMany takes a command of the form "name key [count [WITH...]]".
func picksTooMany(args []string) bool {
	return len(args) > 2 && IsNumber(args[2], func(count int64) bool {
		refusedAtOnce := count == -1<<63 || len(args) > 3 && count < -1<<62
		return count < -2000 && !refusedAtOnce
	})
}

// changesLexScore picks out the commands that could give a key named lex-something
// a score other than 7. With those never sent, a removal by name from such a key
// is always defined, which could not be checked once the members are gone.
func changesLexScore(args []string) bool {
	if len(args) < 2 || !strings.HasPrefix(args[1], "lex") {
		return false
	}
	for i := 2; i < len(args); i += 2 {
		if args[i] != "7" {
			return true
		}
	}
	return false
}

func waitsLong(timeout string) bool {
	seconds, err := strconv.ParseFloat(timeout, 64)
	return err == nil && (seconds > -1 && seconds <= 0 || seconds > 0.001 && seconds < 1e20)
}

func isLongWait(milliseconds int64) bool { return milliseconds == 0 || milliseconds > 2 }

// runMillis is longer than any run. Ages below it depend on the clock.
const runMillis = 3_600_000

func isShortAge(milliseconds int64) bool { return milliseconds > 0 && milliseconds < runMillis }

// isHugeCount picks out a COUNT of IDs for which Redis tries to allocate room, and may fail to.
func isHugeCount(n int64) bool { return n > 1<<24 && n <= math.MaxInt64/16 }

package tests

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"cairn/tests/harness"
)

func init() {
	valueReaders["zset"] = func(key string) [][]string { return [][]string{{"ZRANGE", key, "0", "-1", "WITHSCORES"}} }

	for _, name := range []string{"zrange", "zrangebylex", "zrevrangebylex", "zlexcount"} {
		comparers[name], queuers[name] = compareRange, exactUnless(mayLackOrder)
	}
	unfitCommands["zadd"] = changesLexScore
	unfitCommands["zrangestore"] = func(args []string) bool { return len(args) > 1 && strings.HasPrefix(args[1], "lex") }
	unfitCommands["zremrangebylex"] = func(args []string) bool {
		return len(args) == 4 && args[1] != "mixed" && !strings.HasPrefix(args[1], "lex")
	}
	comparers["zrangestore"] = compareRangeStore
	comparers["zscan"] = compareSortedSetScan

	compareAsRandom("zrandmember", "ZMSCORE")
}

// byLex reports whether a command, which Redis accepted, has a range of names.
func byLex(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(strings.ToLower(arg), "bylex") }) ||
		strings.EqualFold(args[0], "zlexcount")
}

// namesLackOrder reports whether a key is a skip list with several scores. Where a range of names begins is then chance.
func namesLackOrder(redis *harness.Client, key string) bool {
	first := redis.Must("ZRANGE", key, "0", "0", "WITHSCORES").Texts()
	return len(first) > 0 && redis.Must("ZCOUNT", key, first[1], first[1]).Int() != redis.Must("ZCARD", key).Int() &&
		redis.Must("OBJECT", "ENCODING", key).Text == "skiplist"
}

func mayLackOrder(args []string) bool {
	return len(args) > 1 && byLex(args) && !strings.HasPrefix(args[1], "lex")
}

func compareRange(p *pair, args []string, got, want harness.Reply) {
	switch {
	case p.replayed:
		p.compareCopiedScores(args, got, want)
	case !byLex(args) || !namesLackOrder(p.redis, args[1]):
		p.requireEqual(args, got, want)
	}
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

func compareRangeStore(p *pair, args []string, got, want harness.Reply) {
	if byLex(args) && (args[1] == args[2] || namesLackOrder(p.redis, args[2])) {
		p.both("DEL", args[1])
		p.eventsDiffer = true
		return
	}
	p.requireEqual(args, got, want)
	p.settleStoredZeros(args)
}

// compareSortedSetScan compares scores as numbers, since their digits depend on Redis's encoding.
func compareSortedSetScan(p *pair, args []string, _, _ harness.Reply) {
	collect := func(client *harness.Client) map[string]string {
		scores, next := map[string]string{}, slices.Clone(args)
		for next[2] = "0"; ; {
			texts := client.Must(next...).Texts()
			for scored := range slices.Chunk(texts[1:], 2) {
				score, err := strconv.ParseFloat(scored[1], 64)
				if scores[scored[0]] = strconv.FormatFloat(score, 'g', -1, 64); err != nil {
					p.fail(args, "%v", err)
				}
			}
			if next[2] = texts[0]; next[2] == "0" {
				return scores
			}
		}
	}
	if got, want := collect(p.cairn), collect(p.redis); !maps.Equal(got, want) {
		p.fail(args, "cairn %.10v\nredis %.10v", got, want)
	}
}

package differential

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"cairn/tests/harness"
)

// ByLex reports whether a command, which Redis accepted, has a range of names.
func ByLex(args []string) bool {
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
	return len(args) > 1 && ByLex(args) && !strings.HasPrefix(args[1], "lex")
}

func compareRange(p *Pair, args []string, got, want harness.Reply) {
	switch {
	case p.Replayed:
		p.compareCopiedScores(args, got, want)
	case !ByLex(args) || !namesLackOrder(p.Redis, args[1]):
		p.requireEqual(args, got, want)
	}
}

func compareRangeStore(p *Pair, args []string, got, want harness.Reply) {
	if ByLex(args) && (args[1] == args[2] || namesLackOrder(p.Redis, args[2])) {
		p.Both("DEL", args[1])
		p.EventsDiffer = true
		return
	}
	p.requireEqual(args, got, want)
	p.settleStoredZeros(args)
}

// compareSortedSetScan compares scores as numbers, since their digits depend on Redis's encoding.
func compareSortedSetScan(p *Pair, args []string, _, _ harness.Reply) {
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
	if got, want := collect(p.Cairn), collect(p.Redis); !maps.Equal(got, want) {
		p.fail(args, "cairn %.10v\nredis %.10v", got, want)
	}
}

package differential

import (
	"math"
	"slices"

	"cairn/codec"
	"cairn/tests/harness"
)

// Both servers keep the sign of a score of -0, except in a small set. What Redis
// takes for small also depends on the set's past, in the two cases below.

func hasNegativeZero(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		score, ok := codec.ParseFloat([]byte(arg))
		return ok && score == 0 && math.Signbit(score)
	})
}

// compareScoring lets Redis alone keep a sign in a set that was small before the
// command, since it may have been large earlier.
func compareScoring(p *Pair, args []string, got, want harness.Reply) {
	if p.requireEqual(args, got, want); !hasNegativeZero(args) {
		return
	}
	others := slices.DeleteFunc(p.Redis.Must("ZRANGE", args[1], "0", "-1").Texts(), func(member string) bool {
		return slices.Contains(args[2:], member)
	})
	if len(others) <= 128 && !slices.ContainsFunc(others, func(member string) bool { return len(member) > 64 }) {
		p.settleZeros(args, args[1], "0", "-0")
	} else {
		p.Compare("ZRANGE", args[1], "0", "0", "BYSCORE", "WITHSCORES")
	}
}

// settleStoredZeros lets cairn alone keep a sign in a large result of ZRANGESTORE.
// Redis drops those that it copies before the result has become large.
func (p *Pair) settleStoredZeros(args []string) {
	if p.Redis.Must("OBJECT", "ENCODING", args[1]).Text == "skiplist" {
		p.settleZeros(args, args[1], "-0", "0")
	} else {
		p.Compare("ZRANGE", args[1], "0", "0", "BYSCORE", "WITHSCORES")
	}
}

// settleZeros compares the members whose score is zero, and removes those whose signs differ in the given way.
func (p *Pair) settleZeros(args []string, key, onCairn, onRedis string) {
	got, want := p.Both("ZRANGE", key, "0", "0", "BYSCORE", "WITHSCORES")
	gotTexts, wantTexts := got.Texts(), want.Texts()
	for i := 1; i < min(len(gotTexts), len(wantTexts)); i += 2 {
		if gotTexts[i] == onCairn && wantTexts[i] == onRedis {
			gotTexts[i] = onRedis
			p.Compare("ZREM", key, wantTexts[i-1])
		}
	}
	if !slices.Equal(gotTexts, wantTexts) {
		p.requireEqual(args, got, want)
	}
}

// compareCopiedScores is for data that cairn took from a Redis, where nothing could
// settle the signs along the way. It takes -0 for 0 in a reply of members and scores.
func (p *Pair) compareCopiedScores(args []string, got, want harness.Reply) {
	for _, reply := range []harness.Reply{got, want} {
		for i := 1; i < len(reply.Items); i += 2 {
			if reply.Items[i].Text == "-0" {
				reply.Items[i].Text = "0"
			}
		}
	}
	p.requireEqual(args, got, want)
}

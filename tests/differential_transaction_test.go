package tests

import (
	"slices"
	"strconv"

	"cairn/tests/harness"
)

func init() {
	comparers["multi"] = compareTransaction
	for _, name := range []string{"blpop", "brpop", "blmove", "brpoplpush", "bzpopmin", "bzpopmax"} {
		unfitCommands[name] = func(args []string) bool { return waitsLong(args[len(args)-1]) }
	}
	for _, name := range []string{"blmpop", "bzmpop"} {
		unfitCommands[name] = func(args []string) bool { return len(args) > 1 && waitsLong(args[1]) }
	}
}

func waitsLong(timeout string) bool {
	seconds, err := strconv.ParseFloat(timeout, 64)
	return err == nil && (seconds > -1 && seconds <= 0 || seconds > 0.001 && seconds < 1e20)
}

// hangsInTransaction: Redis leaves a failed login out of EXEC's reply, which then never ends.
func hangsInTransaction(args []string) bool { return hasWord(args, "AUTH") }

// compareTransaction goes on from MULTI to its end, with commands whose replies are fixed.
func compareTransaction(p *pair, args []string, got, want harness.Reply) {
	p.requireEqual(args, got, want)
	exactly := func(args ...string) {
		p.recent = append(p.recent, args)
		got, want := p.both(args...)
		compareScores(p, args, got, want)
	}
	for p.rng.IntN(6) > 0 {
		args := p.generator.next()
		if hangsInTransaction(args) {
			continue
		}
		if name := commandName(args); slices.Contains(scoreCommands, name) || comparers[name] == nil && name != "exec" && name != "discard" {
			exactly(args...)
		}
	}
	if p.rng.IntN(10) == 0 {
		exactly("DISCARD")
	} else {
		exactly("EXEC")
	}
}

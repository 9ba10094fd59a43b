package tests

import "cairn/tests/harness"

func init() {
	comparers["script|load"] = func(p *pair, args []string, got, want harness.Reply) {
		p.requireEqual(args, got, want)
		p.compare("SCRIPT", "EXISTS", got.Text)
		p.compareWrapped([]string{"EVALSHA", "EVALSHA", "EVALSHA_RO"}[p.rng.IntN(3)], got.Text)
	}
	comparers["function|load"] = func(p *pair, args []string, got, want harness.Reply) {
		p.requireEqual(args, got, want)
		p.compareWrapped("FCALL", []string{"f", "r"}[p.rng.IntN(2)])
	}
	byReplies(unordered(1), "function|list")
	// Only Redis compresses, so each server restores the other's payload.
	comparers["function|dump"] = func(p *pair, _ []string, got, want harness.Reply) {
		p.cairn.Must("FUNCTION", "RESTORE", want.Text, "FLUSH")
		p.redis.Must("FUNCTION", "RESTORE", got.Text, "FLUSH")
		p.compare("FUNCTION", "LIST", "WITHCODE")
	}
}

func hasFixedReply(args []string) bool {
	steps := stepsFor(args)
	return len(steps) == 1 && steps[0].compare == nil
}

// compareWrapped has a script call a few commands whose replies are fixed.
func (p *pair) compareWrapped(runner, script string) {
	for range 4 {
		if command := p.generator.next(); hasFixedReply(command) {
			args := append([]string{runner, script, "0"}, command...)
			p.recent = append(p.recent, args)
			p.compare(args...)
		}
	}
}

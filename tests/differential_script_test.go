package tests

import "cairn/tests/harness"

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

func compareLoadedScript(p *pair, args []string, got, want harness.Reply) {
	p.requireEqual(args, got, want)
	p.compare("SCRIPT", "EXISTS", got.Text)
	p.compareWrapped([]string{"EVALSHA", "EVALSHA", "EVALSHA_RO"}[p.rng.IntN(3)], got.Text)
}

func compareLoadedLibrary(p *pair, args []string, got, want harness.Reply) {
	p.requireEqual(args, got, want)
	p.compareWrapped("FCALL", []string{"f", "r"}[p.rng.IntN(2)])
}

// compareLibraryDumps has each server restore the other's payload, since only Redis compresses.
func compareLibraryDumps(p *pair, _ []string, got, want harness.Reply) {
	p.cairn.Must("FUNCTION", "RESTORE", want.Text, "FLUSH")
	p.redis.Must("FUNCTION", "RESTORE", got.Text, "FLUSH")
	p.compare("FUNCTION", "LIST", "WITHCODE")
}

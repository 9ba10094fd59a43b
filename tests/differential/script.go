package differential

import "cairn/tests/harness"

func hasFixedReply(args []string) bool {
	steps := stepsFor(args)
	return len(steps) == 1 && steps[0].compare == nil
}

// compareWrapped has a script call a few commands whose replies are fixed.
func (p *Pair) compareWrapped(runner, script string) {
	for range 4 {
		if command := p.Generator.Next(); hasFixedReply(command) {
			args := append([]string{runner, script, "0"}, command...)
			p.Recent = append(p.Recent, args)
			p.Compare(args...)
		}
	}
}

func compareLoadedScript(p *Pair, args []string, got, want harness.Reply) {
	p.requireEqual(args, got, want)
	p.Compare("SCRIPT", "EXISTS", got.Text)
	p.compareWrapped([]string{"EVALSHA", "EVALSHA", "EVALSHA_RO"}[p.Random.IntN(3)], got.Text)
}

func compareLoadedLibrary(p *Pair, args []string, got, want harness.Reply) {
	p.requireEqual(args, got, want)
	p.compareWrapped("FCALL", []string{"f", "r"}[p.Random.IntN(2)])
}

// compareLibraryDumps has each server restore the other's payload, since only Redis compresses.
func compareLibraryDumps(p *Pair, _ []string, got, want harness.Reply) {
	p.Cairn.Must("FUNCTION", "RESTORE", want.Text, "FLUSH")
	p.Redis.Must("FUNCTION", "RESTORE", got.Text, "FLUSH")
	p.Compare("FUNCTION", "LIST", "WITHCODE")
}

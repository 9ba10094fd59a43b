package tests

import "cairn/tests/harness"

// mayGrowUnnoticed picks out a BITFIELD whose writes may all be refused. It still
// lengthens its string, which only cairn counts as a change.
func mayGrowUnnoticed(args []string) bool {
	return commandName(args) == "bitfield" && hasOption(args, "FAIL")
}

func compareBitField(p *pair, args []string, got, want harness.Reply) {
	p.requireEqual(args, got, want)
	if mayGrowUnnoticed(args) {
		p.both("UNWATCH")
		p.eventsDiffer = true
	}
}

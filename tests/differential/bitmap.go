package differential

import (
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// MayGrowUnnoticed picks out a BITFIELD whose writes may all be refused. It still
// lengthens its string, which only cairn counts as a change.
func MayGrowUnnoticed(args []string) bool {
	return workload.CommandName(args) == "bitfield" && workload.HasOption(args, "FAIL")
}

func compareBitField(p *Pair, args []string, got, want harness.Reply) {
	p.requireEqual(args, got, want)
	if MayGrowUnnoticed(args) {
		p.Both("UNWATCH")
		p.EventsDiffer = true
	}
}

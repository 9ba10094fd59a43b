package differential

import "cairn/tests/harness"

// comparePop gives Redis back what it popped, checks cairn's picks against that
// set, and then removes those from it.
func comparePop(p *Pair, args []string, got, want harness.Reply) {
	if want.Null || len(want.Texts()) == 0 {
		p.requireEqual(args, got, want)
		return
	}
	p.EventsDiffer = true
	p.Redis.Must(append([]string{"SADD", args[1]}, want.Texts()...)...)
	p.requirePicks(args, "SMISMEMBER", got, want)
	p.Redis.Must(append([]string{"SREM", args[1]}, got.Texts()...)...)
	p.Compare("SCARD", args[1])
}

package tests

import "cairn/tests/harness"

// comparePop gives Redis back what it popped, checks cairn's picks against that
// set, and then removes those from it.
func comparePop(p *pair, args []string, got, want harness.Reply) {
	if want.Null || len(want.Texts()) == 0 {
		p.requireEqual(args, got, want)
		return
	}
	p.eventsDiffer = true
	p.redis.Must(append([]string{"SADD", args[1]}, want.Texts()...)...)
	p.requirePicks(args, "SMISMEMBER", got, want)
	p.redis.Must(append([]string{"SREM", args[1]}, got.Texts()...)...)
	p.compare("SCARD", args[1])
}

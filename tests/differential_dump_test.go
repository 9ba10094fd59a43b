package tests

import "cairn/tests/harness"

// compareDumps restores each server's payload on the other, and compares what came of them.
func compareDumps(p *pair, args []string, got, want harness.Reply) {
	const restored = "restored"
	if got.Null || want.Null {
		p.requireEqual(args, got, want)
		return
	}
	onCairn, onRedis := p.cairn.Do("RESTORE", restored, "0", want.Text), p.redis.Do("RESTORE", restored, "0", got.Text)
	if onCairn.IsError() || onRedis.IsError() {
		p.fail(args, "restoring gave %s on cairn, and %s on Redis", onCairn, onRedis)
	}
	for _, read := range valueReads(p.compare("TYPE", restored).Text, restored) {
		p.compare(read...)
	}
	p.compare("DEL", restored)
}

package differential

import (
	"cairn/tests/contents"
	"cairn/tests/harness"
)

// compareDumps restores each server's payload on the other, and compares what came of them.
func compareDumps(p *Pair, args []string, got, want harness.Reply) {
	const restored = "restored"
	if got.Null || want.Null {
		p.requireEqual(args, got, want)
		return
	}
	onCairn, onRedis := p.Cairn.Do("RESTORE", restored, "0", want.Text), p.Redis.Do("RESTORE", restored, "0", got.Text)
	if onCairn.IsError() || onRedis.IsError() {
		p.fail(args, "restoring gave %s on cairn, and %s on Redis", onCairn, onRedis)
	}
	for _, read := range contents.Reads(p.Compare("TYPE", restored).Text, restored) {
		p.Compare(read...)
	}
	p.Compare("DEL", restored)
}

package cluster

import (
	"strings"
	"testing"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// halfMoved returns two nodes between which the key a has moved, and {a}stays has not.
func halfMoved(t *testing.T) (source, target *routedNode) {
	source, target = routedPair(t, harness.Cairn(t))
	source.Must("MSET", "a", "moved", "{a}stays", "here")
	source.beginMoving(slotOfA, target)
	source.Must(workload.MigrateTo(target.process.Address, "a 0 60000")...)
	return source, target
}

func TestAScriptDoesNotTakeAKeyThatHasYetToMoveForMissing(t *testing.T) {
	t.Parallel()
	_, target := halfMoved(t)
	for _, script := range []string{`return redis.call('GET', '{a}stays')`, `return redis.call('APPEND', '{a}stays', 'x')`} {
		target.Must("ASKING")
		if reply := target.Do("EVAL", script, "1", "a"); !reply.IsError() || !strings.Contains(reply.Text, "undeclared keys were accessed during rehashing") {
			t.Errorf("%s gives %s", script, reply)
		}
	}
	target.expectAsking(`"moved"`, "EVAL", `redis.call('SET', KEYS[1], 1) return redis.call('GET', 'a')`, "1", "{a}new")
}

package workload

import (
	"math/rand/v2"
	"testing"

	"cairn/tests/grammar"
	"cairn/tests/harness"
)

const collectionEdits = `
$member = {*40}{0..300}
hset hash ( $member v{*1..100} ){1..5}
hdel hash $member
sadd set ( $member ){1..5}
srem set $member
zadd zset ( {0..999} $member ){1..5}
( zrem zset $member | zpopmin zset )
( lpush | rpush ) list ( $member ){1..5}
( lpop | rpop ) list
xadd stream MAXLEN 50 * field $member
`

// EditCollections makes a few hundred small edits to one collection of each type. They are enough for each to have several leaves.
func EditCollections(t *testing.T, client *harness.Client, rng *rand.Rand) {
	t.Helper()
	var edits grammar.Grammar
	if err := edits.Add("collection edits", collectionEdits); err != nil {
		t.Fatal(err)
	}
	var commands [][]string
	for range 60 {
		for _, rule := range edits.Rules {
			commands = append(commands, rule.Generate(rng))
		}
	}
	for i, reply := range harness.DoAll(client, commands) {
		if reply.IsError() {
			t.Fatalf("%.40q: %s", commands[i], reply)
		}
	}
}

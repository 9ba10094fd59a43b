package compatibility

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"cairn/server"
	"cairn/tests/differential"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// TestDifferential sends the same random commands, valid and not, to cairn and to Redis.
func TestDifferential(t *testing.T) {
	for i, run := range []struct {
		name     string
		protocol string
		memory   int64
	}{
		{"RESP2 short of memory", "2", harness.TinyMemory},
		{"RESP3", "3", 64 << 20},
	} {
		t.Run(run.name, func(t *testing.T) {
			t.Parallel()
			p := &differential.Pair{T: t, Protocol: run.protocol, DB: "0", Random: rand.New(rand.NewPCG(*workload.Seed, uint64(i)))}
			p.Redis = harness.Connect(t, harness.StartRedis(t, "--slowlog-log-slower-than", "-1").Address)
			p.Redis.Must("HELLO", p.Protocol)
			p.Loosens = run.memory == harness.TinyMemory
			p.Server = harness.StartEmbedded(t, harness.AllowDebug, func(o *server.Options) {
				o.Config.MaxMemory, o.Config.ReplBacklogSize, o.Config.RelaxedSync = run.memory, 0, true
				o.Config.SlowLogMicroseconds = -1
			})
			p.Connect()
			p.Run(workload.NewGenerator(t, p.Random, *workload.OnlyGrammars, workload.ModuleGroup))
			if p.Loosens && *workload.OnlyGrammars == "" {
				harness.RequireLoosened(t, p.MemberWrites)
			}
		})
	}
}

// A short range reads only parts of loose leaves, and only once the data has outgrown the cache.
func TestShortRangesOfScoresOnLooseLeaves(t *testing.T) {
	t.Parallel()
	const members, scores = 6000, 1000
	random := rand.New(rand.NewPCG(*workload.Seed, 0))
	p := &differential.Pair{T: t, Protocol: "2", DB: "0", Random: random, Loosens: true}
	p.Redis = harness.Connect(t, harness.StartRedis(t).Address)
	p.Server = harness.StartEmbedded(t, harness.AllowDebug, func(o *server.Options) {
		o.Config.MaxMemory, o.Config.RelaxedSync = harness.TinyMemory, true
	})
	p.Connect()
	member := func() string { return fmt.Sprintf("%060d", random.IntN(members)) }
	bound := func(score int) string { return []string{"", "("}[random.IntN(2)] + fmt.Sprint(score) }
	for round := range 1200 {
		add := []string{"ZADD", "z"}
		for range 5 {
			add = append(add, fmt.Sprint(random.IntN(scores)), member())
		}
		p.Compare(add...)
		p.Compare("ZREM", "z", member())
		from := random.IntN(scores+20) - 10
		low, high, count := bound(from), bound(from+random.IntN(30)-1), fmt.Sprint(1+random.IntN(1+random.IntN(130)))
		if round%10 == 0 {
			low, high = "-inf", "+inf"
		}
		p.Compare("ZRANGEBYSCORE", "z", low, high, "LIMIT", "0", count)
		p.Compare("ZREVRANGEBYSCORE", "z", high, low, "WITHSCORES", "LIMIT", "0", count)
	}
	harness.RequireLoosened(t, harness.MemberWrites(p.Cairn))
}

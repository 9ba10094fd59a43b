package compatibility

import (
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

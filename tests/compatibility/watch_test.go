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

// TestWatchersSeeTheSameChanges watches each command's keys from a second
// connection. A watch that lasts until a random EXEC would seldom tell which
// command it was that wrote needlessly, or unnoticed.
func TestWatchersSeeTheSameChanges(t *testing.T) {
	p := &differential.Pair{T: t, Protocol: "2", DB: "0", Random: rand.New(rand.NewPCG(*workload.Seed, 2))}
	redis := harness.StartRedis(t, "--slowlog-log-slower-than", "-1").Address
	p.Redis = harness.Connect(t, redis)
	p.Server = harness.StartEmbedded(t, func(o *server.Options) { o.Config.RelaxedSync, o.Config.SlowLogMicroseconds = true, -1 })
	p.Connect()
	p.Generator = workload.NewGenerator(t, p.Random, *workload.OnlyGrammars, workload.ModuleGroup)
	watchers := []*harness.Client{p.Server.Connect(), harness.Connect(t, redis)}
	for p.Sent = 1; p.Sent <= *workload.CommandCount/3; p.Sent++ {
		args := p.Generator.Next()
		keys := p.Redis.Do(append([]string{"COMMAND", "GETKEYS"}, args...)...)
		if keys.IsError() || differential.MayGrowUnnoticed(args) || differential.TrimsByNodes(args) { // Such a trim may remove nothing.
			p.Compare(args...)
			continue
		}
		for _, w := range watchers {
			harness.DoAll(w, [][]string{{"SELECT", p.DB}, append([]string{"WATCH"}, keys.Texts()...)})
		}
		got, want := p.Both(args...)
		exec := [][]string{{"MULTI"}, {"EXEC"}}
		if aborted := harness.DoAll(watchers[0], exec)[1].Null; aborted != harness.DoAll(watchers[1], exec)[1].Null {
			t.Errorf("%.200s, which answered %.60s, aborts a watcher in cairn: %v", fmt.Sprintf("%.20q", args), want, aborted)
		}
		p.CompareReplies(args, got, want)
	}
}

func TestManyWatchersOfFewKeysAreToldAsInRedis(t *testing.T) {
	const clients, steps = 6, 2000
	random := rand.New(rand.NewPCG(*workload.Seed, 3))
	cairn := harness.StartEmbedded(t, func(o *server.Options) { o.Config.RelaxedSync = true })
	redis := harness.StartRedis(t).Address
	var ours, theirs [clients]*harness.Client
	for i := range clients {
		ours[i], theirs[i] = cairn.Connect(), harness.Connect(t, redis)
	}
	key := func() string { return fmt.Sprint("k", random.IntN(4)) }
	for step := range steps {
		choices := [][][]string{
			{{"WATCH", key()}}, {{"WATCH", key(), key(), key()}}, {{"UNWATCH"}}, {{"MULTI"}, {"EXEC"}},
			{{"SET", key(), "v"}}, {{"SELECT", fmt.Sprint(random.IntN(2))}},
		}
		i, commands := random.IntN(clients), choices[random.IntN(len(choices))]
		got, want := harness.DoAll(ours[i], commands), harness.DoAll(theirs[i], commands)
		if last := len(commands) - 1; got[last].Null != want[last].Null {
			t.Fatalf("step %d: EXEC was aborted in cairn: %v", step, got[last].Null)
		}
	}
	for _, client := range ours {
		client.Must("UNWATCH")
	}
	harness.ExpectInfo(t, ours[0], "watching_clients", "0")
	harness.ExpectInfo(t, ours[0], "total_watched_keys", "0")
}

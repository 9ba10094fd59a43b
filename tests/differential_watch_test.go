package tests

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
)

// TestWatchersSeeTheSameChanges watches each command's keys from a second
// connection. A watch that lasts until a random EXEC would seldom tell which
// command it was that wrote needlessly, or unnoticed.
func TestWatchersSeeTheSameChanges(t *testing.T) {
	p := &pair{t: t, protocol: "2", db: "0", rng: rand.New(rand.NewPCG(*seed, 2))}
	redis := harness.StartRedis(t, "--slowlog-log-slower-than", "-1").Address
	p.redis = harness.Connect(t, redis)
	p.server = harness.StartEmbedded(t, func(o *server.Options) { o.Config.RelaxedSync, o.Config.SlowLogMicroseconds = true, -1 })
	p.connect()
	p.generator = newGenerator(t, p.rng, *onlyGrammars, moduleGroup)
	watchers := []*harness.Client{p.server.Connect(), harness.Connect(t, redis)}
	for p.sent = 1; p.sent <= *commandCount/3; p.sent++ {
		args := p.generator.next()
		keys := p.redis.Do(append([]string{"COMMAND", "GETKEYS"}, args...)...)
		if keys.IsError() || mayGrowUnnoticed(args) || trimsByNodes(args) { // Such a trim may remove nothing.
			p.compare(args...)
			continue
		}
		for _, w := range watchers {
			doAll(w, [][]string{{"SELECT", p.db}, append([]string{"WATCH"}, keys.Texts()...)})
		}
		got, want := p.both(args...)
		exec := [][]string{{"MULTI"}, {"EXEC"}}
		if aborted := doAll(watchers[0], exec)[1].Null; aborted != doAll(watchers[1], exec)[1].Null {
			t.Errorf("%.200s, which answered %.60s, aborts a watcher in cairn: %v", fmt.Sprintf("%.20q", args), want, aborted)
		}
		p.compareReplies(args, got, want)
	}
}

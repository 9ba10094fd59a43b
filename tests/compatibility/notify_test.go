package compatibility

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cairn/server"
	"cairn/tests/differential"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// heard returns the messages that a RESP2 subscriber has been sent, without their first two elements.
func heard(subscriber *harness.Client) (messages []string) {
	subscriber.Send("PING")
	for {
		texts := subscriber.Receive().Texts()
		if texts[0] == "pong" {
			return messages
		}
		messages = append(messages, strings.Join(texts[2:], " "))
	}
}

// TestNotificationsMatchRedis listens to both servers while the grammars' commands run.
func TestNotificationsMatchRedis(t *testing.T) {
	t.Parallel()
	// Between them, the sets tell every two classes apart.
	classSets := []string{"EAnocmS", "EAnocmS", "KAnocSTIV", "Eg$lsn", "Eg$hzoS", "Eglhtc", "E$shx"}
	redisAddress := harness.StartRedis(t, "--slowlog-log-slower-than", "-1").Address
	p := &differential.Pair{T: t, Protocol: "2", DB: "0", Random: rand.New(rand.NewPCG(*workload.Seed, 0)), Redis: harness.Connect(t, redisAddress)}
	p.Server = harness.StartEmbedded(t, func(o *server.Options) { o.Config.RelaxedSync, o.Config.SlowLogMicroseconds = true, -1 })
	p.Connect()
	ours, theirs := p.Server.Connect(), harness.Connect(t, redisAddress)
	ours.Must("PSUBSCRIBE", "__*")
	theirs.Must("PSUBSCRIBE", "__*")

	g, reported := workload.NewGenerator(t, p.Random, *workload.OnlyGrammars, workload.ModuleGroup, "pubsub"), map[string]bool{}
	p.Generator = g
	for p.Sent = 0; p.Sent < *workload.CommandCount/5; p.Sent++ {
		if p.Sent%100 == 0 {
			p.Compare("CONFIG", "SET", "notify-keyspace-events", classSets[p.Sent/100%len(classSets)])
		}
		args := g.Next()
		name := workload.CommandName(args)
		p.EventsDiffer = false
		reply := p.Compare(args...)
		got, want := heard(ours), heard(theirs)
		if p.EventsDiffer {
			continue
		}
		if reply.IsError() || name == "xread" || differential.HasComparer(args) {
			// A command that fails has missed nothing in cairn. XREAD looks twice in Redis, and so may a comparer.
			isMiss := func(message string) bool { return strings.Contains(message, "keymiss") }
			got, want = slices.DeleteFunc(got, isMiss), slices.DeleteFunc(want, isMiss)
		}
		if !slices.Equal(got, want) && !reported[name] {
			reported[name] = true
			t.Errorf("command %d of seed %d: %.30q answered %.60s\ncairn %.60q\nredis %.60q", p.Sent, *workload.Seed, args[:min(len(args), 14)], reply, got[:min(len(got), 9)], want[:min(len(want), 9)])
		}
	}
}

package tests

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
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
	p := &pair{t: t, protocol: "2", db: "0", rng: rand.New(rand.NewPCG(*seed, 0)), redis: harness.Connect(t, redisAddress)}
	p.server = harness.StartEmbedded(t, func(o *server.Options) { o.Config.RelaxedSync, o.Config.SlowLogMicroseconds = true, -1 })
	p.connect()
	ours, theirs := p.server.Connect(), harness.Connect(t, redisAddress)
	ours.Must("PSUBSCRIBE", "__*")
	theirs.Must("PSUBSCRIBE", "__*")

	g, reported := newGenerator(t, p.rng, *onlyGrammars, moduleGroup, "pubsub"), map[string]bool{}
	p.generator = g
	for p.sent = 0; p.sent < *commandCount/5; p.sent++ {
		if p.sent%100 == 0 {
			p.compare("CONFIG", "SET", "notify-keyspace-events", classSets[p.sent/100%len(classSets)])
		}
		args := g.next()
		name := commandName(args)
		p.eventsDiffer = false
		reply := p.compare(args...)
		got, want := heard(ours), heard(theirs)
		if p.eventsDiffer {
			continue
		}
		if reply.IsError() || name == "xread" || hasComparer(args) {
			// A command that fails has missed nothing in cairn. XREAD looks twice in Redis, and so may a comparer.
			isMiss := func(message string) bool { return strings.Contains(message, "keymiss") }
			got, want = slices.DeleteFunc(got, isMiss), slices.DeleteFunc(want, isMiss)
		}
		if !slices.Equal(got, want) && !reported[name] {
			reported[name] = true
			t.Errorf("command %d of seed %d: %.30q answered %.60s\ncairn %.60q\nredis %.60q", p.sent, *seed, args[:min(len(args), 14)], reply, got[:min(len(got), 9)], want[:min(len(want), 9)])
		}
	}
}

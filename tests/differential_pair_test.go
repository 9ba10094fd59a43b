package tests

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"cairn/tests/harness"
)

// pair is a cairn and a Redis that hold the same data.
type pair struct {
	t            *testing.T
	rng          *rand.Rand
	generator    *generator
	server       *harness.Embedded
	cairn, redis *harness.Client
	protocol, db string
	sent         int
	recent       [][]string
	// replayed says that cairn got its data by running what Redis logged or sent.
	replayed bool
	// eventsDiffer is set by a comparer if the servers may rightly have announced different changes.
	eventsDiffer bool
}

func (p *pair) connect() {
	p.cairn = p.server.Connect()
	p.cairn.Must("HELLO", p.protocol)
	p.cairn.Must("SELECT", p.db)
}

func (p *pair) run(g *generator) {
	p.generator = g
	for p.sent = 1; p.sent <= *commandCount; p.sent++ {
		args := g.next()
		p.recent = append(p.recent[max(0, len(p.recent)-7):], args)
		p.compare(args...)
		if p.sent%restartEvery == 0 {
			p.redis.Must("UNWATCH")
			p.server.Restart()
			p.connect()
		}
		if p.sent%compareDataEvery == 0 || p.sent == *commandCount {
			p.compareData()
		}
	}
}

// both runs a command on both servers, and compares nothing.
func (p *pair) both(args ...string) (got, want harness.Reply) {
	p.cairn.Send(args...)
	p.redis.Send(args...)
	receive := func(name string, from *harness.Client) harness.Reply {
		reply, err := from.Conn.Receive()
		if err != nil {
			p.fail(args, "%s did not answer: %v", name, err)
		}
		return reply
	}
	return receive("cairn", p.cairn), receive("Redis", p.redis)
}

// compare runs a command on both servers, and returns Redis's reply.
func (p *pair) compare(args ...string) harness.Reply {
	got, want := p.both(args...)
	p.compareReplies(args, got, want)
	return want
}

func (p *pair) compareReplies(args []string, got, want harness.Reply) {
	compare, _ := comparisonOf(args)
	p.compareWith(compare, args, got, want)
}

// compareWith takes nil for the exact comparison.
func (p *pair) compareWith(compare comparer, args []string, got, want harness.Reply) {
	if compare != nil && !got.IsError() && !want.IsError() {
		compare(p, args, got, want)
	} else {
		p.requireEqual(args, got, want)
	}
}

func (p *pair) requireEqual(args []string, got, want harness.Reply) {
	if g, w := got.String(), want.String(); g != w {
		from := nearFirstDifference(g, w)
		p.fail(args, "from byte %d on:\ncairn %.400s\nredis %.400s", from, g[from:], w[from:])
	}
}

func nearFirstDifference(a, b string) int {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	return max(0, same-150)
}

func (p *pair) fail(args []string, format string, details ...any) {
	var history strings.Builder
	for _, earlier := range p.recent {
		fmt.Fprintf(&history, "\n  %.300s", fmt.Sprintf("%.40q", earlier))
	}
	p.t.Fatalf("command %d of seed %d: %.600s\n%s\nthe last commands:%s",
		p.sent, *seed, fmt.Sprintf("%.60q", args), fmt.Sprintf(format, details...), &history)
}

// compareData compares every value, since a wrong write may never be read at random.
func (p *pair) compareData() {
	current := p.db
	for db := range 16 {
		p.compare("SELECT", fmt.Sprint(db))
		for _, key := range p.compare("KEYS", "*").Texts() {
			p.compare("PEXPIRETIME", key)
			for _, args := range valueReads(p.compare("TYPE", key).Text, key) {
				p.compare(args...)
			}
		}
	}
	p.compare("SELECT", current)
}

// Package differential runs a command on cairn and on a real Redis, and judges the two replies. They must be
// equal, unless ComparisonOf gives the command a comparer.
package differential

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"cairn/tests/contents"
	"cairn/tests/harness"
	"cairn/tests/workload"
)

// Pair is a cairn and a Redis that hold the same data.
type Pair struct {
	T *testing.T
	// Random and Generator serve the comparers that make up further commands.
	Random    *rand.Rand
	Generator *workload.Generator
	// Server is the cairn that Connect and Run use. A test that makes its own connection needs none.
	Server       *harness.Embedded
	Cairn, Redis *harness.Client
	// Protocol and DB are the arguments of HELLO and SELECT for a new connection.
	Protocol, DB string
	// Sent counts the random commands, and Recent has the last few, for the message of a failure.
	Sent   int
	Recent [][]string
	// Loosens has cairn, which must allow DEBUG, loosen leaves at random. MemberWrites counts what Run has written of those.
	Loosens      bool
	MemberWrites int
	// Replayed says that cairn got its data by running what Redis logged or sent.
	Replayed bool
	// EventsDiffer is set by a comparer if the servers may rightly have announced different changes.
	EventsDiffer bool
}

// Connect opens a new connection to cairn, with the pair's protocol and database.
func (p *Pair) Connect() {
	p.Cairn = p.Server.Connect()
	p.Cairn.Must("HELLO", p.Protocol)
	p.Cairn.Must("SELECT", p.DB)
	if p.Loosens {
		harness.Loosen(p.Cairn)
	}
}

// Run compares as many of g's commands as -commands says. Now and then it compares all data, and restarts cairn.
func (p *Pair) Run(g *workload.Generator) {
	p.Generator = g
	for p.Sent = 1; p.Sent <= *workload.CommandCount; p.Sent++ {
		args := g.Next()
		p.Recent = append(p.Recent[max(0, len(p.Recent)-7):], args)
		p.Compare(args...)
		if p.Sent%restartEvery == 0 {
			p.Redis.Must("UNWATCH")
			p.MemberWrites += harness.MemberWrites(p.Server.Connect())
			p.Server.Restart()
			p.Connect()
		}
		if p.Sent%CompareDataEvery == 0 || p.Sent == *workload.CommandCount {
			p.CompareData()
		}
	}
	p.MemberWrites += harness.MemberWrites(p.Server.Connect())
}

// Both runs a command on both servers, and compares nothing.
func (p *Pair) Both(args ...string) (got, want harness.Reply) {
	p.Cairn.Send(args...)
	p.Redis.Send(args...)
	receive := func(name string, from *harness.Client) harness.Reply {
		reply, err := from.Conn.Receive()
		if err != nil {
			p.fail(args, "%s did not answer: %v", name, err)
		}
		return reply
	}
	return receive("cairn", p.Cairn), receive("Redis", p.Redis)
}

// Compare runs a command on both servers, and returns Redis's reply.
func (p *Pair) Compare(args ...string) harness.Reply {
	got, want := p.Both(args...)
	p.CompareReplies(args, got, want)
	return want
}

// CompareReplies judges cairn's reply to a command, got, beside Redis's, want.
func (p *Pair) CompareReplies(args []string, got, want harness.Reply) {
	compare, _ := ComparisonOf(args)
	p.compareWith(compare, args, got, want)
}

// compareWith takes nil for the exact comparison.
func (p *Pair) compareWith(compare comparer, args []string, got, want harness.Reply) {
	if compare != nil && !got.IsError() && !want.IsError() {
		compare(p, args, got, want)
	} else {
		p.requireEqual(args, got, want)
	}
}

func (p *Pair) requireEqual(args []string, got, want harness.Reply) {
	if g, w := got.String(), want.String(); g != w {
		from := contents.NearFirstDifference(g, w)
		p.fail(args, "from byte %d on:\ncairn %.400s\nredis %.400s", from, g[from:], w[from:])
	}
}

func (p *Pair) fail(args []string, format string, details ...any) {
	var history strings.Builder
	for _, earlier := range p.Recent {
		fmt.Fprintf(&history, "\n  %.300s", fmt.Sprintf("%.40q", earlier))
	}
	p.T.Fatalf("command %d of seed %d: %.600s\n%s\nthe last commands:%s",
		p.Sent, *workload.Seed, fmt.Sprintf("%.60q", args), fmt.Sprintf(format, details...), &history)
}

// CompareData compares every value, since a wrong write may never be read at random.
func (p *Pair) CompareData() {
	current := p.DB
	for db := range 16 {
		p.Compare("SELECT", fmt.Sprint(db))
		for _, key := range p.Compare("KEYS", "*").Texts() {
			p.Compare("PEXPIRETIME", key)
			for _, args := range contents.Reads(p.Compare("TYPE", key).Text, key) {
				p.Compare(args...)
			}
		}
	}
	p.Compare("SELECT", current)
}

// CompareDataEvery is how many random commands pass between two comparisons of all data.
const CompareDataEvery = 2_500

const restartEvery = 10_000

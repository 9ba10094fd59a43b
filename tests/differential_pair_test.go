package tests

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cairn/tests/harness"
)

// Each family's differential_*_test.go adds to these from init.
var (
	// comparers replace the exact comparison for commands whose replies may
	// rightly differ. They are called only if neither reply is an error.
	comparers = map[string]comparer{}
	// queuers let commands that have a comparer stand in the middle of a transaction, where
	// nothing more can be asked. They give steps that need no more, or nil if there are none.
	queuers = map[string]func(args []string) []step{}
	// unfitCommands pick out arguments that must not be sent, such as those that
	// make Redis build a reply of gigabytes.
	unfitCommands = map[string]func(args []string) bool{}
	// valueReaders give the commands that show all of a value, by its type.
	valueReaders = map[string]func(key string) [][]string{}
)

// comparer fails the test if cairn's reply, got, is wrong beside Redis's, want.
// It may send more commands, and must leave both servers with the same data.
type comparer func(p *pair, args []string, got, want harness.Reply)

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
	p.compareWith(comparers[commandName(args)], args, got, want)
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
			for _, args := range valueReaders[p.compare("TYPE", key).Text](key) {
				p.compare(args...)
			}
		}
	}
	p.compare("SELECT", current)
}

// byReplies sets up commands whose comparer reads only the replies.
func byReplies(compare comparer, names ...string) {
	for _, name := range names {
		comparers[name], queuers[name] = compare, alone
	}
}

// unordered compares replies whose elements come, in groups of width, in no fixed order.
func unordered(width int) comparer {
	return func(p *pair, args []string, got, want harness.Reply) {
		p.requireEqual(args, got.Sorted(width), want.Sorted(width))
	}
}

// wholeScan follows both servers' cursors, which stand at cursorAt, to their
// ends, and compares all that they gave. Elements come in groups of width(args).
func wholeScan(cursorAt int, width func(args []string) int) comparer {
	return func(p *pair, args []string, _, _ harness.Reply) {
		collect := func(client *harness.Client) harness.Reply {
			all, seen, next := harness.Reply{Kind: '*'}, map[string]bool{}, slices.Clone(args)
			for next[cursorAt] = "0"; ; {
				reply := client.Must(next...)
				for group := range slices.Chunk(reply.Items[1].Items, width(args)) {
					if !seen[group[0].Text] {
						seen[group[0].Text], all.Items = true, append(all.Items, group...)
					}
				}
				if next[cursorAt] = reply.Items[0].Text; next[cursorAt] == "0" {
					return all.Sorted(width(args))
				}
			}
		}
		p.requireEqual(args, collect(p.cairn), collect(p.redis))
	}
}

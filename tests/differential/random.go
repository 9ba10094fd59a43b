package differential

import (
	"slices"
	"strings"

	"cairn/tests/harness"
)

// atRandom compares a command of the form "name key [count [WITH...]]".
// Lookup is the command, such as HMGET, that takes a key and members, and gives
// the value of each or else null. For a set it is SMISMEMBER.
func atRandom(lookup string) comparer {
	return func(p *Pair, args []string, got, want harness.Reply) { p.requirePicks(args, lookup, got, want) }
}

// requirePicks requires picks of the same form and number as Redis's, which
// Redis holds too, and which are distinct unless the count is negative.
func (p *Pair) requirePicks(args []string, lookup string, got, want harness.Reply) {
	p.requireEqual(args, shapeOf(got), shapeOf(want))
	picks, width := got.Texts(), 1
	if got.Null || len(picks) == 0 {
		return
	}
	if len(args) > 3 {
		width = 2
	}
	var members []string
	for pick := range slices.Chunk(picks, width) {
		members = append(members, pick[0])
	}
	for i, held := range p.Redis.Must(append([]string{lookup, args[1]}, members...)...).Items {
		if held.Null || held.Kind == ':' && held.Int() == 0 {
			p.fail(args, "cairn picked %.60q, which is not there", members[i])
		}
		if width == 2 && picks[2*i+1] != held.Text {
			p.fail(args, "the value of %.60q:\ncairn %.100q\nredis %.100q", members[i], picks[2*i+1], held.Text)
		}
	}
	slices.Sort(members)
	if len(slices.Compact(members)) < len(members) && !strings.HasPrefix(args[2], "-") {
		p.fail(args, "cairn picked a member twice")
	}
}

// shapeOf is a reply without its texts.
func shapeOf(reply harness.Reply) harness.Reply {
	shape := harness.Reply{Kind: reply.Kind, Null: reply.Null}
	for _, item := range reply.Items {
		shape.Items = append(shape.Items, shapeOf(item))
	}
	return shape
}

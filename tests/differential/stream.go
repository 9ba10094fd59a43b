package differential

import (
	"strconv"
	"strings"
	"time"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

const (
	// futureID is the time of the grammar's IDs.
	futureID = "5000000000000"
)

// withTimes compares replies in which the integers that isTime picks need only be
// close, and the size of Redis's radix tree does not matter.
func withTimes(isTime func(siblings []harness.Reply, i int) bool) comparer {
	var align func(got, want []harness.Reply)
	align = func(got, want []harness.Reply) {
		for i := range min(len(got), len(want)) {
			g, w := got[i].Int(), want[i].Int()
			near := isTime(want, i) && min(g, w) >= 0 && max(g-w, w-g) < clockSlackMillis
			if want[i].Kind == ':' && (near || i > 0 && strings.HasPrefix(want[i-1].Text, "radix-tree-")) {
				got[i].Text = want[i].Text
			}
			align(got[i].Items, want[i].Items)
		}
	}
	return func(p *Pair, args []string, got, want harness.Reply) {
		align(got.Items, want.Items)
		p.requireEqual(args, got, want)
	}
}

func compareStreamAdd(p *Pair, args []string, got, want harness.Reply) {
	fromClock := func(id harness.Reply) bool {
		millis, _, _ := strings.Cut(id.Text, "-")
		return workload.IsNumber(millis, func(n int64) bool { return time.Since(time.UnixMilli(n)).Abs() < clockSlackMillis*time.Millisecond })
	}
	if !fromClock(got) || !fromClock(want) {
		if p.requireEqual(args, got, want); TrimsByNodes(args) && !want.Null {
			p.finishTrim(args, -1)
		}
		return
	}
	key := args[1]
	p.Compare("DEL", key)
	p.Compare("XADD", key, futureID, "f", "v")
	p.Compare("XGROUP", "CREATE", key, "g0", "0")
	if p.Random.IntN(8) == 0 { // Enough for tall trees.
		for i := range p.Random.IntN(1500) {
			p.Compare("XADD", key, "*", "n", strconv.Itoa(i))
		}
	}
}

// queueStreamAdd first moves the stream into the future, if the new ID could come from the clock.
func queueStreamAdd(args []string) []step {
	switch {
	case TrimsByNodes(args):
		return nil
	case parseTrim(args).id == "*":
		return []step{{args: []string{"XADD", args[1], futureID + "-*", "f", "v"}}, {args: args}}
	}
	return []step{{args: args}}
}

// isRecentTime picks out the moments in a reply of XINFO STREAM.
func isRecentTime(siblings []harness.Reply, i int) bool {
	return siblings[i].Int() > time.Now().UnixMilli()/2
}

// isConsumersAge picks out the ages in a reply of XINFO CONSUMERS.
func isConsumersAge(siblings []harness.Reply, i int) bool {
	return i > 0 && (siblings[i-1].Text == "idle" || siblings[i-1].Text == "inactive")
}

// isDeliverysAge picks out the time since a pending entry was delivered.
func isDeliverysAge(siblings []harness.Reply, i int) bool { return i == 2 && len(siblings) == 4 }

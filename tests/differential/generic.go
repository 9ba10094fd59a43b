package differential

import (
	"strconv"
	"time"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

const (
	// clockSlackMillis is how far apart the two servers may run the same command.
	clockSlackMillis = 20_000
	// The grammars' absolute deadlines lie in this span, in the year 2100. No relative one does.
	settledFromMillis = 4_102_444_800_000
	settledSpanMillis = 10_000
)

// closeInTime compares times in units of some milliseconds. A negative one is a code.
func closeInTime(unit int64) comparer {
	return func(p *Pair, args []string, got, want harness.Reply) {
		g, w := got.Int(), want.Int()
		if got.Kind != want.Kind || min(g, w) < 0 || max(g-w, w-g) > clockSlackMillis/unit {
			p.requireEqual(args, got, want)
		}
	}
}

// settingDeadline compares a command that may give its first key a deadline.
func settingDeadline(p *Pair, args []string, got, want harness.Reply) {
	p.requireEqual(args, got, want)
	p.settleDeadline(args[1])
}

// queueWithDeadline follows a deadline that may depend on the clock with one that does not.
func queueWithDeadline(args []string) []step {
	steps := []step{{args: args}}
	if len(args) > 1 && (isOneOf(args, "expire", "pexpire", "setex", "psetex") || workload.HasOption(args, "EX") || workload.HasOption(args, "PX")) {
		steps = append(steps, ownStep("PTTL", args[1]), step{args: []string{"PEXPIREAT", args[1], strconv.Itoa(settledFromMillis), "XX"}})
	}
	return steps
}

// settleDeadline compares a key's deadlines, and then sees to it that no later
// reply depends on a clock: it deletes the key if its deadline is near, and
// otherwise gives it the same one on both servers.
func (p *Pair) settleDeadline(key string) {
	const missing = -2
	args := []string{"PEXPIRETIME", key}
	got, want := p.Both(args...)
	earlier, later := min(got.Int(), want.Int()), max(got.Int(), want.Int())
	now := time.Now().UnixMilli()
	if expiredOnOne := earlier == missing && later >= 0 && later < now+clockSlackMillis; !expiredOnOne {
		closeInTime(1)(p, args, got, want)
	}
	switch {
	case later < 0:
	case later < now+2*clockSlackMillis:
		p.deleteBeforeExpiry("DEL", key)
	case later >= settledFromMillis && later < settledFromMillis+settledSpanMillis:
		p.requireEqual(args, got, want)
	default:
		p.Both("PEXPIREAT", key, strconv.FormatInt(settledFromMillis+int64(p.Sent%settledSpanMillis), 10))
	}
}

// deleteBeforeExpiry deletes what may have expired on one server only.
func (p *Pair) deleteBeforeExpiry(args ...string) {
	if got, want := p.Both(args...); got.Int() != want.Int() || want.Int() == 0 {
		p.EventsDiffer = true
	}
}

// compareSelect notes the database, so that a new connection can select it again.
func compareSelect(p *Pair, args []string, got, want harness.Reply) {
	p.requireEqual(args, got, want)
	p.DB = args[1]
}

func compareRandomKey(p *Pair, args []string, got, want harness.Reply) {
	if got.Null || want.Null {
		p.requireEqual(args, got, want)
	} else if p.Redis.Must("EXISTS", got.Text).Int() == 0 {
		p.fail(args, "cairn picked %q, which is not there", got.Text)
	}
}

// settingDeadlines compares an MSETEX, which may give each of its keys a deadline.
func settingDeadlines(p *Pair, args []string, got, want harness.Reply) {
	p.requireEqual(args, got, want)
	count, _ := strconv.Atoi(args[1])
	for i := range count {
		p.settleDeadline(args[2+2*i])
	}
}

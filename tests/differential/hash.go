package differential

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"cairn/tests/harness"
	"cairn/tests/workload"
)

// hscanWidth is 1 with NOVALUES, unless that word is another option's value.
func hscanWidth(args []string) int {
	for i := 3; i < len(args); i += 2 {
		if strings.EqualFold(args[i], "NOVALUES") {
			return 1
		}
	}
	return 2
}

func eachCloseInTime(unit int64) comparer {
	return func(p *Pair, args []string, got, want harness.Reply) {
		p.requireEqual(args, shapeOf(got), shapeOf(want))
		for i := range want.Items {
			closeInTime(unit)(p, args, got.Items[i], want.Items[i])
		}
	}
}

// settingFieldDeadlines does for every argument that is a field what settleDeadline does for a key.
func settingFieldDeadlines(p *Pair, args []string, got, want harness.Reply) {
	const missing = -2
	key, fields := args[1], args[2:]
	query := workload.WithFields("HPEXPIRETIME", key, fields)
	gotTimes, wantTimes := p.Both(query...)
	now := time.Now().UnixMilli()
	// A deadline a few milliseconds off may pass unseen, and between two mentions of one field.
	brief := slices.ContainsFunc(fields, func(arg string) bool {
		n, err := strconv.Atoi(arg)
		return err == nil && n > 0 && n < clockSlackMillis
	}) && (strings.EqualFold(args[0], "hpexpire") || slices.ContainsFunc(fields, func(arg string) bool { return strings.EqualFold(arg, "PX") }))
	p.requireEqual(args, shapeOf(got), shapeOf(want))
	if !brief {
		p.requireEqual(args, got, want)
	}
	var near, far []string
	for i, field := range fields {
		g, w := gotTimes.Items[i], wantTimes.Items[i]
		earlier, later := min(g.Int(), w.Int()), max(g.Int(), w.Int())
		if expiredOnOne := earlier == missing && later >= 0 && later < now+clockSlackMillis; !expiredOnOne {
			closeInTime(1)(p, query, g, w)
		}
		switch {
		case later == -1:
		case later < now+2*clockSlackMillis: // Redis counts an expired field until it is deleted.
			near = append(near, field)
		case later >= settledFromMillis && later < settledFromMillis+settledSpanMillis:
			p.requireEqual(query, g, w)
		default:
			far = append(far, field)
		}
	}
	if len(far) > 0 {
		p.Both(workload.WithFields("HPEXPIREAT", key, far, strconv.FormatInt(settledFromMillis+int64(p.Sent%settledSpanMillis), 10))...)
	}
	if len(near) > 0 {
		p.deleteBeforeExpiry(append([]string{"HDEL", key}, near...)...)
	}
	// cairn leaves a hash of expired fields to its sweeper.
	if p.Compare("HLEN", key).Int() == 0 {
		p.Both("DEL", key)
	}
}

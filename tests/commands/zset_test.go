package commands

import (
	"fmt"
	"strings"
	"testing"

	"cairn/server"
	"cairn/tests/harness"
)

// TestSortedSetWorkInSeveralBatches uses more members than one batch holds, in
// an order of score that is not that of their names.
func TestSortedSetWorkInSeveralBatches(t *testing.T) {
	harness.SkipUnderRace(t, "one client computes at length")
	t.Parallel()
	const size = 5000
	client := harness.StartEmbedded(t, func(o *server.Options) { o.Config.MaxMemory = 256 << 20 }).Connect()
	member := func(score int) string { return fmt.Sprint(score*7919%size, strings.Repeat("x", 1000)) }
	add := []string{"ZADD", "z"}
	for score := range size {
		add = append(add, fmt.Sprint(score), member(score))
	}
	client.Must(add...)

	requireMembers := func(from, to int, args ...string) {
		t.Helper()
		got := client.Must(args...).Texts()
		if len(got) != to-from {
			t.Fatalf("%q gives %d members, want %d", args, len(got), to-from)
		}
		for i := range got {
			if got[i] != member(from+i) {
				t.Fatalf("%q gives %.10q at %d, want %.10q", args, got[i], i, member(from+i))
			}
		}
	}
	requireMembers(0, size, "ZUNION", "2", "z", "z")
	client.Must("ZRANGESTORE", "copy", "z", "10", "-1")
	requireMembers(10, size, "ZINTER", "2", "copy", "z")
	client.Must("ZREMRANGEBYRANK", "z", "20", "-1")
	requireMembers(0, 20, "ZRANGE", "z", "0", "-1")
	requireMembers(20, size, "ZDIFF", "2", "copy", "z")
}

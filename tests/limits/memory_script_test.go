package limits

import (
	"strings"
	"testing"
	"time"

	"cairn/tests/harness"
)

func TestScriptsTakeTurnsForMemory(t *testing.T) {
	const budget = 64 * megabyte
	for name, source := range map[string]string{
		"strings": "local t = {} for i = 1, 20 do t[i] = ('x'):rep(1e6) .. i end for i = 1, 1e5 do end",
		"tables":  "local t = {} for i = 1, 4e4 do t[i] = {i, i} end for i = 1, 1e5 do end",
		"decoded": "local t = cjson.decode('[' .. ('[1],'):rep(5e4) .. '1]') for i = 1, 1e5 do end",
	} {
		t.Run(name, func(t *testing.T) {
			requireWithinBudget(t, startMeasured(t, harness.TempDir(t), budget), budget, 12, []string{"EVAL", source, "0"})
		})
	}
}

func TestWaitingForMemoryHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	p := harness.StartBinary(t, harness.TempDir(t), "--maxmemory", "32mb", "--busy-reply-threshold", "600000")
	hog, waiter, other := harness.Connect(t, p.Address), harness.Connect(t, p.Address), harness.Connect(t, p.Address)
	const hoard = "local text = ('x'):rep(1e7) "
	logged := func(text string) {
		harness.Eventually(t, "a script says "+text, func() bool { return strings.Contains(harness.FileText(t, p.LogPath), text) })
	}
	hog.Send("EVAL", hoard+"redis.log(3, 'hoarding') while redis.call('pubsub', 'numpat') == 0 do end return #text", "0")
	logged("hoarding")
	other.Must("CONFIG", "SET", "busy-reply-threshold", "1000")
	waiter.Send("EVAL", "redis.log(3, 'queueing') "+hoard+"return redis.call('get', 'order')", "0")
	logged("queueing")
	time.Sleep(1200 * time.Millisecond) // Past the threshold, had the script been running.
	other.Expect("+OK", "SET", "order", "the small request came first")
	other.Must("PSUBSCRIBE", "ends the first script")
	if first, second := hog.Receive(), waiter.Receive(); first.Int() != 1e7 || second.Text != "the small request came first" {
		t.Errorf("the scripts answered %s and %s", first, second)
	}
}

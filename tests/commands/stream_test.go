package commands

import (
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"cairn/server"
	"cairn/tests/harness"
)

// startWithStreamClock starts a server whose clock, in Unix milliseconds, only the test moves.
func startWithStreamClock(t *testing.T) (*harness.Embedded, *atomic.Int64) {
	var clock atomic.Int64
	clock.Store(1_000_000)
	return harness.StartEmbedded(t, func(o *server.Options) {
		o.Now = func() time.Time { return time.UnixMilli(clock.Load()) }
	}), &clock
}

func streamField(client *harness.Client, key, name string) string {
	texts := client.Must("XINFO", "STREAM", key).Texts()
	return texts[slices.Index(texts, name)+1]
}

func TestStreamTimesSurviveRestart(t *testing.T) {
	t.Parallel()
	cairn, clock := startWithStreamClock(t)
	client := cairn.Connect()
	client.Expect(`"1000000-0"`, "XADD", "s", "*", "a", "1")
	client.Expect(`"1000000-1"`, "XADD", "s", "*", "a", "2")
	client.Must("XGROUP", "CREATE", "s", "g", "0")
	client.Must("XREADGROUP", "GROUP", "g", "c", "STREAMS", "s", ">")
	clock.Add(40)
	client.Must("XREADGROUP", "GROUP", "g", "c", "COUNT", "1", "STREAMS", "s", "0")
	clock.Add(10)
	cairn.Restart()
	client = cairn.Connect()
	client.Expect(`[["1000000-0", "c", 10, 2], ["1000000-1", "c", 50, 1]]`, "XPENDING", "s", "g", "-", "+", "9")
	client.Expect(`[["name", "c", "pending", 2, "idle", 10, "inactive", 50]]`, "XINFO", "CONSUMERS", "s", "g")
	client.Expect(`[]`, "XCLAIM", "s", "g", "d", "51", "1000000-1")
	client.Expect(`[["s", [["1000000-1", ["a", "2"], 50, 1]]]]`, "XREADGROUP", "GROUP", "g", "d", "CLAIM", "50", "STREAMS", "s", ">")
	client.Expect(`["0-0", ["1000000-0"], []]`, "XAUTOCLAIM", "s", "g", "d", "10", "-", "JUSTID")
}

func TestStreamTokensExpire(t *testing.T) {
	t.Parallel()
	cairn, clock := startWithStreamClock(t)
	client := cairn.Connect()
	for i := range 1200 { // More than one sweep takes.
		client.Send("XADD", "s", "IDMP", strconv.Itoa(i/50), strconv.Itoa(i), "*", "a", "b")
	}
	for range 1200 {
		client.Receive()
	}
	clock.Add(99_000)
	client.Expect(`"1000000-7"`, "XADD", "s", "IDMP", "0", "7", "*", "a", "b")
	client.Expect(`"1099000-0"`, "XADD", "s", "IDMP", "0", "late", "*", "a", "b")
	client.Must("RENAME", "s", "t")
	clock.Add(1_000)
	harness.Eventually(t, "the expiry of the early tokens", func() bool { return streamField(client, "t", "iids-tracked") == "1" })
	if producers := streamField(client, "t", "pids-tracked"); producers != "1" {
		t.Errorf("%s producers are left, want 1", producers)
	}
	client.Expect(`"1100000-0"`, "XADD", "t", "IDMP", "0", "7", "*", "a", "b")
	client.Expect(`"1099000-0"`, "XADD", "t", "IDMP", "0", "late", "*", "a", "b")
}

func TestStreamWaitEndsWhenAnEntryGrowsIdle(t *testing.T) {
	t.Parallel()
	cairn, clock := startWithStreamClock(t)
	client, claimer := cairn.Connect(), cairn.Connect()
	client.Must("XADD", "s", "1", "a", "b")
	client.Must("XGROUP", "CREATE", "s", "g", "0")
	client.Must("XREADGROUP", "GROUP", "g", "c", "STREAMS", "s", ">")
	claimer.Send("XREADGROUP", "GROUP", "g", "d", "BLOCK", "0", "CLAIM", "5000", "STREAMS", "s", ">")
	harness.Eventually(t, "the wait", func() bool { return client.Info("blocked_clients") == "1" })
	clock.Add(5000)
	if got, want := claimer.Receive().String(), `[["s", [["1-0", ["a", "b"], 5000, 1]]]]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyNewDeliveriesCountAsChanges(t *testing.T) {
	c := harness.StartEmbedded(t).Connect()
	harness.AttemptAll(c, "XADD s 1-1 f v", "XGROUP CREATE s g 0", "XGROUP CREATECONSUMER s g ann")
	for _, step := range []struct {
		consumer, from string
		changes        bool
	}{{"ann", ">", true}, {"ann", ">", false}, {"ann", "0", false}, {"bob", "0", true}} {
		before := c.Info("rdb_changes_since_last_save")
		c.Must("XREADGROUP", "GROUP", "g", step.consumer, "STREAMS", "s", step.from)
		if changed := c.Info("rdb_changes_since_last_save") != before; changed != step.changes {
			t.Errorf("%+v: a change is %t", step, changed)
		}
	}
}

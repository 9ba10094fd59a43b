package commands

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"cairn/server"
	"cairn/tests/harness"
)

func connectRESP3(t *testing.T, address string) *harness.Client {
	t.Helper()
	c := harness.Connect(t, address)
	c.Must("HELLO", "3")
	return c
}

// sendTogether sends inline commands in one write.
func sendTogether(t *testing.T, c *harness.Client, commands ...string) {
	t.Helper()
	if _, err := io.WriteString(c.Conn, strings.Join(commands, "\r\n")+"\r\n"); err != nil {
		t.Fatal(err)
	}
}

// onBothServers holds cairn to what a test expects, and the test to Redis.
func onBothServers(t *testing.T, test func(t *testing.T, address string)) {
	t.Parallel()
	t.Run("cairn", func(t *testing.T) { test(t, harness.StartEmbedded(t).Address()) })
	t.Run("redis", func(t *testing.T) { test(t, harness.StartRedis(t).Address) })
}

func TestSubscribingInRESP3(t *testing.T) {
	onBothServers(t, func(t *testing.T, address string) {
		c := connectRESP3(t, address)
		sendTogether(t, c, "SUBSCRIBE a", "PSUBSCRIBE b*", "SSUBSCRIBE s", "PING", "PUBLISH a 1", "PUBLISH bc 2", "SPUBLISH s 3", "GET k")
		harness.ExpectNext(t, c, `>["subscribe", "a", 1]`, `>["psubscribe", "b*", 2]`, `>["ssubscribe", "s", 1]`, "+PONG",
			"1", `>["message", "a", "1"]`, "1", `>["pmessage", "b*", "bc", "2"]`, "1", `>["smessage", "s", "3"]`, "null")
		sendTogether(t, c, "MULTI", "PUBLISH a 4", "PING", "EXEC")
		harness.ExpectNext(t, c, "+OK", "+QUEUED", "+QUEUED", "[1, +PONG]", `>["message", "a", "4"]`)
		for _, field := range []string{"pubsub_clients", "pubsub_channels", "pubsub_patterns", "pubsubshard_channels"} {
			if got := c.Info(field); got != "1" {
				t.Errorf("%s is %q", field, got)
			}
		}
		if help := c.Must("PUBSUB", "HELP").String(); !strings.Contains(help, "SHARDNUMSUB") {
			t.Errorf("help: %s", help)
		}
		sendTogether(t, c, "UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE", "UNSUBSCRIBE")
		harness.ExpectNext(t, c, `>["unsubscribe", "a", 1]`, `>["punsubscribe", "b*", 0]`, `>["sunsubscribe", "s", 0]`, `>["unsubscribe", null, 0]`)
	})
}

func TestMessagesStayWithinTheirSubscription(t *testing.T) {
	t.Parallel()
	s := harness.StartEmbedded(t)
	publisher, c, stop := s.Connect(), s.Connect(), make(chan struct{})
	var running sync.WaitGroup
	defer running.Wait()
	defer close(stop)
	running.Go(func() {
		for n := 1; ; n++ {
			select {
			case <-stop:
				return
			default:
			}
			if _, err := publisher.Conn.Do("PUBLISH", "a", strconv.Itoa(n)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for round := range 300 {
		c.Expect(`["subscribe", "a", 1]`, "SUBSCRIBE", "a")
		last := c.Receive().Items[2].Int()
		sendTogether(t, c, []string{"UNSUBSCRIBE", "RESET"}[round%2], "ECHO end")
		for next := c.Receive(); next.Texts()[0] == "message"; next = c.Receive() {
			if last++; next.Items[2].Int() != last {
				t.Fatalf("got %s for message %d", next, last)
			}
		}
		harness.ExpectNext(t, c, `"end"`)
	}
}

func TestSubscribersAgreeOnOneOrder(t *testing.T) {
	t.Parallel()
	const publishers, each = 4, 300
	s := harness.StartEmbedded(t)
	first, second := s.Connect(), connectRESP3(t, s.Address())
	first.Must("SUBSCRIBE", "a")
	second.Must("SUBSCRIBE", "a")
	for p := range publishers {
		var commands []string
		for n := range each {
			commands = append(commands, "PUBLISH a "+strconv.Itoa(p*each+n))
		}
		sendTogether(t, s.Connect(), commands...)
	}
	for range publishers * each {
		harness.ExpectNext(t, second, ">"+first.Receive().String())
	}
}

func TestSlowSubscriberIsCutOff(t *testing.T) {
	for name, limit := range map[string]string{"hard": "pubsub 1mb 0 0", "soft": "pubsub 0 1mb 0"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.StartEmbedded(t)
			publisher, slow, quick := s.Connect(), s.Connect(), s.Connect()
			publisher.Must("CONFIG", "SET", "client-output-buffer-limit", limit)
			slow.Must("SUBSCRIBE", "a")
			quick.Must("SUBSCRIBE", "a")
			payload := strings.Repeat("x", 50_000)
			for range 100 {
				publisher.Must("PUBLISH", "a", payload)
				if quick.Receive().Items[2].Text != payload {
					t.Fatal("a message was damaged")
				}
			}
			harness.Eventually(t, "the slow subscriber is gone", func() bool { return publisher.Info("connected_clients") == "2" })
			publisher.Expect("1", "PUBLISH", "a", "last")
			if got := publisher.Info("client_output_buffer_limit_disconnections"); got != "1" {
				t.Errorf("%s disconnections", got)
			}
		})
	}
}

func TestSubscriberCatchesUpWithinItsLimit(t *testing.T) {
	t.Parallel()
	// The backlog is larger than all memory for replies.
	s := harness.StartEmbedded(t, func(o *server.Options) { o.Config.MaxMemory = 8 << 20 })
	publisher, late := s.Connect(), s.Connect()
	late.Must("SUBSCRIBE", "a")
	filler := strings.Repeat("x", 20_000)
	for n := range 200 {
		publisher.Must("PUBLISH", "a", strconv.Itoa(n)+filler)
	}
	late.Send("PING")
	for n := range 200 {
		harness.ExpectNext(t, late, `["message", "a", "`+strconv.Itoa(n)+filler+`"]`)
	}
	harness.ExpectNext(t, late, `["pong", ""]`)
}

func TestReplyOverTheNormalLimitClosesTheClient(t *testing.T) {
	t.Parallel()
	s := harness.StartEmbedded(t)
	c := s.Connect()
	c.Must("SET", "k", strings.Repeat("x", 200_000))
	c.Must("CONFIG", "SET", "client-output-buffer-limit", "normal 100000 0 0")
	c.Must("GETRANGE", "k", "0", "50000")
	if reply, err := c.Conn.Do("GET", "k"); !errors.Is(err, io.EOF) {
		t.Fatalf("got %.50s, %v", reply, err)
	}
}

func TestNobodyHearsBeforeTheSync(t *testing.T) {
	t.Parallel()
	var disk sync.RWMutex
	s := harness.StartEmbedded(t, func(o *server.Options) {
		o.FS = errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileSyncData {
				disk.RLock()
				defer disk.RUnlock()
			}
			return nil
		}))
	})
	writer, publisher, observer := s.Connect(), s.Connect(), s.Connect()
	events, messages, busy, cache := s.Connect(), s.Connect(), s.Connect(), connectRESP3(t, s.Address())
	writer.Must("CONFIG", "SET", "notify-keyspace-events", "E$")
	events.Must("SUBSCRIBE", "__keyevent@0__:set")
	messages.Must("SUBSCRIBE", "a")
	busy.Must("SUBSCRIBE", "a")
	cache.Must("CLIENT", "TRACKING", "ON")
	cache.Must("GET", "k")
	blocked, pusher := s.Connect(), s.Connect()
	blocked.Send("BLPOP", "jobs", "0")
	harness.Eventually(t, "the client blocks", func() bool { return writer.Info("blocked_clients") == "1" })
	monitor := s.Connect()
	monitor.Must("MONITOR")

	disk.Lock()
	release := sync.OnceFunc(disk.Unlock)
	defer release()
	hasRun := func(command string) func() bool {
		return func() bool { return len(observer.Must("LATENCY", "HISTOGRAM", command).Items) > 0 } // MONITOR leaves it out.
	}
	writer.Send("SET", "k", "v")
	harness.Eventually(t, "the write is made", hasRun("set"))
	publisher.Send("PUBLISH", "a", "after the write")
	harness.Eventually(t, "the message is published", hasRun("publish"))
	pusher.Send("RPUSH", "jobs", "job")
	harness.Eventually(t, "the job is pushed", hasRun("rpush"))
	busy.Send("PING")
	for i, c := range []*harness.Client{events, messages, busy, cache, blocked, monitor} {
		if err := c.Conn.SetReadDeadline(time.Now().Add(30 * time.Millisecond)); err != nil {
			t.Fatal(err)
		}
		if _, err := c.Conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("listener %d heard before the sync: %v", i, err)
		}
	}
	release()
	harness.RequireMonitored(t, monitor, `] "SET" "k" "v"`)
	harness.ExpectNext(t, events, `["message", "__keyevent@0__:set", "k"]`)
	harness.ExpectNext(t, messages, `["message", "a", "after the write"]`)
	harness.ExpectNext(t, busy, `["message", "a", "after the write"]`, `["pong", ""]`)
	harness.ExpectNext(t, cache, `>["invalidate", ["k"]]`)
	harness.ExpectNext(t, blocked, `["jobs", "job"]`)
}

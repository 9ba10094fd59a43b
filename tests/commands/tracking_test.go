package commands

import (
	"strconv"
	"strings"
	"testing"

	"cairn/tests/harness"
)

// expectPushes requires these pushes, and no others.
func expectPushes(t *testing.T, c *harness.Client, want ...string) {
	t.Helper()
	harness.ExpectNext(t, c, want...)
	c.Expect("+PONG", "PING")
}

func TestTrackingModes(t *testing.T) {
	onBothServers(t, func(t *testing.T, address string) {
		for _, test := range []struct {
			name, own, others string
			want              []string
		}{
			{"once for each read", "CLIENT TRACKING ON;MGET a b", "SET a 1;SET a 2;SET c 1;RPUSH b 1", []string{harness.Invalidation("a"), harness.Invalidation("b")}},
			{"writes track nothing", "CLIENT TRACKING ON;SET a 1;GETDEL a", "SET a 2", nil},
			{"no change", "SET a 1;CLIENT TRACKING ON;GET a", "SETNX a 2;DEL b", nil},
			{"any database", "CLIENT TRACKING ON;GET a", "SELECT 1;SET a 1", []string{harness.Invalidation("a")}},
			{"off", "CLIENT TRACKING ON;GET a;CLIENT TRACKING OFF", "SET a 1", nil},
			{"expiry", "CLIENT TRACKING ON NOLOOP;SET a 1 PX 300;GET a", "PING", []string{harness.Invalidation("a")}},
			{"optin", "CLIENT TRACKING ON OPTIN;GET a;CLIENT CACHING YES;GET b;GET c", "MSET a 1 b 1 c 1", []string{harness.Invalidation("b")}},
			{"optout", "CLIENT TRACKING ON OPTOUT;CLIENT CACHING NO;GET a;GET b", "MSET a 1 b 1", []string{harness.Invalidation("b")}},
			{"optin for a transaction", "CLIENT TRACKING ON OPTIN;CLIENT CACHING YES;MULTI;PTTL a;GET b;EXEC;GET c", "MSET a 1 b 1 c 1",
				[]string{harness.Invalidation("a"), harness.Invalidation("b")}},
			{"noloop", "CLIENT TRACKING ON NOLOOP;MGET a b;SET a 1", "SET b 1", []string{harness.Invalidation("b")}},
			{"a read after its transaction's write", "CLIENT TRACKING ON;MULTI;SET a 1;GET a;EXEC", "SET a 2", []string{harness.Invalidation("a")}},
			{"the same with noloop", "CLIENT TRACKING ON NOLOOP;MULTI;SET a 1;GET a;EXEC", "SET a 2", []string{harness.Invalidation("a")}},
			{"a script's reads", "CLIENT TRACKING ON;EVAL_RO return(redis.call('get','b')) 1 a", "MSET a 1 b 1", []string{harness.Invalidation("b")}},
			{"broadcast", "CLIENT TRACKING ON BCAST", "MSET b 1 a 1 b 2", []string{harness.Invalidation("a", "b")}},
			{"prefixes", "CLIENT TRACKING ON BCAST PREFIX b: PREFIX a:", "MSET b:1 1 a:1 1 c:1 1 a:2 1", []string{harness.Invalidation("a:1", "a:2"), harness.Invalidation("b:1")}},
			{"broadcast with noloop", "CLIENT TRACKING ON BCAST NOLOOP;SET a 1;SET b 1 PX 300", "PING", []string{harness.Invalidation("b")}},
			{"flush", "SET b 1;CLIENT TRACKING ON;GET a", "FLUSHALL;SET a 1", []string{`>["invalidate", null]`}},
			{"flush of nothing", "CLIENT TRACKING ON;GET a", "FLUSHDB;SET a 1", []string{`>["invalidate", null]`}},
		} {
			t.Run(test.name, func(t *testing.T) {
				c, other := connectRESP3(t, address), harness.Connect(t, address)
				other.Must("FLUSHALL")
				if early := harness.RunAll(t, c, strings.Split(test.own+";PING", ";")...); early != nil && test.others != "PING" {
					t.Fatalf("too early: %s", early)
				} else if early == nil {
					harness.RunAll(t, other, strings.Split(test.others, ";")...)
					expectPushes(t, c, test.want...)
				}
			})
		}
	})
}

func TestInvalidationFollowsItsReply(t *testing.T) {
	onBothServers(t, func(t *testing.T, address string) {
		c, other := connectRESP3(t, address), harness.Connect(t, address)
		sendTogether(t, c, "CLIENT TRACKING ON", "GET a", "SET a 1", "MULTI", "GET a", "INCR a", "GET b", "EXEC", "PING")
		harness.ExpectNext(t, c, "+OK", "null", "+OK", harness.Invalidation("a"), "+OK", "+QUEUED", "+QUEUED", "+QUEUED", `["1", 2, null]`, harness.Invalidation("a"), "+PONG")

		c.Send("XREAD", "BLOCK", "0", "STREAMS", "s", "$")
		harness.Eventually(t, "the reader blocks", func() bool { return other.Info("blocked_clients") == "1" })
		other.Must("XADD", "s", "1-1", "f", "v")
		for c.Receive().Kind == '>' { // The read that found nothing was tracked too.
		}
		harness.RunAll(t, c, "PING")
		other.Must("DEL", "s")
		expectPushes(t, c, harness.Invalidation("s"))

		harness.RunAll(t, c, "LLEN to")
		c.Send("BLMOVE", "from", "to", "LEFT", "LEFT", "0")
		harness.Eventually(t, "the mover blocks", func() bool { return other.Info("blocked_clients") == "1" })
		other.Must("RPUSH", "from", "x")
		expectPushes(t, c, `"x"`, harness.Invalidation("to"))
	})
}

func TestTrackingRedirects(t *testing.T) {
	onBothServers(t, func(t *testing.T, address string) {
		c, listener, other := connectRESP3(t, address), harness.Connect(t, address), harness.Connect(t, address)
		id := listener.Must("CLIENT", "ID").Text
		listener.Must("SUBSCRIBE", "__redis__:invalidate")
		harness.RunAll(t, c, "CLIENT TRACKING ON REDIRECT "+id, "MGET a b")
		c.Expect(id, "CLIENT", "GETREDIR")
		other.Must("SET", "a", "1")
		harness.ExpectNext(t, listener, `["message", "__redis__:invalidate", ["a"]]`)

		connected := other.Info("connected_clients")
		listener.Must("QUIT")
		harness.Eventually(t, "the listener is gone", func() bool { return other.Info("connected_clients") != connected })
		other.Must("SET", "b", "1")
		expectPushes(t, c, `>["tracking-redir-broken", `+id+`]`)
		c.Expect(`%["flags", ~["on", "broken_redirect"], "redirect", `+id+`, "prefixes", []]`, "CLIENT", "TRACKINGINFO")
	})
}

func TestTrackingTableIsBounded(t *testing.T) {
	t.Parallel()
	s := harness.StartEmbedded(t)
	c, other := connectRESP3(t, s.Address()), s.Connect()
	c.Must("CLIENT", "TRACKING", "ON")
	// read returns how many keys were invalidated meanwhile.
	read := func(prefix string, keys int) int {
		var commands []string
		for n := range keys {
			commands = append(commands, "GET "+prefix+strconv.Itoa(n))
		}
		return len(harness.RunAll(t, c, append(commands, "PING")...))
	}
	read("a", 50)
	other.Must("CONFIG", "SET", "tracking-table-max-keys", "10")
	if invalidated, left := read("b", 20), other.Info("tracking_total_keys"); invalidated != 60 || left != "10" {
		t.Errorf("%d keys were invalidated, and %s are left", invalidated, left)
	}
	other.Must("CONFIG", "SET", "tracking-table-max-keys", "0")
	invalidated := read(strings.Repeat("c", 100_000), 100)
	if left := other.Info("tracking_total_items"); invalidated < 50 || left != strconv.Itoa(110-invalidated) {
		t.Errorf("%d long keys were invalidated, and %s are left", invalidated, left)
	}
}

// A cache that obeys every invalidation must end up with nothing stale.
func TestCacheMissesNoWrite(t *testing.T) {
	t.Parallel()
	s := harness.StartEmbedded(t)
	c, writer := connectRESP3(t, s.Address()), s.Connect()
	c.Must("CLIENT", "TRACKING", "ON")
	for round := 1; round <= 200; round++ {
		sendTogether(t, writer, "INCR k", "INCR k")
		// Each turn begins with nothing cached, and waits for ever if a stale value is never invalidated.
		for {
			reply := c.Must("GET", "k")
			for reply.Kind == '>' {
				reply = c.Receive()
			}
			if reply.Int() == int64(2*round) {
				break
			}
			harness.ExpectNext(t, c, harness.Invalidation("k"))
		}
		harness.ExpectNext(t, writer, strconv.Itoa(2*round-1), strconv.Itoa(2*round))
	}
}

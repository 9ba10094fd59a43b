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

// fieldClock starts a server whose time stands still, but for what is added to the result.
func fieldClock(t *testing.T) (*harness.Embedded, *atomic.Int64) {
	var millis atomic.Int64
	millis.Store(time.Now().UnixMilli())
	return harness.StartEmbedded(t, func(o *server.Options) {
		o.Config.RelaxedSync, o.Config.EnableDebugCommand = true, "local"
		o.Now = func() time.Time { return time.UnixMilli(millis.Load()) }
	}), &millis
}

// addBriefFields gives a hash the fields f0 to f<n-1>, which last for a second.
func addBriefFields(c *harness.Client, key string, n int) {
	args := []string{"HSETEX", key, "PX", "1000", "FIELDS", strconv.Itoa(n)}
	for i := range n {
		args = append(args, "f"+strconv.Itoa(i), "7")
	}
	c.Must(args...)
}

func TestExpiredFieldsAreInvisibleBeforeTheyAreSwept(t *testing.T) {
	t.Parallel()
	const brief = 20_000 // The sweeper needs many visits, and comes to f999x last.
	cairn, clock := fieldClock(t)
	c := cairn.Connect()
	addBriefFields(c, "h", brief)
	c.Must("HSET", "h", "a", "1", "b", "2")
	clock.Add(1000)
	c.Expect(strconv.Itoa(brief+2), "HLEN", "h")
	c.Expect("[0]", "HPTTL", "h", "FIELDS", "1", "f9999")

	clock.Add(1)
	c.Expect("0", "HEXISTS", "h", "f9999")
	c.Expect("0", "HSTRLEN", "h", "f9999")
	for _, name := range []string{"HTTL", "HPERSIST"} {
		c.Expect("[-2]", name, "h", "FIELDS", "1", "f9999")
	}
	c.Expect("[-2]", "HEXPIRE", "h", "100", "FIELDS", "1", "f9999")
	c.Expect("0", "HSETEX", "h", "FXX", "FIELDS", "1", "f9999", "v")
	for _, args := range [][]string{{"HKEYS", "h"}, {"HRANDFIELD", "h", "5"}, {"HRANDFIELD", "h", "-200"}} {
		if got := slices.Compact(slices.Sorted(slices.Values(c.Must(args...).Texts()))); !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("%q gave %.100q", args, got)
		}
	}
	if got := c.Must("HRANDFIELD", "h").Text; got != "a" && got != "b" {
		t.Errorf("HRANDFIELD gave %q", got)
	}
	if got := c.Must("HSCAN", "h", "0", "MATCH", "f*", "COUNT", "100000").Items[1].Items; len(got) > 0 {
		t.Errorf("HSCAN gave %d expired elements", len(got))
	}
	c.Expect("1", "HINCRBY", "h", "f9999", "1")
	c.Expect("1", "HSETNX", "h", "f9998", "v")
	c.Expect("1", "HSET", "h", "f9997", "v")
	c.Expect("1", "HSETEX", "h", "KEEPTTL", "FIELDS", "1", "f9996", "v")
	for _, field := range []string{"f9999", "f9998", "f9997", "f9996"} {
		c.Expect("[-1]", "HTTL", "h", "FIELDS", "1", field)
	}

	harness.Eventually(t, "the fields are swept", func() bool { return c.Info("expired_subkeys") == strconv.Itoa(brief) })
	c.Expect("6", "HLEN", "h")
}

func TestHashOfExpiredFieldsStartsAfresh(t *testing.T) {
	t.Parallel()
	cairn, clock := fieldClock(t)
	c := cairn.Connect()
	addBriefFields(c, "h", 300)
	c.Must("EXPIRE", "h", "5000")
	clock.Add(1001)
	c.Expect("[]", "HGETALL", "h")
	c.Expect("1", "HSET", "h", "f0", "v")
	c.Expect("-1", "TTL", "h")
	c.Expect("1", "HLEN", "h")
	if got := c.Info("expired_subkeys"); got != "300" {
		t.Errorf("expired_subkeys is %s", got)
	}
}

func TestFieldsAreSweptWhereverTheirHashWent(t *testing.T) {
	t.Parallel()
	cairn, clock := fieldClock(t)
	c := cairn.Connect()
	addBriefFields(c, "h", 500)
	c.Must("HSETEX", "h", "PX", "2000", "FIELDS", "1", "later", "v")
	c.Must("EXPIRE", "h", "5000")
	c.Must("PERSIST", "h")
	c.Must("COPY", "h", "copied")
	c.Must("COPY", "h", "moved")
	c.Must("MOVE", "moved", "1")
	c.Must("RENAME", "h", "renamed")
	cairn.Restart()
	c = cairn.Connect()

	clock.Add(1001)
	harness.Eventually(t, "the first fields are swept", func() bool { return c.Info("expired_subkeys") == "1500" })
	c.Expect("2", "DBSIZE")
	clock.Add(1000)
	harness.Eventually(t, "the last fields are swept", func() bool { return c.Info("expired_subkeys") == "1503" })
	c.Expect("0", "DBSIZE")
}

func TestReadersDeleteTheExpiredFieldsThatTheyMeet(t *testing.T) {
	t.Parallel()
	cairn, clock := fieldClock(t)
	c := cairn.Connect()
	c.Must("DEBUG", "SET-ACTIVE-EXPIRE", "0")
	addBriefFields(c, "h", 8)
	addBriefFields(c, "picked", 3)
	clock.Add(1001)
	c.Expect("[]", "HKEYS", "h")
	for i, args := range [][]string{
		{"HGET", "h", "f0"}, {"HMGET", "h", "f0", "f1"}, {"HEXISTS", "h", "f2"}, {"HSTRLEN", "h", "f3"},
		{"HGETDEL", "h", "FIELDS", "1", "f4"}, {"HGETEX", "h", "PERSIST", "FIELDS", "1", "f5"},
		{"EVAL", "return redis.call('HGET', 'h', 'f6')", "0"}, {"EVAL_RO", "return redis.call('HGET', 'h', 'f7')", "0"},
	} {
		c.Expect(strconv.Itoa(8-i), "HLEN", "h")
		c.Must(args...)
		if got := c.Info("expired_subkeys"); got != strconv.Itoa(i+1) {
			t.Errorf("after %q, expired_subkeys is %s", args, got)
		}
	}
	c.Expect("[]", "HRANDFIELD", "picked", "2")
	c.Expect("0", "EXISTS", "h", "picked")

	addBriefFields(c, "h", 1)
	clock.Add(1001)
	c.Expect("1", "HDEL", "h", "f0")
}

package commands

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cairn/server"
	"cairn/tests/harness"
)

// stoppedClock is a cairn whose time moves only when the test says so.
type stoppedClock struct {
	*harness.Client
	t            *testing.T
	server       *harness.Embedded
	milliseconds atomic.Int64
}

func startWithStoppedClock(t *testing.T, memory int64) *stoppedClock {
	s := &stoppedClock{t: t}
	s.milliseconds.Store(2_000_000_000_000)
	s.server = harness.StartEmbedded(t, func(o *server.Options) {
		o.Config.MaxMemory, o.Config.RelaxedSync = memory, true
		o.Now = func() time.Time { return time.UnixMilli(s.milliseconds.Load()) }
	})
	s.Client = s.server.Connect()
	return s
}

// run runs commands that are separated by semicolons. Two are the test's own:
// "pass n" moves the clock by n milliseconds, and "restart" restarts the server.
func (s *stoppedClock) run(script string) {
	s.t.Helper()
	for command := range strings.SplitSeq(script, ";") {
		switch args := strings.Fields(command); args[0] {
		case "pass":
			n, _ := strconv.ParseInt(args[1], 10, 64)
			s.milliseconds.Add(n)
		case "restart":
			s.server.Restart()
			s.Client = s.server.Connect()
		default:
			s.Must(args...)
		}
	}
}

// awaitSize reads no key, so only the sweeper can bring the size down.
func (s *stoppedClock) awaitSize(size int64) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprint("DBSIZE is ", size), func() bool { return s.Must("DBSIZE").Int() == size })
}

func TestDeadlinesAreExact(t *testing.T) {
	s := startWithStoppedClock(t, 64<<20)
	for _, script := range []string{
		"SET k 1 EX 5", "SET k 1 PX 5000", "SET k 1 EXAT 2000000005", "SET k 1 PXAT 2000000005000", "SETEX k 5 1",
		"PSETEX k 5000 1", "MSETEX 1 k 1 EX 5", "INCREX k PX 5000", "SET k 1; GETEX k EX 5", "SET k 1; EXPIRE k 5",
		"SET k 1; PEXPIRE k 5000", "SET k 1; EXPIREAT k 2000000005", "SET k 1; PEXPIREAT k 2000000005000",
		"SET k 1 EX 5; INCR k; INCRBYFLOAT k 1; APPEND k 1; SETRANGE k 20000 1; SET k 1 KEEPTTL",
	} {
		s.run("DEL k; " + script)
		if got := s.Must("PEXPIRETIME", "k").Text; got != "2000000005000" {
			t.Errorf("%s: the deadline is %s", script, got)
		}
	}
	s.run("pass 3500")
	s.Expect("2", "TTL", "k")
	s.run("pass 1")
	s.Expect("1", "TTL", "k")
	s.Expect("1499", "PTTL", "k")
	s.run("pass 1499")
	s.Expect("0", "PTTL", "k")
	s.Expect(`"1"`, "GET", "k")
	s.run("pass 1")
	s.Expect("nil", "GET", "k")
}

// An expired key must be just like one that never was, in replies and in what a write leaves.
func TestExpiredKeyIsGoneForEveryCommand(t *testing.T) {
	s := startWithStoppedClock(t, 64<<20)
	outcome := func(command string) (replies []string) {
		for _, command := range []string{command, "TYPE k", "PTTL k", "TYPE other", "DBSIZE"} {
			replies = append(replies, s.Do(strings.Fields(command)...).String())
		}
		return replies
	}
	for _, command := range []string{
		"GET k", "MGET k", "STRLEN k", "GETRANGE k 0 -1", "DIGEST k", "LCS k k", "EXISTS k", "TOUCH k", "TYPE k", "TTL k",
		"KEYS *", "SCAN 0", "RANDOMKEY", "DEL k", "DELEX k", "GETDEL k", "GETEX k PERSIST", "GETSET k 1", "PERSIST k",
		"EXPIRE k 9", "RENAME k other", "COPY k other", "MOVE k 1", "SETNX k 1", "MSETNX k 1", "SET k 1 XX",
		"SET k 1 KEEPTTL GET", "SET k 1 IFEQ 7", "INCR k", "INCRBYFLOAT k 1", "INCREX k EX 9 ENX", "APPEND k 1",
		"SETRANGE k 0 1", "HGETALL k", "HSET k f 1", "LPUSH k 1", "SADD k 1", "ZADD k 1 m",
	} {
		s.run("FLUSHALL")
		want := outcome(command)
		for _, create := range []string{"SET k 7", "SETRANGE k 20000 7", "HSET k f 7"} {
			s.run("FLUSHALL; " + create + "; PEXPIRE k 10; pass 11")
			if got := outcome(command); !slices.Equal(got, want) {
				t.Errorf("%s, once %s has expired:\n got %q\nwant %q", command, create, got, want)
			}
		}
	}
}

func TestKeysAreSweptUnread(t *testing.T) {
	// Each script leaves one key in the selected database, with 100 milliseconds to live.
	for name, script := range map[string]string{
		"renamed":          "SET a 1 PX 100; SET k 1 PX 5; RENAME a k",
		"copied":           "SETRANGE a 20000 1; PEXPIRE a 100; COPY a k; DEL a",
		"moved":            "SET k 1 PX 100; MOVE k 1; SELECT 1",
		"swapped":          "SET k 1 PX 100; SWAPDB 0 1; SELECT 1",
		"flushed before":   "SET k 1 PX 5; FLUSHDB; SET k 1 PX 100",
		"deadline later":   "SET k 1 PX 10; PEXPIRE k 150; pass 50",
		"deadline earlier": "SET k 1 EX 1000; PEXPIRE k 100",
		"persisted before": "SET k 1 PX 10; PERSIST k; pass 50; PEXPIRE k 100",
		"restarted":        "SET k 1 PX 10; PEXPIRE k 150; restart; pass 50",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startWithStoppedClock(t, 64<<20)
			s.run(script + "; SET witness 1 PX 99; pass 100")
			s.awaitSize(1) // The sweeper has been by.
			s.Expect("0", "PTTL", "k")
			s.run("pass 1")
			s.awaitSize(0)
		})
	}
}

func TestManyKeysWithOneDeadlineAreSwept(t *testing.T) {
	const batches, batchKeys = 20, 250
	s := startWithStoppedClock(t, harness.TinyMemory)
	for batch := range batches {
		args := []string{"MSETEX", strconv.Itoa(batchKeys)}
		for i := range batchKeys {
			args = append(args, fmt.Sprint("k", batch*batchKeys+i), "v")
		}
		s.Must(append(args, "PX", "100")...)
	}
	s.run("PERSIST k0; SET k1 v; PEXPIRE k2 200")
	s.Expect(strconv.Itoa(batches*batchKeys), "DBSIZE")
	s.run("pass 101; restart")
	s.awaitSize(3)
	s.run("pass 100")
	s.awaitSize(2)
	s.Expect(`["k0", "k1"]`, "KEYS", "*")
}

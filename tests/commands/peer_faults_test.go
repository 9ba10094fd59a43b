package commands

import (
	"strconv"
	"strings"
	"testing"
)

// These are the relatives of testdata/transcripts/peer-faults.txt that need a clock or a restart.

func TestWatchSeesAnExpiryThatNobodyRead(t *testing.T) {
	s := startWithStoppedClock(t, 64<<20)
	for _, script := range []string{"SET a 1 PX 30", "RPUSH a x; PEXPIRE a 30", "XADD a * f v; PEXPIRE a 30"} {
		s.run(script + "; WATCH a; pass 80; MULTI; PING")
		s.Expect("nil[]", "EXEC")
	}
}

func TestRecreatedLargeKeyIsEmpty(t *testing.T) {
	s := startWithStoppedClock(t, 64<<20)
	for _, kind := range []struct{ add, element, read, want string }{
		{"HSET", "# v", "HGETALL k", `["-1", "v"]`},
		{"SADD", "#", "SMEMBERS k", `["-1"]`},
		{"ZADD", "1 #", "ZRANGE k 0 -1", `["-1"]`},
		{"RPUSH", "#", "LRANGE k 0 -1", `["-1"]`},
	} {
		element := func(n int) string { return " " + strings.ReplaceAll(kind.element, "#", strconv.Itoa(n)) }
		fill := kind.add + " k"
		for n := range 2000 {
			fill += element(n)
		}
		for _, removal := range []string{"DEL k", "PEXPIRE k 20; pass 80", "FLUSHDB", "RENAME k gone; DEL gone", "SET k 1; UNLINK k"} {
			s.run("FLUSHDB;" + fill + ";" + removal + ";" + kind.add + " k" + element(-1))
			for _, then := range []string{"PING", "restart"} {
				s.run(then)
				s.Expect(kind.want, strings.Fields(kind.read)...)
				s.Expect("-1", "TTL", "k")
				s.Expect("1", "DBSIZE")
			}
		}
	}
}

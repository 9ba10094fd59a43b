package commands

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"cairn/tests/harness"
)

// blockedClients opens connections and leaves them blocked, in order.
type blockedClients struct {
	t       *testing.T
	server  *harness.Embedded
	control *harness.Client
}

func newBlockedClients(t *testing.T) blockedClients {
	server := harness.StartEmbedded(t)
	return blockedClients{t, server, server.Connect()}
}

func (b blockedClients) block(args ...string) *harness.Client {
	before, _ := strconv.Atoi(b.control.Info("blocked_clients"))
	client := b.server.Connect()
	client.Send(args...)
	harness.Eventually(b.t, "the client blocks", func() bool { return b.control.Info("blocked_clients") == strconv.Itoa(before+1) })
	return client
}

func (b blockedClients) expect(client *harness.Client, want string) {
	b.t.Helper()
	if got := client.Receive().String(); got != want {
		b.t.Fatalf("got %s, want %s", got, want)
	}
}

func TestBlockedClientsAreServedInOrderAndBeforeThePushersNextCommand(t *testing.T) {
	b := newBlockedClients(t)
	first, sorted, second, third := b.block("BLPOP", "q", "q", "0"), b.block("BZPOPMIN", "q", "0"), b.block("BRPOP", "other", "q", "0"), b.block("BLPOP", "q", "0")
	second.Send("PING")
	b.control.Send("RPUSH", "q", "a", "b")
	b.control.Send("LLEN", "q")
	b.expect(b.control, "2")
	b.expect(b.control, "0")
	b.expect(first, `["q", "a"]`)
	b.expect(second, `["q", "b"]`)
	b.expect(second, "+PONG")
	b.control.Must("ZADD", "q", "1", "m")
	b.expect(sorted, `["q", "m", "1"]`)
	b.control.Must("RPUSH", "q", "c")
	b.expect(third, `["q", "c"]`)
}

func TestAnyWriteThatLeavesAListWakesItsWaiters(t *testing.T) {
	for name, commands := range map[string][][]string{
		"rename": {{"RPUSH", "x", "a"}, {"RENAME", "x", "q"}},
		"swap":   {{"SELECT", "1"}, {"RPUSH", "q", "a"}, {"SWAPDB", "0", "1"}},
		"exec":   {{"MULTI"}, {"RPUSH", "q", "gone"}, {"DEL", "q"}, {"EXEC"}, {"MULTI"}, {"RPUSH", "q", "b"}, {"LPUSH", "q", "a"}, {"EXEC"}},
		"chain":  {{"SET", "q", "text"}, {"DEL", "q"}, {"RPUSH", "source", "a"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBlockedClients(t)
			b.block("BLMOVE", "source", "q", "LEFT", "LEFT", "0")
			waiter := b.block("BLPOP", "q", "0")
			for _, args := range commands {
				b.control.Must(args...)
			}
			b.expect(waiter, `["q", "a"]`)
		})
	}
}

func TestAClientThatLeavesWhileBlockedTakesNothing(t *testing.T) {
	b := newBlockedClients(t)
	for i := range 50 {
		_ = b.block("BLPOP", "q"+strconv.Itoa(i), "0").Conn.Close()
		b.control.Must("RPUSH", "q"+strconv.Itoa(i), "a")
		harness.Eventually(t, "the client is gone", func() bool { return b.control.Info("blocked_clients") == "0" })
	}
	b.control.Expect("50", "DBSIZE")
}

func TestClientUnblock(t *testing.T) {
	b := newBlockedClients(t)
	for reason, want := range map[string]string{"TIMEOUT": "nil[]", "ERROR": "-UNBLOCKED client unblocked via CLIENT UNBLOCK"} {
		client := b.server.Connect()
		id := client.Must("CLIENT", "ID").Text
		b.control.Expect("0", "CLIENT", "UNBLOCK", id)
		client.Send("BLPOP", "q", "0")
		harness.Eventually(t, "the client is unblocked", func() bool { return b.control.Must("CLIENT", "UNBLOCK", id, reason).Int() == 1 })
		b.expect(client, want)
		client.Expect("+PONG", "PING")
	}
}

// Timeouts race with pushes here, and each job must still be taken exactly once.
func TestAJobQueueLosesAndRepeatsNothing(t *testing.T) {
	const workers, jobs = 6, 1500
	server := harness.StartEmbedded(t)
	taken := make(chan string, jobs+workers)
	var running sync.WaitGroup
	for i := range workers {
		conn, timeout := server.Connect().Conn, []string{"0", "0.001"}[i%2]
		running.Go(func() {
			for {
				reply, err := conn.Do("BLPOP", "jobs", timeout)
				if err != nil || !reply.Null && reply.Items[1].Text == "stop" {
					return
				}
				if !reply.Null {
					taken <- reply.Items[1].Text
				}
			}
		})
	}
	producer := server.Connect()
	for i := range jobs {
		producer.Must("RPUSH", "jobs", strconv.Itoa(i))
	}
	for range workers {
		producer.Must("RPUSH", "jobs", "stop")
	}
	running.Wait()
	count, distinct := len(taken), map[string]bool{}
	for range count {
		distinct[<-taken] = true
	}
	if count != jobs || len(distinct) != jobs {
		t.Errorf("%d jobs were taken, %d of them distinct", count, len(distinct))
	}
}

func TestATransactionPastTheLimitIsRefusedWhole(t *testing.T) {
	client := harness.StartEmbedded(t).Connect()
	client.Must("MULTI")
	for i := range 1200 {
		client.Must("SETRANGE", strconv.Itoa(i), "0", strings.Repeat("x", 16_000))
	}
	client.Expect("-ERR the transaction writes more than a quarter of maxmemory, and was not applied", "EXEC")
	client.Expect("0", "DBSIZE")
}

func TestABlockedCommandIsCountedWhenItsWaitEnds(t *testing.T) {
	b := newBlockedClients(t)
	b.control.Must("ACL", "SETUSER", "default", "resetkeys", "~a", "~b")
	served, refused := b.block("BLPOP", "a", "0"), b.block("BRPOP", "b", "0")
	if stats := b.control.Must("INFO", "commandstats").Text; strings.Contains(stats, "pop") {
		t.Errorf("waiting commands are counted already:\n%s", stats)
	}
	b.control.Must("RPUSH", "a", "x")
	b.expect(served, `["a", "x"]`)
	harness.RequireMatch(t, "^calls=1,.*,rejected_calls=0,failed_calls=0", b.control.Info("cmdstat_blpop"))

	harness.AttemptAll(b.control, "MULTI", "RPUSH b x", "ACL SETUSER default resetkeys", "EXEC")
	b.expect(refused, "-NOPERM No permissions to access a key")
	harness.RequireMatch(t, "^calls=0,usec=0,.*,rejected_calls=1,failed_calls=0", b.control.Info("cmdstat_brpop"))
}

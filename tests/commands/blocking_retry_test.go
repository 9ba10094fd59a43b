package commands

import (
	"strings"
	"testing"
	"time"

	"cairn/tests/harness"
)

func TestABlockedCommandThatLosesItsPermissionIsRejected(t *testing.T) {
	b := newBlockedClients(t)
	waiter := b.block("BLPOP", "q", "0")
	b.control.Must("ACL", "SETUSER", "default", "-blpop")
	b.control.Must("RPUSH", "q", "a")
	if reply := waiter.Receive(); !strings.Contains(reply.String(), "NOPERM") {
		t.Errorf("got %s", reply)
	}
	if stats := b.control.Must("INFO", "commandstats").Text; !strings.Contains(stats, "rejected_calls=1,failed_calls=0") {
		t.Errorf("got %s", stats)
	}
}

func TestAWaiterWhoseKeyIsHeldDelaysNoBystander(t *testing.T) {
	b := newBlockedClients(t)
	b.control.Must("CONFIG", "SET", "busy-reply-threshold", "600000")
	b.block("BLPOP", "q", "held", "0")
	runner, pusher := b.server.Connect(), b.server.Connect()
	runner.Send("EVAL", "while true do end", "1", "held") // The server's stop ends it.
	time.Sleep(100 * time.Millisecond)                    // A script that is not yet busy shows nowhere.
	pusher.Send("RPUSH", "q", "a")
	for range 20 {
		time.Sleep(5 * time.Millisecond)
		b.control.Must("SET", "unrelated", "v")
	}
}

func TestABlockingCommandWhoseCommitFailsRepliesOnce(t *testing.T) {
	t.Parallel()
	cairn, volume := harness.StartOnVolume(t, harness.PlentyOfSpace)
	client := cairn.Connect()
	client.Must("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
	volume.Leave(0)
	harness.Eventually(t, "the server has noticed", func() bool { return client.Info("disk_status") != "ok" })
	// The new consumer's name is more than the log has room for.
	client.Expect(harness.NoSpace, "XREADGROUP", "GROUP", "g", strings.Repeat("c", 1_000_000), "BLOCK", "1", "STREAMS", "s", ">")
	client.Expect("+PONG", "PING")
	harness.RequireMatch(t, "^calls=1,.*failed_calls=1", client.Info("cmdstat_xreadgroup"))
}

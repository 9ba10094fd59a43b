package tests

import (
	"strings"
	"testing"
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
